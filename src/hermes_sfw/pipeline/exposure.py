"""Finds out from the disk which known projects hold a package, and from the log which once did."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..audit import record
from ..audit.history import Install, installs_in
from ..audit.query import Pattern, texts
from ..ecosystems import ECOSYSTEMS, files
from ..ecosystems.model import Asker, Machine, Package
from ..policy.locks import key
from ..profile import Profile
from .arrivals import folders_below


class Exposure(NamedTuple):
    """One release in one project."""

    directory: str
    name: str
    version: str
    ecosystem: str
    folders: list[str]  # where it lies now: the project, or its environments
    time: str | None  # when it first came; None if no run of ours brought it
    contained: bool | None  # whether every install of it there was


class Search(NamedTuple):
    """The answer for some packages."""

    present: list[Exposure]
    past: list[Exposure]
    projects: int  # how many the log knows


def search(profile: Profile, patterns: Sequence[Pattern]) -> Search:
    """Look for these packages. Nothing is changed."""

    def is_wanted(package: Package | Install) -> bool:
        return any(each.matches(package.name, package.version) for each in patterns)

    projects: dict[str, set[str]] = {}  # each with the folders that its runs installed into
    logged: dict[tuple[str, str, str], Exposure] = {}
    for entry in record.log_of(profile).records():
        if directory := str(entry.get("directory") or ""):
            projects.setdefault(directory, set()).update(texts(entry, "folders"))
        for install in filter(is_wanted, installs_in(entry)):
            _note(logged, install)

    present: dict[tuple[str, str, str], Exposure] = {}
    explained = set()
    for folder, owners in _places(projects).items():
        for registry, package in _held(folder):
            if is_wanted(package):
                keys = [(owner, key(package.name), package.version) for owner in owners]
                explained.update(keys)
                known = next((logged[each] for each in keys if each in logged), None)
                directory = _project_of(folder, known.directory if known else owners[0], projects)
                found = Exposure(
                    directory, *package[:2], registry, [], *(known[5:] if known else (None, None))
                )
                present.setdefault((directory, *keys[0][1:]), found).folders.append(folder)
    past = [exposure for each, exposure in logged.items() if each not in explained]
    return Search(list(present.values()), past, len(projects))


def _note(logged: dict[tuple[str, str, str], Exposure], install: Install) -> None:
    place = install.directory, key(install.name), install.version
    new = Exposure(install.directory, *install[:3], [], install.time, True)
    first = logged.get(place, new)
    logged[place] = first._replace(contained=bool(first.contained and install.was_contained))


def _places(projects: dict[str, set[str]]) -> dict[str, list[str]]:
    """Each folder to look in, with the known projects that lead to it, the nearest first."""
    places: dict[str, list[str]] = {}
    for directory in sorted(projects, key=len, reverse=True):
        machine = Machine(directory, os.environ, Asker(), "")
        outside = (folder for each in ECOSYSTEMS for folder in each.outside_folders(machine))
        above = os.path.dirname(files.nearest(directory, "node_modules", "Cargo.lock", ".venv"))
        near = (
            [*folders_below(directory), above, f"{above}/.venv"] if os.path.isdir(directory) else []
        )
        for folder in dict.fromkeys([*sorted(projects[directory]), *near, *outside]):
            if os.path.isdir(folder):
                places.setdefault(os.path.realpath(folder), []).append(directory)
    return places


def _held(folder: str) -> Iterator[tuple[str, Package]]:
    found = (
        (owner.registry.name, Package(*package[:2]))
        for owner in ECOSYSTEMS
        for mark in owner.held_in(folder)
        for package in owner.identify(mark)
    )
    return iter(dict.fromkeys(found))


def _project_of(folder: str, owner: str, projects: dict[str, set[str]]) -> str:
    """A folder with a manifest is a project itself. An environment belongs to the one it serves."""
    if any(os.path.exists(f"{folder}/{name}") for name in ("package.json", "Cargo.toml")):
        return folder
    around = os.path.dirname(folder)
    is_inside = around in projects or os.path.exists(f"{around}/pyproject.toml")
    return around if is_inside and folder not in projects else owner
