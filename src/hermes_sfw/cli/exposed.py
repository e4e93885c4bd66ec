"""`exposed`: where is this package now, where was it, and what should be done?"""

from __future__ import annotations

import argparse
from collections.abc import Iterator

from ..pipeline.exposure import Exposure, Search, search
from ..text.untrusted import escaped
from .console import Console


def show(options: argparse.Namespace, console: Console) -> int:
    """Run `exposed`. The exit code is 1 if the package is on disk."""
    found = search(console.profile, [each for listed in options.package for each in listed])
    if options.json:
        present, past = ([each._asdict() for each in group] for group in found[:2])
        console.json(
            {
                "present": present,
                "past": past,
                "projects": found.projects,
                "advice": list(_advice(found)),
            }
        )
    else:
        console.say("\n".join(map(escaped, _lines(found))))
    return 1 if found.present else 0


def _lines(found: Search) -> Iterator[str]:
    for heading, group in (
        ("On disk now:", found.present),
        ("Installed once, and gone:", found.past),
    ):
        if group:
            yield heading
            yield from map(_line, group)
    if not found.present:
        yield f"It is not on disk in any of the {found.projects} project(s) that the log knows."
    if advice := list(_advice(found)):
        yield "If it is malware:"
        yield from (f"  - {step}" for step in advice)


def _line(each: Exposure) -> str:
    elsewhere = [folder for folder in each.folders if folder != each.directory]
    place = each.directory + (f" ({', '.join(elsewhere[:3])})" if elsewhere else "")
    how = "contained" if each.contained else "not contained"
    came = f"came {each.time}, {how}" if each.time else "no run of the plugin brought it"
    return f"  {each.name}@{each.version} in {place}: {came}"


def _advice(found: Search) -> Iterator[str]:
    everywhere = [*found.present, *found.past]
    if not everywhere:
        return
    if found.present:
        yield "Remove it, or the package that needs it, with its manager. Nothing was deleted."
    releases = ", ".join(dict.fromkeys(f'"{each.name}@{each.version}"' for each in everywhere))
    yield f"Deny it with `deny_versions: [{releases}]`, or every version with `deny_packages`."
    if all(each.contained for each in everywhere):
        yield (
            "Its install was contained. Rotate your registry tokens and the project's own secrets,"
            " and your other keys only if the package was imported or run."
        )
    else:
        yield "Its install was not contained, so it could read your keys: rotate them."
