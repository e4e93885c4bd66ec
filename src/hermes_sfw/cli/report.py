"""`report`: what needs attention, and then each project, on one screen."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator, Mapping
from typing import Any

from ..hermes import protection
from ..history.problems import Problems
from ..history.record import killed_runs, log_of
from ..history.report import MAX_RECORDS, report
from ..text.untrusted import escaped
from . import arguments
from .console import SCREEN, Console

_WIDTH = 100
_MIN_PROJECTS = 2  # lines that are kept for them
_COUNTED = {
    "denied": "refused by a rule",
    "killed": "cut short",
    "unchecked": "not checked by sfw",
    "uncontained": "without a sandbox",
}


def show(options: argparse.Namespace, console: Console) -> int:
    """Run `report`."""
    config, profile = console.config, console.profile
    killed_runs(profile)
    since, limit = options.since or arguments.moment("24h"), None if options.since else MAX_RECORDS
    faults, problems = protection.faults(config, profile), Problems(config, profile, console.name)
    answer = report(problems, faults, log_of(profile), since, limit)
    if options.json:
        console.json(answer)
    else:
        span = f"Since {since}" if options.since else "In the last 24 hours"
        console.say("\n".join(_lines(answer, span, console)))
    return 0


def _lines(answer: Mapping[str, Any], span: str, console: Console) -> list[str]:
    attention, projects = answer["attention"], answer["projects"]
    lines = ["All is well: nothing that was checked needs your attention."]
    if attention:
        lines = ["Needs attention:" if answer["protected"] else "You are NOT protected:"]
    checked = list(map(escaped, _checked(answer["checked"], console.name)))
    ending = list(map(escaped, _ending(answer)))

    room = SCREEN - len(checked) - len(ending) - min(len(projects), _MIN_PROJECTS) - 3
    for index, entry in enumerate(attention):
        more = list(_entry_lines(entry, console))
        if len(lines) + len(more) > room:
            kinds = ", ".join(dict.fromkeys(each["kind"] for each in attention[index:]))
            lines.append(_cut(f"  and {len(attention) - index} more, in --json: {kinds}"))
            break
        lines += more

    lines += [*checked, f"{span}:" if projects else f"{span}, nothing was installed."]
    room = SCREEN - len(ending) - len(lines)
    shown = projects if len(projects) <= room else projects[: room - 1]
    lines += map(_project_line, shown)
    if len(shown) < len(projects):
        lines.append(f"  and {len(projects) - len(shown)} more, in --json")
    return lines + ending


def _entry_lines(entry: Mapping[str, Any], console: Console) -> Iterator[str]:
    """One problem. Its next step is never cut, since it may hold a command."""
    state = f", {entry['state']}" if entry["state"] and entry["kind"] != "unchecked" else ""
    place = f" in {_end_of(entry['directory'])}" if entry["directory"] else ""
    rest = _cut(f"{state}{place}: {'; '.join(entry['subjects'])}", 2 * _WIDTH)
    yield f"  {console.paint(entry['kind'])}{rest}"
    if entry["steps"]:
        yield _cut(f"      after: {' > '.join(entry['steps'])}", 2 * _WIDTH)
    yield escaped(f"      {entry['next_step']}")


def _checked(checked: Mapping[str, Any], program: str) -> Iterator[str]:
    if checked["projects"]:
        times = " to ".join(dict.fromkeys((checked["oldest_scan"][:10], checked["last_scan"][:10])))
        skipped = f", without {checked['skipped']} that may be private" * bool(checked["skipped"])
        yield (
            f"Scanned: {checked['packages']} package(s) in {checked['projects']} project(s)"
            f"{skipped}, {times}. Last recheck: {checked['last_recheck'] or 'never'}."
        )
    if never := checked["never_scanned"]:
        yield _cut(
            f"Never scanned: {', '.join(map(_end_of, never))}", 60
        ) + f". Run `{program} scan DIR`."
    elif not checked["projects"]:
        yield f"No project has been scanned yet. Run `{program} scan` in each of yours."


def _ending(answer: Mapping[str, Any]) -> Iterator[str]:
    if counts := [f"{n} {_COUNTED[kind]}" for kind, n in answer["counts"].items() if n]:
        yield f"  Commands: {', '.join(counts)}."
    if answer["counted_since"] != answer["since"]:
        yield f"  Counted only since {answer['counted_since']}; --since 24h counts all."
    if answer["last_hash"]:
        yield f"The log's last hash: {answer['last_hash']}"


def _project_line(project: Mapping[str, Any]) -> str:
    failed = f", {project['failed']} failed" if project["failed"] else ""
    counts = f"{project['packages']} package(s) in {project['runs']} run(s){failed}"
    return _cut(f"  {_end_of(project['directory']) or '(unknown)'}: {counts}", 2 * _WIDTH)


def _end_of(directory: str) -> str:
    home = os.path.expanduser("~")
    short = "~" + directory.removeprefix(home) if directory.startswith(f"{home}/") else directory
    return short if len(short) <= 45 else "…" + short[-44:]


def _cut(text: str, width: int = _WIDTH) -> str:
    text = escaped(text)
    return text if len(text) <= width else text[: width - 1] + "…"
