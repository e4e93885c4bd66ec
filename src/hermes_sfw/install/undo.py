"""Puts a project back as it was before an install that has brought a suspect.

Nothing is changed until the verdict is in, and then each file is replaced whole. So a run that is
killed at any point loses nothing.
"""

from __future__ import annotations

import os
import shutil
import threading
import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, suppress
from hashlib import sha256

from ..managers import files, manifests
from ..managers.installer import Installer
from ..managers.model import Mark
from ..managers.python.installed import is_environment
from ..runtime.temporary import Folder
from ..sandbox.rules import is_within, parents, real
from .install import Install

MAX_FILES = 100_000  # of installed packages, that are kept
_COARSE_TIMES = 2_000_000_000  # nanoseconds by which some file systems round a time down
_MAX_SETTLED = 500


class Undo:
    """Make it before the install, in a `with` block. `marks` stand for what is installed."""

    def __init__(self, install: Install, marks: Iterable[Mark]) -> None:
        self.is_on = is_on = install.config.flagged == "block"
        self._op, self._machine, places = install.op, install.as_run, install.places
        self._manager, self._profile = install.manager, install.profile
        self._on_disk = [mark for mark in marks if mark.folder]  # the others are never replaced
        self._cleanup, self._lock, self._start = ExitStack(), threading.Lock(), time.time_ns()
        self._texts = {p: _content(p) for p in places.project_files if is_on}
        self._real = {path: os.path.realpath(path) for path in self._texts}
        folders = places.package_folders if is_on else ()
        self.folders = list(dict.fromkeys(map(os.path.realpath, folders)))
        self._linked_folders = {each: os.readlink(each) for each in filter(os.path.islink, folders)}
        self._programs = [f for f in places.destinations if is_on and f.endswith("/bin")]
        self._links = {p: os.readlink(p) for p in _links_in(self._programs)}
        self._had_packages = {each for each in self.folders if os.path.exists(each)}
        self._kept: dict[str, str] = {}  # each file, with where it is kept
        self.inodes: set[int] = set()  # of the files to which we hold a link
        self._has_kept, self.is_whole = not is_on, True
        self._is_late = False

    def __enter__(self) -> Undo:
        self._is_late = os.path.exists(self._stamp())  # it most likely has nothing to do
        if not self._is_late:
            self.keep_packages()
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._has_kept = True
            self._cleanup.close()

    def keep_packages(self) -> None:
        """Keep a link to each installed file. Call it before the manager can replace one."""
        with self._lock:
            if self._has_kept:
                return
            self._has_kept, stash = True, ""
            if self._is_late and not self._has_all_it_had():
                self.is_whole = False  # it has begun by removing them, as `npm ci` does
                return
            for number, path in enumerate(self._installed_files()):
                if number == MAX_FILES:
                    self.is_whole = False
                    break
                with suppress(OSError):
                    stash = stash or self._stash_for(path)
                    self._keep(path, f"{stash}/{number}")

    def _has_all_it_had(self) -> bool:
        call = self._op, self._machine
        return (self._manager.inventory(*call) | self._manager.stored(*call)) >= {*self._on_disk}

    def note_success(self) -> None:
        """The same command on the same files will have no need to keep the packages beforehand."""
        with suppress(OSError):
            os.makedirs(folder := os.path.dirname(self._stamp()), mode=0o700, exist_ok=True)
            os.close(os.open(self._stamp(), os.O_CREAT, 0o600))
            if len(stamps := files.children(folder)) > _MAX_SETTLED:
                for old in sorted(stamps, key=os.path.getmtime)[: _MAX_SETTLED // 2]:
                    os.remove(old)

    def undo(self, new: Collection[Mark], names: Collection[str]) -> None:
        """`new` are the marks that the install has made, and `names` the packages it dealt with."""
        self.is_whole &= self._has_kept or not self._on_disk
        added = self._added_by(dict.fromkeys(new, self._manager))
        # A script can leave a link anywhere that it writes, so no path is taken on trust.
        folders = list(filter(_is_real, self.folders))
        arrived = filter(_is_real, (mark.folder for mark in new if mark.folder))
        arrived_here = [each for each in arrived if any(is_within(each, top) for top in folders)]
        for path in (*added, *(_below(folders) if self.is_whole else arrived_here)):
            if path not in self._kept:
                _remove(path)
        self._remove_leftovers(added, new, folders, is_whole=True)
        for path, kept in self._kept.items():
            _put_back(kept, path)
        self._restore_links()
        for path, before in self._texts.items():
            place = self._real[path] if os.path.realpath(path) == self._real[path] else path
            _write(place, manifests.without_changes(path, before, _content(path), names))

    def remove(self, marks: Mapping[Mark, Installer]) -> None:
        """Remove only these packages, which the run has brought."""
        added = self._added_by(marks)
        for path in (*added, *(mark.folder for mark in marks if mark.folder)):
            if _is_real(os.path.dirname(path)):
                _remove(path)
        self._remove_leftovers(added, marks, [], is_whole=False)

    def _added_by(self, marks: Mapping[Mark, Installer]) -> list[str]:
        """A package writes the list of its files itself, so only the new ones count."""
        listed = (owner.files_of(self._op, self._machine, mark) for mark, owner in marks.items())
        return [path for paths in listed for path in paths if _has_come_since(path, self._start)]

    def _restore_links(self) -> None:
        for path, target in self._linked_folders.items():
            if not os.path.islink(path):  # npm puts a folder in its place
                _remove(path)
                os.symlink(target, path)
        for path in _links_in(self._programs):
            if not os.path.exists(path) and path not in self._links:
                os.remove(path)
        for path, target in self._links.items():
            if not os.path.lexists(path):
                os.symlink(target, path)

    def _remove_leftovers(
        self, added: Iterable[str], marks: Iterable[Mark], tops: Iterable[str], is_whole: bool
    ) -> None:
        """Compiled files, empty folders, and an environment that the install has made."""
        sites = real(os.path.dirname(m.folder) for m in marks if m.folder.endswith("-info"))
        before = real(mark.folder for mark in self._on_disk)
        had = {each for path in before for each in parents(path)}
        for folder in sorted(
            {each for path in added for each in parents(path)} - had, reverse=True
        ):
            if is_whole and is_environment(folder) and self._is_made_here(folder):
                _remove(folder)
            elif any(folder.startswith(f"{site}/") for site in sites):
                _remove(f"{folder}/__pycache__")
                with suppress(OSError):
                    os.rmdir(folder)
        for top in tops:
            for folder, _, _ in os.walk(top, topdown=False):
                if folder not in self._had_packages:
                    with suppress(OSError):
                        os.rmdir(folder)

    def _is_made_here(self, environment: str) -> bool:
        return files.has_changed(f"{environment}/pyvenv.cfg", self._start)

    def _installed_files(self) -> Iterator[str]:
        yield from _below(self.folders)
        for mark in self._on_disk:
            yield from self._files_of(mark)

    def _files_of(self, mark: Mark) -> Iterable[str]:
        return self._manager.files_of(self._op, self._machine, mark)

    def _stash_for(self, path: str) -> str:
        """A folder in which a link to this file can be made."""
        beside = next(each for each in parents(path) if "node_modules" not in each)
        for parent in (self._profile.state("tmp"), os.path.dirname(self._machine.scratch), beside):
            with suppress(OSError), ExitStack() as trial:
                os.makedirs(parent, mode=0o700, exist_ok=True)
                folder = trial.enter_context(Folder.make("undo", parent))
                os.link(path, f"{folder}/trial", follow_symlinks=False)
                self._cleanup.enter_context(trial.pop_all())
                return folder
        return self._cleanup.enter_context(Folder.make("undo"))

    def _keep(self, path: str, kept: str) -> None:
        """A manager rewrites its own notes in place, and a link would change a manifest's time."""
        folder, name = os.path.split(path)
        is_a_note = folder in self.folders or folder.endswith(("/.pnpm", "/.bin"))
        try:
            if is_a_note or name == "package.json":
                raise OSError
            os.link(path, kept, follow_symlinks=False)
            self.inodes.add(os.lstat(kept).st_ino)
        except OSError:
            shutil.copy2(path, kept, follow_symlinks=False)
        self._kept[path] = kept

    def _stamp(self) -> str:
        state = self._machine.cwd, self._op.argv, sorted(map(str, map(_content, self._texts)))
        return self._profile.state("settled", sha256(repr(state).encode()).hexdigest()[:32])


def _content(path: str) -> bytes | None:
    with suppress(OSError), open(path, "rb") as file:
        return file.read()
    return None


def _write(path: str, content: bytes | None) -> None:
    if content is None:
        _remove(path)
    elif content != _content(path):
        with open(draft := f"{path}.{os.urandom(4).hex()}", "wb") as file:
            file.write(content)
        with suppress(OSError):
            shutil.copymode(path, draft)
        os.replace(draft, path)


def _below(folders: Iterable[str]) -> Iterator[str]:
    """The files and links in these folders."""
    pending = list(folders)
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in list(entries):
                if entry.is_dir(follow_symlinks=False):
                    pending.append(entry.path)
                else:
                    yield entry.path


def _is_real(path: str) -> bool:
    return os.path.realpath(path) == path


def _has_come_since(path: str, moment: int) -> bool:
    return os.path.lexists(path) and os.lstat(path).st_ctime_ns >= moment - _COARSE_TIMES


def _links_in(folders: Iterable[str]) -> list[str]:
    return [path for folder in folders for path in files.children(folder) if os.path.islink(path)]


def _remove(path: str) -> None:
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    elif os.path.lexists(path):
        os.remove(path)


def _put_back(kept: str, path: str) -> None:
    """`path` was a real path, so a link on the way to it is the install's."""
    with suppress(OSError):
        if os.path.samestat(os.lstat(kept), os.lstat(path)):
            return
    for parent in sorted(parents(path)):
        if os.path.islink(parent):
            os.remove(parent)
    if os.path.isdir(path) and not os.path.islink(path):
        shutil.rmtree(path)
    os.makedirs(os.path.dirname(path), exist_ok=True)
    draft = shutil.move(kept, f"{path}.{os.urandom(4).hex()}")
    os.replace(draft, path)
