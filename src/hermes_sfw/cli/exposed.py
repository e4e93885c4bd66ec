"""`exposed`: where is this package now, where was it, and what should be done?"""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator

from ..history.exposure import STOPPED, Exposure, Search, search
from ..text.untrusted import escaped
from .console import Console


def show(options: argparse.Namespace, console: Console) -> int:
    """Run `exposed`. The exit code is 1 if the package is on disk, and 2 if that is not known."""
    patterns = [each for listed in options.package for each in listed]
    try:
        found = search(console.profile, patterns)
    except OSError as error:
        console.complain(escaped(f"{console.name} exposed: {error}"))
        return 2
    if options.json:
        present, past = ([each._asdict() for each in group] for group in found[:2])
        console.json(
            {
                "present": present,
                "past": past,
                "projects": found.projects,
                "unreadable_lines": found.unreadable,
                "searched_in_part": [*found.too_large, *found.unread],
                "advice": list(_advice(found)),
            }
        )
    else:
        console.say("\n".join(map(escaped, _lines(found))))
    is_partial = found.unreadable or found.too_large or found.unread
    return 1 if found.present else 2 if is_partial or any(each.remote for each in found.past) else 0


def _lines(found: Search) -> Iterator[str]:
    for heading, group in (
        ("On disk now:", found.present),
        ("Installed once, and gone:", [each for each in found.past if not each.remote]),
        ("On another backend, where you must look yourself:", [e for e in found.past if e.remote]),
    ):
        if group:
            yield heading
            yield from map(_line, group)
    if not (found.present or any(each.remote for each in found.past)):
        yield f"It is not on disk in any of the {found.projects} project(s) that the plugin knows."
    if found.unreadable:
        yield "Lines of the log cannot be read or are gone, so a project may be missing."
    for directory in found.too_large:
        yield f"{directory} has too many folders to search them all, so a copy may be missing."
    yield from (f"{path} cannot be read, so it may be locked there." for path in found.unread)
    if advice := list(_advice(found)):
        yield "What to do:" if _known_bad(found) else "If it is malware:"
        yield from (f"  - {step}" for step in advice)


def _line(each: Exposure) -> str:
    elsewhere = [folder for folder in each.folders if folder != each.directory]
    place = (each.directory or "the terminal's directory") + (
        f" ({', '.join(elsewhere[:3])})" if elsewhere else ""
    )
    how = "contained" if each.contained else "not contained"
    came = f"came {each.time}, {how}" if each.time else "no run of the plugin brought it"
    if not (each.remote or os.path.isdir(each.directory)):
        came += ". There is no such directory here: if it was moved, look there yourself"
    state = f"{each.state}; " * (each.state in ("locked", "left over"))
    verdict = f" ({each.verdict})" * bool(each.verdict)
    return f"  {each.name}@{each.version}{verdict} in {place}: {state}{came}"


def _known_bad(found: Search) -> list[Exposure]:
    return [each for each in (*found.present, *found.past, *found.stopped) if each.verdict]


def _advice(found: Search) -> Iterator[str]:
    """It is about the versions that are known to be bad. With none, it is about a single one."""
    suspects = _known_bad(found) or [*found.present, *found.past]
    releases = list(dict.fromkeys(_exactly(each) for each in suspects if each.version))
    if not suspects:
        return
    if not _known_bad(found) and len(releases) > 1:
        yield "None of these versions is known to be bad. Name the bad one: `exposed NAME@VERSION`."
        return
    yield from (f"{each.directory}: {each.repair}" for each in suspects if each.repair)
    if any(each.remote for each in suspects):
        yield "On the other backend, remove it, or the package that needs it, with its manager."
    if releases:
        yield f"Deny it with `deny_versions: [{', '.join(releases)}]`."
    else:
        yield "Deny it with `deny_packages`."
    came = [
        each
        for each in suspects
        if each.state not in (STOPPED, "locked") or each.contained is not None
    ]
    if came and all(each.contained for each in came):
        yield (
            "Its install was contained. Rotate your registry tokens and the project's own secrets,"
            " and your other keys only if the package was imported or run."
        )
    elif came:
        yield "Its install was not contained, so it could read your keys: rotate them."


def _exactly(each: Exposure) -> str:
    """Its entry for `deny_versions`, where `a@1.2` would stand for 1.2.3 too."""
    sign = "@" if each.version.count(".") > 1 else "=="
    return f'"{each.name}{sign}{each.version}"'
