"""Searches far and wide for a hidden install, once a manager is known to have downloaded."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Sequence

from ..audit import running
from ..ecosystems import ECOSYSTEMS, files
from ..ecosystems.model import Asker, Machine
from ..profile import Profile
from ..runtime.sandbox.rules import is_within, parents
from .folders import MAX_FOLDERS, folders_below
from .sentry import packages_have_changed

_MAX_BELOW_ONE = 3000  # folders that are searched below each starting point


def distant_folders(
    profile: Profile, command: str, directories: Sequence[str], moment: int
) -> set[str]:
    """The projects and environments whose packages have changed since `moment`.

    It looks below the command's directories, those that the command names and new temporary ones,
    and in the environments that task runners keep.
    """
    home = profile.user_home
    starts = [path for path in directories if path != home]
    starts += (path for path in _named(command, directories) if not is_within(home, path))
    folders: set[str] = set()
    we_were_idle = running.idle_since(profile, moment) == moment
    if we_were_idle:  # otherwise a change in the shared places may be from a run of ours
        starts += _temporary(moment)
        folders.update(_outside(directories))
    for start in dict.fromkeys(starts):
        if len(folders) < MAX_FOLDERS:
            folders.update(folders_below(start, _MAX_BELOW_ONE))
    return {folder for folder in folders if packages_have_changed(folder, moment)}


def newly_stored(profile: Profile, directories: Sequence[str], moment: int) -> list[str]:
    """The packages of the projects around and below these directories that are new in a store.

    Our own runs fill the same stores, so only what came after the last of them counts.
    """
    since = running.idle_since(profile, moment)
    if since is None:
        return []
    starts = [path for path in directories if path != profile.user_home]
    folders = {folder for start in starts for folder in folders_below(start, _MAX_BELOW_ONE)}
    folders.update(folder for start in starts for folder in parents(start))
    machines = (Machine(folder, os.environ, Asker(), "") for folder in folders)
    names = (each.stored_since(machine, since) for machine in machines for each in ECOSYSTEMS)
    return sorted(set[str]().union(*names))


def _outside(directories: Sequence[str]) -> Iterator[str]:
    for directory in directories:
        machine = Machine(directory, os.environ, Asker(), "")
        yield from (folder for each in ECOSYSTEMS for folder in each.outside_folders(machine))


def _named(command: str, directories: Sequence[str]) -> Iterator[str]:
    words = [word.rpartition("=")[2].strip("'\";") for word in command.split() if "/" in word]
    for directory in directories:
        machine = Machine(directory, os.environ, Asker(), "")
        yield from filter(os.path.isdir, map(machine.path, words))


def _temporary(moment: int) -> list[str]:
    entries = files.children(tempfile.gettempdir())
    return [path for path in entries if files.has_changed(path, moment) and os.path.isdir(path)]
