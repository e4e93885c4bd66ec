"""What a project holds now: its installed packages, and those in its lock files. No code runs."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import StrEnum
from functools import cache
from typing import NamedTuple

from ..managers import REGISTRIES, files, lock_entries
from ..managers.facts import Fact, Local, only
from ..managers.installers import INSTALLERS, environments_kept_for
from ..managers.lock_entry import LOCAL, LockEntry
from ..managers.model import Mark, Package, Release
from ..managers.names import plain_version
from ..managers.node import tree
from . import projects

Places = dict[str, set[str]]  # each project, with its folders that may hold packages

_NEARBY = 2  # folders below a project, where its environments and its parts lie


class State(StrEnum):
    """How a project holds a package, from the most to the least."""

    INSTALLED = "installed"
    LOCKED = "locked"
    LEFT_OVER = "left over"  # nothing can load it


class Holding(NamedTuple):
    """One package in one place of a project."""

    registry: str
    entry: LockEntry
    state: State
    place: str  # the lock file, or the project or environment that it is installed in
    path: str = ""  # the installed package's own folder, if it has one
    facts: tuple[Fact, ...] = ()  # what it tells of where it and its dependencies are from

    @property
    def package(self) -> Package:
        """Its name and version, as its manager spells them."""
        return Package(self.entry.name, self.entry.version, self.facts)

    @property
    def is_bundled(self) -> bool:
        """Whether it came inside the archive of the package that it lies in."""
        return self.entry.source != LOCAL and bool(only(Local, self.facts))

    @property
    def release(self) -> Release:
        """Its key in the ledger."""
        return REGISTRIES[self.registry].release(self.package)


class Contents(NamedTuple):
    """All of one project."""

    directory: str
    folders: list[str]  # that were read
    holdings: list[Holding]
    locks: list[str]
    unread: dict[str, str]  # the lock files that cannot be read, each with the cause

    def of(self, releases: Iterable[Release]) -> dict[Release, list[Holding]]:
        """Those of the releases that it has installed or locked, each with its installs first."""
        wanted: dict[tuple[str, str], dict[str, Release]] = {}
        for release in releases:
            wanted.setdefault(release[:2], {})[plain_version(release.version)] = release
        found: dict[Release, list[Holding]] = {}
        held = (each for each in self.holdings if each.state is not State.LEFT_OVER)
        for each in sorted(held, key=lambda each: each.state is State.LOCKED) if wanted else ():
            versions = wanted.get(each.release[:2], {}) if each.entry.source != LOCAL else {}
            if versions and (known := versions.get(plain_version(each.entry.version))):
                found.setdefault(known, []).append(each)
        return found


def read(directory: str, folders: Iterable[str], with_installed: bool = True) -> Contents:
    """The contents of a project with these folders. Its lock files alone are quicker to read."""
    contents = Contents(directory, sorted({directory, *folders}), [], [], {})
    seen: set[Mark] = set()
    roots = [f"{each}/node_modules" for each in contents.folders if with_installed]
    in_use = cache(lambda: tree.marks(roots, with_leftovers=False))
    for folder in contents.folders:
        contents.holdings.extend(_installed(folder, in_use, seen) if with_installed else ())
        for path in sorted(files.children(folder) + files.children(f"{folder}/requirements")):
            if kind := lock_entries.format_of(path):
                _add_lock_file(contents, path, kind)
    return contents


def _installed(folder: str, in_use: Callable[[], set[Mark]], seen: set[Mark]) -> Iterator[Holding]:
    for owner in (each for each in INSTALLERS.values() if each.name != "cargo"):
        marks = owner.installed_since(folder, 0) - seen
        seen.update(mark for mark in marks if mark.folder)
        for mark in sorted(marks):
            path = mark.folder
            is_left_over = "/node_modules/." in path and mark not in in_use()
            state = State.LEFT_OVER if is_left_over else State.INSTALLED
            for name, version, facts in owner.identify(mark):
                is_local = bool(only(Local, facts))
                entry = LockEntry(
                    name, version, LOCAL * (is_local and not tree.is_bundled(path, name))
                )
                yield Holding(owner.registry.name, entry, state, folder, path, facts)


def _add_lock_file(contents: Contents, path: str, kind: lock_entries.Format) -> None:
    if path in contents.locks:
        return
    contents.locks.append(path)
    # cargo builds a locked crate from its home, and what it has built stays in the project.
    state = State.INSTALLED if kind.manager == "cargo" else State.LOCKED
    try:
        entries = lock_entries.entries(path, kind)
    except ValueError as error:
        contents.unread[path] = str(error)
    else:
        contents.holdings.extend(Holding(kind.registry, each, state, path) for each in entries)
        for included in lock_entries.included_by(path) if kind.manager == "pip" else ():
            _add_lock_file(contents, included, lock_entries.REQUIREMENTS)


def by_project(folders: Iterable[str]) -> Places:
    """These folders, each under its project, with the environments that managers keep for it."""
    places: Places = {}
    for folder in folders:
        around, name = os.path.split(folder)  # a project's environment may be a link
        project = projects.project_of(
            around if name.endswith("env") and os.path.islink(folder) else folder
        )
        places.setdefault(project, set()).add(os.path.realpath(folder))
    for project, own in places.items():
        own.update(environments_kept_for(project))
    return places


def nearby(project: str, env: Mapping[str, str]) -> Places:
    """A project and those just below it. An active environment of no other project counts too."""
    depth = 0 if projects.is_too_wide(project) else _NEARBY
    places = by_project([project, *projects.below(project, depth).folders])
    active = env.get("VIRTUAL_ENV", "")
    if os.path.isdir(active) and projects.project_of(active) == os.path.realpath(active):
        places.setdefault(project, set()).add(os.path.realpath(active))
    return places


def of_project(project: str, env: Mapping[str, str], more: Iterable[str] = ()) -> Contents:
    """The contents of one project, and of `more` folders of it."""
    return read(project, [*nearby(project, env).get(project, ()), *more])
