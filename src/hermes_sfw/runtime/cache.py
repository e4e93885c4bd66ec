"""Package caches that only runs behind the firewall fill.

A manager's cache is a series of folders, called generations, each named after the time it was
made. New runs share the newest one, until it is retired for being old or for holding something
that sfw did not pass.

Each run keeps a locked marker file in its generation: `run-*` until its verdict is in, and `use-*`
after that. So an unlocked `run-*` file means that a run died before it was judged, and its
generation is retired.
"""

from __future__ import annotations

import fcntl
import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from ..ecosystems import files

LIFETIME = 7 * 24 * 3600  # seconds
_CLOCK_SKEW = 3600  # how far in the future a generation may have been made
_NAME = re.compile(r"\d+-\w+")


class Lease:
    """One run's hold on a cache generation. `path` is the folder to give to the manager."""

    def __init__(self, root: str) -> None:
        self._root = root
        with self._exclusive() as garbage:
            self._folder = f"{root}/{int(time.time())}-{_token()}"  # unless one is still open
            for folder in self._generations():
                _sweep(folder, garbage)
                if not _is_retired(folder):
                    self._folder = folder
            self.path = f"{self._folder}/data"
            os.makedirs(self.path, mode=0o700, exist_ok=True)
            self._marker = f"{self._folder}/run-{_token()}"
            self._lock = os.open(self._marker, os.O_WRONLY | os.O_CREAT, 0o600)
            fcntl.flock(self._lock, fcntl.LOCK_EX)

    def _generations(self) -> list[str]:
        """The folder of each generation, oldest first."""
        names = sorted(os.listdir(self._root))
        return [f"{self._root}/{name}" for name in names if _NAME.fullmatch(name)]

    @contextmanager
    def _exclusive(self) -> Iterator[list[str]]:
        """Lock the whole cache. Folders added to the yielded list are deleted after unlocking."""
        os.makedirs(self._root, mode=0o700, exist_ok=True)
        garbage: list[str] = []
        with open(f"{self._root}/lock", "a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield garbage
            for folder in garbage:
                os.rename(folder, f"{self._root}/trash-{_token()}")
        for name in files.names(self._root):
            if name.startswith("trash-"):
                shutil.rmtree(f"{self._root}/{name}", ignore_errors=True)

    @property
    def retired(self) -> bool:
        """Whether the generation is closed to new runs."""
        return _is_retired(self._folder)

    def retire(self) -> None:
        """Close the generation to new runs."""
        _retire(self._folder)

    def pin(self, paths: Iterable[str]) -> None:
        """Keep the generation for as long as one of these files points into it."""
        known = _pins(self._folder)
        with open(f"{self._folder}/pins", "a") as file:
            file.writelines(path + "\n" for path in paths if path not in known)

    def settle(self) -> None:
        """Mark this run as judged, so that its end does not retire the generation."""
        judged_marker = self._marker.replace(f"{self._folder}/run-", f"{self._folder}/use-")
        with self._exclusive():
            os.rename(self._marker, judged_marker)

    def leave_to_program(self) -> None:
        """Leave the lock to the program that this process is about to become."""
        os.set_inheritable(self._lock, True)
        self._lock = -1

    def release(self) -> None:
        """Give up the hold, and delete the generation if it is retired and nothing else uses it."""
        if self._lock >= 0:
            os.close(self._lock)
            self._lock = -1
            with suppress(OSError), self._exclusive() as garbage:
                _sweep(self._folder, garbage)


def retire_all(root: str) -> None:
    """Close every generation of one cache, and delete those that nothing uses."""
    for name in filter(_NAME.fullmatch, files.names(root)):
        _retire(f"{root}/{name}")
    Lease(root).release()  # taking a lease clears the retired ones away


def _token() -> str:
    return os.urandom(4).hex()


def _retire(folder: str) -> None:
    os.close(os.open(f"{folder}/retired", os.O_WRONLY | os.O_CREAT, 0o600))


def _is_retired(folder: str) -> bool:
    return os.path.exists(f"{folder}/retired")


def _pins(folder: str) -> list[str]:
    return files.text(f"{folder}/pins").splitlines()


def _is_pinned(folder: str) -> bool:
    """Whether a pinned link or file still points into the generation."""
    generation = os.path.basename(folder)
    for pin in _pins(folder):
        content = os.readlink(pin) if os.path.islink(pin) else files.text(pin)
        if generation in content:
            return True
    return False


def _is_expired(folder: str) -> bool:
    made_at = int(os.path.basename(folder).partition("-")[0])
    age = time.time() - made_at
    return not -_CLOCK_SKEW < age < LIFETIME


def _is_held(marker: str) -> bool:
    """Whether a running process holds the marker's lock."""
    with open(marker) as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False


def _sweep(folder: str, garbage: list[str]) -> None:
    """Retire a generation that is old or spoiled, and add it to `garbage` once nothing uses it."""
    if _is_expired(folder):
        _retire(folder)
    in_use = False
    markers = [name for name in os.listdir(folder) if name.startswith(("run-", "use-"))]
    for name in markers:
        if _is_held(f"{folder}/{name}"):
            in_use = True
            continue
        if name.startswith("run-"):  # its run died before it was judged
            _retire(folder)
        os.remove(f"{folder}/{name}")
    if _is_retired(folder) and not in_use and not _is_pinned(folder):
        garbage.append(folder)
