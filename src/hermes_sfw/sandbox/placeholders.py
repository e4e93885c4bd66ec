"""Folders and links that have to exist before a sandbox starts, and that go again afterwards.

A notebook lists each with a stamp, so that a later run can clear up after one that was killed.
"""

from __future__ import annotations

import fcntl
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import Self

from .rules import parents


class Placeholders:
    """Use it in a `with` block. The last block to end removes those of every run."""

    def __init__(self, notebook: str) -> None:
        self._notebook, self._notes = notebook, -1

    def __enter__(self) -> Self:
        with suppress(OSError):  # then the placeholders stay
            os.makedirs(os.path.dirname(self._notebook), mode=0o700, exist_ok=True)
            self._notes = os.open(self._notebook, os.O_RDWR | os.O_CREAT | os.O_APPEND, 0o600)
            fcntl.flock(self._notes, fcntl.LOCK_SH)
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(OSError):  # another sandbox still needs them
            fcntl.flock(self._notes, fcntl.LOCK_EX | fcntl.LOCK_NB)
            for path in sorted(self._unchanged(), reverse=True):
                with suppress(OSError):
                    (_take_draft if os.path.islink(path) else os.rmdir)(path)
            os.ftruncate(self._notes, 0)
        with suppress(OSError):
            os.close(self._notes)

    def make_folders(self, paths: Iterable[str]) -> None:
        """Make these folders, and those above them."""
        ours = self._unchanged()
        for path in paths:
            for folder in reversed([path, *parents(path)]):
                with suppress(OSError):
                    os.mkdir(folder)
                    ours[folder] = ""
                    self.note(filter(ours.__contains__, (folder, os.path.dirname(folder))))

    @contextmanager
    def drafts_of(self, paths: Iterable[str]) -> Iterator[list[str]]:
        """Each file becomes a link to a draft, in a folder that a ring can write. Gives those.

        A draft takes its link's place afterwards, or in the next run if this one is killed.
        """
        folders = {}
        for path in (each for each in paths if not os.path.islink(each)):
            with suppress(OSError):  # the manager will say why it cannot be written
                os.makedirs(folder := f"{self._notebook}-drafts/{os.urandom(4).hex()}", mode=0o700)
                folders[path], draft = folder, f"{folder}/{os.path.basename(path)}"
                if os.path.exists(path):
                    shutil.copy2(path, draft)
                os.symlink(draft, link := f"{path}.{os.path.basename(folder)}")
                os.replace(link, path)
                self.note([path])
        try:
            yield list(folders.values())
        finally:
            for path, folder in folders.items():
                with suppress(OSError):
                    if os.path.islink(path) and os.path.dirname(os.readlink(path)) == folder:
                        _take_draft(path)
                    shutil.rmtree(folder, ignore_errors=True)

    def note(self, paths: Iterable[str]) -> None:
        """Take these for ours, as they are now."""
        for path in paths:
            with suppress(OSError):
                os.write(self._notes, os.fsencode(f"{_stamp(path)} {path}\0"))

    def _unchanged(self) -> dict[str, str]:
        """The noted paths that nobody has touched or replaced, each with its stamp."""
        text = ""
        with suppress(OSError):
            text = os.fsdecode(os.pread(self._notes, os.fstat(self._notes).st_size, 0))
        notes = (note.partition(" ") for note in text.split("\0"))
        return {path: stamp for stamp, _, path in notes if stamp and stamp == _stamp(path)}


def clear_leftovers(notebook: str) -> None:
    """Remove what killed runs have left, unless a sandbox is running."""
    with suppress(OSError):
        if os.path.getsize(notebook):
            with Placeholders(notebook):
                pass


def _take_draft(path: str) -> None:
    """Put the file that a link leads to in that link's place."""
    draft = os.readlink(path)
    if os.path.isfile(draft) and not os.path.islink(draft):
        copy = shutil.copy2(draft, f"{path}.{os.urandom(4).hex()}")
        os.replace(copy, path)
    else:
        os.remove(path)
    shutil.rmtree(os.path.dirname(draft), ignore_errors=True)


def _stamp(path: str) -> str:
    """Differs after any change. The inode's number alone would not, since those are reused."""
    try:
        status = os.lstat(path)
    except OSError:
        return ""
    return f"{status.st_ino}:{status.st_size}:{status.st_ctime_ns}"
