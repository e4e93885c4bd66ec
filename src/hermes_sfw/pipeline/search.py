"""Searches far and wide for a hidden install, once a manager is known to have downloaded."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterator, Sequence

from ..audit import running
from ..ecosystems import ECOSYSTEMS, files
from ..ecosystems.model import Asker, Machine
from ..profile import Profile
from .folders import folders_below
from .sentry import has_changed, has_other_packages

_MAX_STARTS = 20  # folders below which it searches
_MAX_FOLDERS = 3000  # below each of those


def distant_folders(
    profile: Profile, command: str, directories: Sequence[str], moment: int
) -> set[str]:
    """The projects and environments whose packages have changed since `moment`.

    It looks below the command's directories, those that the command names and new temporary ones,
    and in the environments that task runners keep.
    """
    if running.has_worked_since(profile, moment):  # the download may have been ours
        return set()
    starts, folders = [*directories, *_named(command, directories)], set[str]()
    if not running.directories(profile):  # a task that still runs may use the shared places too
        starts += _temporary(moment)
        folders.update(_outside(directories))
    for start in list(dict.fromkeys(starts))[:_MAX_STARTS]:
        folders.update(folders_below(start, _MAX_FOLDERS))
    return {folder for folder in folders if has_other_packages(folder, moment)}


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
    return [path for path in entries if has_changed(path, moment) and os.path.isdir(path)]
