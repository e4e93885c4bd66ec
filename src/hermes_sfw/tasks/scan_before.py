"""The first task in a project waits for a scan of it, and does not start if that finds malware."""

from __future__ import annotations

import os
import shlex
from contextlib import suppress

from ..history import projects
from ..history.notes import Scans
from .command import Routed, say


def finds_malware(command: Routed) -> bool:
    """Scan, if that is due. True if the command must not run, which has then been reported."""
    with suppress(OSError):  # a task must not stop because we cannot look
        project = projects.project_of(os.getcwd())
        if not command.outer and projects.is_project(project):
            is_due = Scans(command.ticket.profile).is_due(project, for_a_task=True)
            return is_due and _can_ask(command) and _scan(command, project)
    return False


def _can_ask(command: Routed) -> bool:
    from ..firewall import discovery

    config, profile, *_ = command.ticket
    return not (config.problems or discovery.find(config.sfw_bin, profile).cause)


def _scan(command: Routed, project: str) -> bool:
    from dataclasses import replace

    from ..guard.infection import objection
    from ..history import contents, inquiry, repair
    from ..history.scan import scan
    from ..policy.admission import overrules
    from ..policy.allowances import Allowances
    from ..text.untrusted import escaped

    config, profile, *_ = command.ticket
    scans, places = Scans(profile), contents.nearby(project, command.own)
    own = (each for each in places if not projects.is_for_tests(each, project))
    due = (each for each in own if scans.is_due(each, for_a_task=each == project))
    found = [contents.read(each, [*places[each], *scans.folders_of(each)]) for each in due]
    outcome = scan(found, config, profile, command.own, is_on_demand=False).outcome
    if outcome.doubt:
        say([escaped(f"hermes-sfw: this project's scan is not complete: {outcome.doubt}")])
    allowed = Allowances(profile).entries()
    findings = {release: outcome.finding(release) for release in outcome.bad}
    bad = {r: f for r, f in findings.items() if f.kind == "blocked" or not overrules(allowed, f)}
    if not bad:
        return False

    ways = (
        f"{release} is in {each.directory}. {way}"
        for each in found
        for release, way in repair.repairs(each, bad).items()
    )
    is_stopped = bool(objection(shlex.join(command.argv), os.getcwd(), profile))
    start = "The command was not started. " * is_stopped + "Tell the user, and do not use it:"
    result = inquiry.as_result(command.text, list(bad.values()))
    is_fine = not (result.blocked or config.flagged == "block")
    report = command.request(say).caller.on_result
    assert report
    report(replace(result, success=is_fine, advice=" ".join([start, *ways])))
    return is_stopped
