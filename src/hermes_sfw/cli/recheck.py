"""`recheck`: has anything that the agent installed been found to be malware since?"""

from __future__ import annotations

import argparse
import shlex
import time
from collections.abc import Iterator
from typing import Any

from ..history.recheck import DAMAGED, Outcome, Progress, recheck
from ..managers.model import Release
from ..text.untrusted import escaped
from .console import Console

_PAUSE = 2  # seconds between two lines of progress


def show(options: argparse.Namespace, console: Console) -> int:
    """Run `recheck`. The exit code is 1 for a bad package, and 2 for a check in doubt."""
    try:
        outcome = recheck(console.config, console.profile, options.since or "", _progress(console))
    except OSError as error:
        outcome = Outcome({}, 0, doubt=str(error))
    report = _as_json(outcome)
    if options.json:
        console.json(report)
    else:
        console.say("\n".join(map(escaped, _lines(report, console.name))))
    return 1 if outcome.bad else 2 if outcome.doubt else 0


def _progress(console: Console) -> Progress:
    last = 0.0

    def say(done: int, total: int) -> None:
        nonlocal last
        if not console.chat and time.monotonic() > last + _PAUSE:
            last = time.monotonic()
            console.complain(f"Asking sfw: {min(done, total)} of {total}")

    return say


def _as_json(outcome: Outcome) -> dict[str, Any]:
    new = set(outcome.new)

    def described(release: Release) -> dict[str, Any]:
        install = outcome.installs[release]
        package = {"name": install.name, "version": install.version, "ecosystem": install.registry}
        return {**package, "directory": install.directory, "new": release in new}

    def with_status(name: str) -> list[dict[str, Any]]:
        return [described(r) for r, entry in outcome.bad.items() if entry.status.name == name]

    return {
        "trusted": not outcome.doubt,
        "error": outcome.doubt or None,
        "checked": len(outcome.installs),
        "skipped": outcome.skipped,
        "blocked": with_status("BLOCKED"),
        "flagged": with_status("FLAGGED"),
        "removed": list(map(described, outcome.removed)),
        "warnings": [finding.reason for finding in outcome.failures],
    }


def _lines(report: dict[str, Any], program: str) -> Iterator[str]:
    def label(package: dict[str, Any]) -> str:
        return f"{package['name']}@{package['version']}"

    for kind in ("blocked", "flagged"):
        for package in report[kind]:
            news = "newly " if package["new"] else ""
            place = package["directory"] or "the terminal's directory"
            yield f"{news}{kind}: {label(package)}, last installed in {place}"
            yield f"    Run `{program} exposed {shlex.quote(label(package))}`."
    for package in report["removed"]:
        yield f"warning: the registry no longer has {label(package)}, as when it removes malware"
    yield from (f"warning: {each}" for each in report["warnings"])
    if report["skipped"]:
        yield f"{report['skipped']} package(s) were not asked about: they may be private."
    if report["error"]:
        yield f"This check cannot be trusted: {report['error']}"
        if report["error"] == DAMAGED:
            yield f"`{program} log --verify` names the place."
            yield "To leave it out, give `--since` a later time than the next record's."
        else:
            yield f"Run `{program} doctor --live`, and then try again."
    elif not (report["blocked"] or report["flagged"]):
        answered = report["checked"] - len(report["removed"])
        nothing = "The log has no public package to ask about."
        yield (
            f"Checked {answered} package(s). None is blocked or flagged."
            if report["checked"]
            else nothing
        )
