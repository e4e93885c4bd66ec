"""Temporary folders that do not outlast a killed process for long.

Each has a file that its process keeps locked. Whoever makes the next folder removes those beside
it whose lock is free.
"""

from __future__ import annotations

import fcntl
import os
import shutil
import tempfile
from contextlib import suppress

from ..managers import files

_PREFIX = "sfw-"
_LOCK = "held-by-firewalled-run"


class Folder:
    """A private folder. Call `remove`, or use it in a `with` block, which gives its path."""

    def __init__(self, path: str) -> None:
        """Take charge of a folder that exists."""
        self.path = path
        self.lock = os.open(f"{path}/{_LOCK}.new", os.O_WRONLY | os.O_CREAT, 0o600)
        fcntl.flock(self.lock, fcntl.LOCK_EX)
        os.rename(f"{path}/{_LOCK}.new", f"{path}/{_LOCK}")

    @classmethod
    def make(cls, purpose: str, parent: str = "") -> Folder:
        """A new folder. Its name ends in digits, since letters may spell what a rule forbids."""
        parent = parent or tempfile.gettempdir()
        _remove_abandoned(parent)
        path = f"{parent}/{_PREFIX}{purpose}-{int.from_bytes(os.urandom(4)):010}"
        os.mkdir(path, 0o700)
        return cls(path)

    def __enter__(self) -> str:
        return self.path

    def __exit__(self, *_: object) -> None:
        self.remove()

    def remove(self) -> None:
        """Remove it with all that it holds."""
        _remove(self.path)
        os.close(self.lock)


def _remove_abandoned(parent: str) -> None:
    for name in files.names(parent):
        if name.startswith(_PREFIX) and not os.path.islink(path := f"{parent}/{name}"):
            with suppress(OSError):
                if os.stat(path).st_uid == os.getuid():
                    with open(f"{path}/{_LOCK}") as lock:
                        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                        _remove(path)


def _remove(path: str) -> None:
    shutil.rmtree(path, ignore_errors=True)
    # A build may leave folders that cannot be written.
    for parent, names, _ in os.walk(path):
        for folder in (f"{parent}/{name}" for name in names):
            with suppress(OSError):
                if not os.path.islink(folder):
                    os.chmod(folder, 0o700)
    shutil.rmtree(path, ignore_errors=True)
