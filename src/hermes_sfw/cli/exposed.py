"""`exposed`: where is this package now, where was it, and what should be done?"""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator

from ..history.exposure import Exposure, Search, search
from ..text.untrusted import escaped
from .console import Console


def show(options: argparse.Namespace, console: Console) -> int:
    """Run `exposed`. The exit code is 1 if the package is on disk, and 2 if that is not known."""
    patterns = [each for listed in options.package for each in listed]

    def is_wanted(name: str, version: str) -> bool:
        return any(each.matches(name, version) for each in patterns)

    try:
        found = search(console.profile, is_wanted)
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
                "searched_in_part": found.too_large,
                "advice": list(_advice(found)),
            }
        )
    else:
        console.say("\n".join(map(escaped, _lines(found))))
    may_be_unseen = found.unreadable or found.too_large or any(each.remote for each in found.past)
    return 1 if found.present else 2 if may_be_unseen else 0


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
        yield f"It is not on disk in any of the {found.projects} project(s) that the log knows."
    if found.unreadable:
        yield "Lines of the log cannot be read or are gone, so a project may be missing."
    for directory in found.too_large:
        yield f"{directory} has too many folders to search them all, so a copy may be missing."
    if advice := list(_advice(found)):
        yield "If it is malware:"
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
    return f"  {each.name}@{each.version} in {place}: {came}"


def _advice(found: Search) -> Iterator[str]:
    everywhere = [*found.present, *found.past]
    if not everywhere:
        return
    if found.present or any(each.remote for each in found.past):
        yield "Remove it, or the package that needs it, with its manager. Nothing was deleted."
    if releases := ", ".join(dict.fromkeys(_exactly(each) for each in everywhere if each.version)):
        yield f"Deny it with `deny_versions: [{releases}]`, or every version with `deny_packages`."
    else:
        yield "Deny it with `deny_packages`."
    if all(each.contained for each in everywhere):
        yield (
            "Its install was contained. Rotate your registry tokens and the project's own secrets,"
            " and your other keys only if the package was imported or run."
        )
    else:
        yield "Its install was not contained, so it could read your keys: rotate them."


def _exactly(each: Exposure) -> str:
    """Its entry for `deny_versions`, where `a@1.2` would stand for 1.2.3 too."""
    sign = "@" if each.version.count(".") > 1 else "=="
    return f'"{each.name}{sign}{each.version}"'
