"""Folders and files that have to exist before a sandbox starts, and that go again if unchanged.

A notebook lists each with a stamp, so that a later run can clear up after one that was killed.
"""

from __future__ import annotations

import fcntl
import os
from collections.abc import Iterable
from contextlib import suppress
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
            for path, stamp in sorted(self._unchanged().items(), reverse=True):
                with suppress(OSError):
                    if os.path.isdir(path):
                        os.rmdir(path)
                    elif _stamp(path) == stamp:
                        os.remove(path)
            os.ftruncate(self._notes, 0)
        with suppress(OSError):
            os.close(self._notes)

    def make_folders(self, paths: Iterable[str]) -> None:
        """Make these folders, and those above them."""
        ours = self._unchanged()
        for path in paths:
            for folder in reversed([path, *parents(path)]):
                with suppress(OSError):
                    os.mkdir(folder, 0o700 if folder.endswith("/.ssh") else 0o777)
                    ours[folder] = ""
                    self.note(filter(ours.__contains__, (folder, os.path.dirname(folder))))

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


def _stamp(path: str) -> str:
    """Differs after any change. The inode's number alone would not, since those are reused."""
    try:
        status = os.lstat(path)
    except OSError:
        return ""
    return f"{status.st_ino}:{status.st_size}:{status.st_ctime_ns}"
