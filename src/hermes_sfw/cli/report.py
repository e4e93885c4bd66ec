"""`report`: what needs attention, and then each project, on one screen."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator, Mapping
from typing import Any

from ..history.record import killed_runs, log_of
from ..history.summary import Summary
from ..text.untrusted import escaped
from . import arguments
from .console import Console

_MAX_RECORDS = 10_000  # that are counted, unless --since is given
_SCREEN, _WIDTH = 24, 100
_MIN_PROJECTS = 3  # lines that are kept for them


def summary(console: Console, since: str | None = None) -> dict[str, Any]:
    """The report as JSON. Without `since`, it covers 24 hours."""
    killed_runs(console.profile)
    start, limit = since or arguments.moment("24h"), None if since else _MAX_RECORDS
    return Summary(log_of(console.profile), start, limit).to_dict(console.name)


def show(options: argparse.Namespace, console: Console) -> int:
    """Run `report`."""
    report = summary(console, options.since)
    if options.json:
        console.json(report)
    else:
        span = f"since {report['since']}" if options.since else "in the last 24 hours"
        console.say("\n".join(_lines(report, span, console)))
    return 0


def _lines(report: Mapping[str, Any], span: str, console: Console) -> list[str]:
    attention, projects = report["attention"], report["projects"]
    lines = [f"Needs attention {span}:"] if attention else []
    if report["all_well"]:
        lines = [f"All is well: nothing {span} needs your attention."]
    ending = [f"The log's last hash: {report['last_hash']}"] if report["last_hash"] else []
    if report["counted_since"] != report["since"]:
        older = f"Before {report['counted_since']}, only blocks and flags were looked for"
        ending.insert(0, f"{older}; --since 24h reads all.")

    room = _SCREEN - len(ending) - min(len(projects), _MIN_PROJECTS) - 3
    for index, entry in enumerate(attention):
        more = list(_entry_lines(entry, console))
        if len(lines) + len(more) > room:
            kinds = ", ".join(dict.fromkeys(each["kind"] for each in attention[index:]))
            lines.append(_cut(f"  and {len(attention) - index} more, in --json: {kinds}"))
            break
        lines += more

    lines.append("Projects:" if projects else "Nothing was installed.")
    room = _SCREEN - len(ending) - len(lines)
    shown = projects if len(projects) <= room else projects[: room - 1]
    lines += map(_project_line, shown)
    if len(shown) < len(projects):
        lines.append(f"  and {len(projects) - len(shown)} more, in --json")
    return lines + list(map(escaped, ending))


def _entry_lines(entry: Mapping[str, Any], console: Console) -> Iterator[str]:
    times = f" ({entry['count']} times)" if entry["count"] > 1 else ""
    place = f" in {_end_of(entry['directory'])}" if entry["directory"] else ""
    rest = _cut(f"{times}{place}: {'; '.join(entry['subjects'])}", _WIDTH - len(entry["kind"]) - 2)
    yield f"  {console.paint(entry['kind'])}{rest}"
    if entry["steps"]:
        yield _cut(f"      after: {' > '.join(entry['steps'])}", 2 * _WIDTH)
    yield _cut(f"      {entry['next_step']}", 2 * _WIDTH)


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
