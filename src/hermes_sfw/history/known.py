"""The projects that the plugin knows: from the log, and from scans."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator

from ..managers.model import Asker, Machine
from ..managers.task_runners import runner_environments
from . import contents, projects
from .contents import Contents, Places
from .digest import Digest
from .notes import ScanNote

_DEPTH = 4  # folders below a logged directory


class Known:
    """Finds their folders when it is made, and reads none of them yet."""

    def __init__(self, digest: Digest, scans: Iterable[ScanNote]) -> None:
        self.places: Places = {}
        self.logged_as: dict[str, set[str]] = {}  # the log's directories for each project
        self.too_large: list[str] = []  # the directories that were searched only in part
        for scan in scans:
            self._add(scan.directory, {scan.directory: set(scan.folders)})
            for project, folders in contents.nearby(scan.directory, {}).items():
                self._add(project, {project: folders})
        for directory, filled in digest.folders.items():
            if os.path.isabs(directory) and "\0" not in "".join([directory, *filled]):
                self._add_logged(directory, list(filter(os.path.isdir, filled)))
        self.count = len(
            {*digest.folders, *(p for p in self.places if not self.logged_as[p] - {p})}
        )
        for folder in runner_environments(Machine("/", os.environ, Asker(), "")):
            self._add("", {folder: set()})

    def _add_logged(self, directory: str, filled: list[str]) -> None:
        project = projects.project_of(directory)
        if os.path.isdir(directory):
            found = projects.below(directory, _DEPTH)
            self.too_large += [directory] * (directory in found.missed)
            self._add(directory, contents.by_project([project, *found.folders]))
            self._add(directory, contents.nearby(project, {}) if project != directory else {})
        for folder in map(os.path.realpath, filled):
            self._add(directory, {projects.owner_of(folder, project): {folder}})

    def _add(self, directory: str, places: Places) -> None:
        for project, folders in places.items():
            self.places.setdefault(project, set()).update(folders)
            self.logged_as.setdefault(project, set()).add(directory)

    def read(self) -> Iterator[Contents]:
        """What each of them holds now."""
        return (contents.read(project, folders) for project, folders in sorted(self.places.items()))
