"""Finds out from the disk which known projects hold a package, and from the log which once did."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ..managers import REGISTRIES, files
from ..managers.folders import folders_below, is_cut_short
from ..managers.installers import INSTALLERS
from ..managers.model import Asker, Machine, Package, Release
from ..managers.task_runners import runner_environments
from ..policy.locks import key
from ..profile import Profile
from ..sandbox.rules import is_within
from . import record
from .installs import installs_in
from .log import AuditLog
from .query import texts

Identity = tuple[str, str, str, str]  # a directory, a registry, a name and a version
Wanted = Callable[[str, str], bool]  # of a name and a version
Projects = dict[str, set[str]]  # each directory, with the folders that its runs installed into


class Exposure(NamedTuple):
    """One release in one project."""

    directory: str
    name: str
    version: str
    ecosystem: str
    folders: list[str]  # where it lies now: the project, or its environments
    time: str | None = None  # when it first came; None if no run of ours brought it
    contained: bool | None = None  # whether every install of it there was
    remote: bool = False  # it was installed on another backend, so it may still be there

    @property
    def identity(self) -> Identity:
        """The same for each spelling of its name. To npm, another spelling is another package."""
        name = self.name if self.ecosystem == "npm" else key(self.name)
        return self.directory, self.ecosystem, name, self.version


class Search(NamedTuple):
    """The answer for some packages."""

    present: list[Exposure]
    past: list[Exposure]
    projects: int  # how many the log knows
    unreadable: int  # lines of the log
    too_large: list[str]  # the projects that were searched only in part


def search(profile: Profile, is_wanted: Wanted) -> Search:
    """Look for the wanted packages. Nothing is changed."""
    log = record.log_of(profile)
    projects, logged = _read_log(log, is_wanted)
    present: dict[Identity, Exposure] = {}
    still_there = set()
    below = {each: folders_below(each) for each in projects if os.path.isdir(each)}
    for folder, near in _places(projects, below).items():
        directory = _project_of(folder, near[0], projects)
        # A run brought it if it installed into this folder, or ran in this project.
        owners = [d for d in near if folder in projects[d] or is_within(d, directory)]
        for registry, package in _held(folder):
            if is_wanted(package.name, package.version):
                found = Exposure(directory, package.name, package.version, registry, [])
                guesses = [
                    found._replace(directory=d, ecosystem=r).identity
                    for d in owners
                    for r in (registry, "")
                ]
                still_there.update(guesses)
                if known := next((logged[each] for each in guesses if each in logged), None):
                    found = found._replace(time=known.time, contained=known.contained)
                present.setdefault(found.identity, found).folders.append(folder)
    past = [exposure for identity, exposure in logged.items() if identity not in still_there]
    too_large = [directory for directory, folders in below.items() if is_cut_short(folders)]
    return Search(list(present.values()), past, len(projects), log.unreadable, too_large)


def on_disk(profile: Profile, releases: Sequence[Release]) -> dict[Release, list[str]]:
    """Those of the releases that a known project holds now, each with its projects."""
    wanted, names = set(releases), {key(each.name) for each in releases}
    if not wanted:
        return {}
    held: dict[Release, list[str]] = {}
    for found in search(profile, lambda name, _: key(name) in names).present:
        name = REGISTRIES[found.ecosystem].normalise(found.name)
        if (release := Release(found.ecosystem, name, found.version)) in wanted:
            held.setdefault(release, []).append(found.directory)
    return held


def _read_log(log: AuditLog, is_wanted: Wanted) -> tuple[Projects, dict[Identity, Exposure]]:
    projects: Projects = {}
    logged: dict[Identity, Exposure] = {}
    for entry in log.records():
        directory = str(entry.get("directory") or "")
        if directory and "\0" not in directory:
            folders = (os.path.realpath(f) for f in texts(entry, "folders") if "\0" not in f)
            projects.setdefault(directory, set()).update(folders)
        for install in installs_in(entry):
            if is_wanted(install.name, install.version):
                new = Exposure(directory, *install[:3], [], install.time, True, install.is_remote)
                first = logged.get(new.identity, new)
                always = bool(first.contained and install.was_contained)
                logged[new.identity] = first._replace(
                    contained=always, remote=first.remote or new.remote
                )
    return projects, logged


def _places(projects: Projects, below: dict[str, list[str]]) -> dict[str, list[str]]:
    """Each folder to look in, with the known projects that lead to it, the nearest first."""
    places: dict[str, list[str]] = {}
    for directory in sorted(projects, key=len, reverse=True):
        machine = Machine(directory, os.environ, Asker(), "")
        outside = [f for each in INSTALLERS.values() for f in each.outside_folders(machine)]
        outside += runner_environments(machine)
        above = os.path.dirname(files.nearest(directory, "node_modules", "Cargo.lock", ".venv"))
        near = [*below[directory], above, f"{above}/.venv"] if directory in below else []
        for folder in dict.fromkeys([*sorted(projects[directory]), *near, *outside]):
            if os.path.isdir(folder):
                places.setdefault(os.path.realpath(folder), []).append(directory)
    return places


def _held(folder: str) -> Iterator[tuple[str, Package]]:
    found = (
        (owner.registry.name, Package(*package[:2]))
        for owner in INSTALLERS.values()
        for mark in owner.installed_since(folder, 0)
        for package in owner.identify(mark)
    )
    return iter(dict.fromkeys(found))


def _project_of(folder: str, owner: str, projects: Projects) -> str:
    """A folder with a manifest is a project itself. An environment belongs to the one it serves."""
    if any(os.path.exists(f"{folder}/{name}") for name in ("package.json", "Cargo.toml")):
        return folder
    around = os.path.dirname(folder)
    is_inside = around in projects or os.path.exists(f"{around}/pyproject.toml")
    return around if is_inside and folder not in projects else owner
