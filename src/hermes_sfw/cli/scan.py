"""`scan`: is there malware among what these projects have installed or locked?"""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ..hermes import compat
from ..history import contents, projects
from ..history.contents import Contents
from ..history.inquiry import Outcome
from ..history.notes import Scans
from ..history.scan import ALL_SKIPPED, scan
from ..text.untrusted import escaped
from . import inquiry
from .console import Console


def show(options: argparse.Namespace, console: Console) -> int:
    """Run `scan`."""
    start = compat.terminal_config().get("cwd") if console.chat else ""
    named = [os.path.expanduser(each) for each in options.directory or ["."]]
    directories = [
        os.path.realpath(os.path.join(os.path.expanduser(start or ""), d)) for d in named
    ]
    for directory in (each for each in directories if not os.path.isdir(each)):
        console.complain(escaped(f"{console.name} scan: {directory} is no directory"))
        return 2
    found, unread = _find(directories, Scans(console.profile))
    outcome, asked = Outcome(), 0
    try:
        outcome, asked = scan(
            found, console.config, console.profile, os.environ, console.progress()
        )
    except OSError as error:
        outcome.doubt = str(error)
    outcome.doubt = outcome.doubt or _doubt(outcome, unread)

    report = inquiry.as_json(outcome, console)
    report |= {"asked": asked, "projects": [each.directory for each in found]}
    report["unread"] = [{"path": path, "reason": cause} for path, cause in unread.items()]
    if options.json:
        console.json(report)
    else:
        report["only_pins"] = [each.directory for each in found if _has_only_pins(each)]
        console.say("\n".join(map(escaped, _lines(report, outcome, console.name))))
    return inquiry.exit_code(outcome)


def _find(directories: Sequence[str], scans: Scans) -> tuple[list[Contents], dict[str, str]]:
    """The projects in and around these, and all that could not be read."""
    folders, unread = list[str](), dict[str, str]()
    for directory in directories:
        below = projects.below(directory)
        folders += [directory, *below.folders]
        for folder in below.missed:
            is_listed = os.access(folder, os.R_OK | os.X_OK)
            too_many = f"it has more than {projects.MAX_FOLDERS:,} folders: name smaller ones"
            unread[folder] = too_many if is_listed else "permission denied"
    env = os.environ if directories == [os.getcwd()] else {}
    places = contents.by_project(folders)
    found = [
        contents.of_project(
            project, env if project in directories else {}, [*own, *scans.folders_of(project)]
        )
        for project, own in sorted(places.items())
    ]
    unread.update(pair for each in found for pair in each.unread.items())
    return [each for each in found if each.holdings or each.locks], unread


def _has_only_pins(project: Contents) -> bool:
    is_installed = any(each.registry == "pypi" and each.path for each in project.holdings)
    return not is_installed and any(path.endswith(".txt") for path in project.locks)


def _doubt(outcome: Outcome, unread: Mapping[str, str]) -> str:
    if unread:
        return f"{', '.join(list(unread)[:5])} could not be read"
    if outcome.skipped and not outcome.subjects:
        return ALL_SKIPPED
    if outcome.subjects and len(outcome.removed) == len(outcome.subjects):
        return "the registry has none of these packages"
    return ""


def _lines(report: Mapping[str, Any], outcome: Outcome, program: str) -> Iterator[str]:
    yield from inquiry.findings(report, program)
    for each in report["unread"]:
        yield f"not checked: {each['path']} cannot be read: {each['reason']}"
    answered = report["checked"] - len(outcome.removed)
    if answered:
        is_clear = not (outcome.bad or outcome.doubt)
        checked = f"Checked {answered} package(s) in {len(report['projects'])} project(s)."
        yield checked + " None is blocked or flagged." * is_clear
    for project in report["only_pins"]:
        yield f"{project} has no environment, so only its requirements files' pins were checked."
    if earlier := len(outcome.subjects) - report["asked"]:
        yield f"{earlier} of the answers are from the last 7 days. `{program} recheck` asks again."
    if outcome.doubt:
        yield f"This check cannot be trusted: {outcome.doubt}"
    if outcome.doubt == ALL_SKIPPED:
        yield "If they came from a mirror of a public registry, list it in `mirrors`."
    elif outcome.unanswered:
        yield f"Run `{program} doctor --live`, and then try again."
    elif not (outcome.subjects or outcome.doubt):
        yield "Nothing was checked: no installed package and no lock file with packages was found."
