"""Looks whether packages appeared in a project during a command, at the cost of a few `stat`s."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import lru_cache

from ..managers import GRAMMARS, cargo_files, files
from ..managers.python import installed
from ..managers.python.project_managers import PROJECT_MANAGERS
from .stores import changed_traces

_MAX_CHILDREN = 64  # folders of a project that may be an environment, or a project of their own
_GROUPS_OF_PROJECTS = ("packages", "apps", "libs", "services", "examples", ".tox", ".nox")
_MARKS_OF_A_PROJECT = ("node_modules", ".venv", "venv", "pyproject.toml", "package.json")


def changed_folders(directories: Iterable[str], moment: int) -> set[str]:
    """The projects and environments near these directories whose list of packages has changed."""
    places = set(directories)
    places |= {os.path.dirname(files.nearest(each, *_MARKS_OF_A_PROJECT)) for each in places}
    places |= {os.path.dirname(files.nearest(each, "node_modules", ".venv")) for each in places}
    folders = {folder for place in places if place for folder in (place, *_children(place))}
    groups = [folder for folder in folders if os.path.basename(folder) in _GROUPS_OF_PROJECTS]
    folders.update(member for group in groups for member in _children(group))
    for place in filter(None, places):
        if any(os.access(f"{place}/{each.lock_file}", os.F_OK) for each in PROJECT_MANAGERS):
            from ..managers.installers import environments_kept_for

            folders.update(environments_kept_for(place))
    return {folder for folder in folders if packages_have_changed(folder, moment)}


def packages_have_changed(folder: str, moment: int) -> bool:
    """Whether the list of packages in a project or an environment has changed since `moment`."""
    return any(files.has_changed(path, moment) for path in _lists(folder))


def a_manager_has_downloaded(moment: int) -> bool:
    """Whether one of the managers' usual caches has changed since `moment`."""
    home = os.path.expanduser("~")
    return any(changed_traces(manager, home, moment) for manager in GRAMMARS)


def _children(folder: str) -> list[str]:
    with suppress(OSError, ValueError), os.scandir(folder) as entries:
        names = [each.name for each in entries if each.is_dir() and each.name != "node_modules"]
        names.sort(key=lambda name: "env" not in name)
        return [f"{folder}/{name}" for name in names[:_MAX_CHILDREN]]
    return []


def _lists(folder: str) -> Iterator[str]:
    """The folders and files that change when a package is added to a project or an environment."""
    modules = f"{folder}/node_modules"
    if os.access(modules, os.F_OK):
        yield modules
        with suppress(OSError):
            yield from _scopes_and_state(modules, os.stat(modules).st_ctime_ns)
    if os.access(f"{folder}/pyvenv.cfg", os.F_OK):
        yield from installed.sites(folder)
    if os.access(f"{folder}/Cargo.lock", os.F_OK):
        yield from (f"{each}/.fingerprint" for each in cargo_files.build_folders(folder))


@lru_cache(maxsize=256)
def _scopes_and_state(modules: str, _changed_at: int) -> tuple[str, ...]:
    """Listing a large node_modules takes longest, so it is done again only after a change."""
    return tuple(f"{modules}/{name}" for name in files.names(modules) if name[0] in ".@")
