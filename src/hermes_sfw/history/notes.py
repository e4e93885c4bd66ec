"""What is noted of each project: when it was scanned, and whether it holds malware.

Each is one small file, since every task and every command of the agent's has to look.
"""

from __future__ import annotations

import json
import os
import time
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ..managers import files
from ..profile import STATE, Profile

_WEEK, _HOUR = 7 * 24 * 3600, 3600  # seconds until the next scan: after a good one, and a failed


class ScanNote(NamedTuple):
    """The latest scan of one project."""

    directory: str
    folders: Sequence[str]
    time: float
    checked: int  # packages for which sfw has answered
    private: Sequence[Sequence[str]] = ()  # the skipped ones: registry, name, version and source
    doubt: str = ""  # why the others have no answer
    by_an_install: bool = False  # which does not look at the projects just below this one


class Scans:
    """Those of one profile."""

    def __init__(self, profile: Profile) -> None:
        self._folder = profile.state("scanned")

    def of(self, project: str) -> ScanNote | None:
        """Its latest, if it has had one."""
        return _scan_in(_path(self._folder, project))

    def is_due(self, project: str, for_a_task: bool = False) -> bool:
        """Whether the next install there should begin with one. A task may go into its parts."""
        scan = self.of(project)
        if not scan or (for_a_task and scan.by_an_install):
            return True
        return abs(time.time() - scan.time) >= (_HOUR if scan.doubt else _WEEK)

    def folders_of(self, project: str) -> list[str]:
        """Those that earlier scans have read, such as an environment that was active then."""
        scan = self.of(project)
        return list(filter(os.path.isdir, scan.folders if scan else ()))

    def add(self, scan: ScanNote) -> None:
        """Note it. Raises OSError."""
        folders = sorted({*scan.folders, *self.folders_of(scan.directory)})
        note = scan._replace(folders=folders)._asdict()
        files.replace(_path(self._folder, scan.directory), json.dumps(note))

    def all(self) -> list[ScanNote]:
        """Those of the projects that are still there."""
        found = filter(None, map(_scan_in, files.children(self._folder)))
        return sorted(scan for scan in found if os.path.isdir(scan.directory))


class Infections:
    """The projects in which a blocked package was last seen, installed or locked."""

    def __init__(self, profile: Profile) -> None:
        self._folder = profile.state("infected")

    @staticmethod
    def exist(hermes_home: str) -> bool:
        """Whether there may be any. The guard asks before each command."""
        return os.access(f"{hermes_home}/{STATE}/infected", os.F_OK)

    def __iter__(self) -> Iterator[tuple[str, list[str]]]:
        """Each project, with its folders."""
        for path in files.children(self._folder):
            if "directory" in (note := files.json_table(files.text(path))):
                yield str(note["directory"]), list(note.get("folders", ()))

    def set(self, project: str, folders: Iterable[str], is_infected: bool) -> None:
        """Note what a look at a project has shown."""
        with suppress(OSError):
            if is_infected:
                note = {"directory": project, "folders": sorted(folders)}
                files.replace(_path(self._folder, project), json.dumps(note))
            else:
                os.remove(_path(self._folder, project))
                os.rmdir(self._folder)  # if that was the last, the guard has nothing to list


def _path(folder: str, project: str) -> str:
    name = os.fsencode(project)
    return f"{folder}/{zlib.crc32(name):08x}{zlib.adler32(name):08x}"


def _scan_in(path: str) -> ScanNote | None:
    note = files.json_table(files.text(path))
    return ScanNote(**note) if note.keys() == set(ScanNote._fields) else None
