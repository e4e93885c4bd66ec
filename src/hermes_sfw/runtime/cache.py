"""Caches that only firewalled runs fill.

Each manager has generations, named after their birth. A run holds a locked `run-*` file in one
until its verdict is in, and a `use-*` file after that. An unlocked `run-*` file was left by a run
that died unjudged, and spoils the generation.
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

LIFETIME = 7 * 24 * 3600
_NAME = re.compile(r"\d+-\w+")


class Lease:
    def __init__(self, root: str) -> None:
        self._root = root
        with self._exclusive() as garbage:
            living = [g for g in self._generations() if not _sweep(g, garbage)]
            self._folder = living[-1] if living else f"{root}/{int(time.time())}-{_token()}"
            self.path = f"{self._folder}/data"
            os.makedirs(self.path, mode=0o700, exist_ok=True)
            self._marker = f"{self._folder}/run-{_token()}"
            self._lock = os.open(self._marker, os.O_WRONLY | os.O_CREAT, 0o600)
            fcntl.flock(self._lock, fcntl.LOCK_EX)

    def _generations(self) -> list[str]:
        return [f"{self._root}/{n}" for n in sorted(os.listdir(self._root)) if _NAME.fullmatch(n)]

    @contextmanager
    def _exclusive(self) -> Iterator[list[str]]:
        """Yields a list for folders to delete, which happens once the others can go on."""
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
        return os.path.exists(f"{self._folder}/retired")

    def retire(self) -> None:
        _retire(self._folder)

    def pin(self, paths: Iterable[str]) -> None:
        """Keep the generation for as long as one of these files points into it."""
        known = _pins(self._folder)
        with open(f"{self._folder}/pins", "a") as file:
            file.writelines(path + "\n" for path in paths if path not in known)

    def settle(self) -> None:
        """The verdict is in."""
        with self._exclusive():
            os.rename(
                self._marker, self._marker.replace(f"{self._folder}/run-", f"{self._folder}/use-")
            )

    def leave_to_program(self) -> None:
        """Leave the lock to the program that this process is about to become."""
        os.set_inheritable(self._lock, True)
        self._lock = -1

    def release(self) -> None:
        if self._lock >= 0:
            os.close(self._lock)
            self._lock = -1
            with suppress(OSError), self._exclusive() as garbage:
                _sweep(self._folder, garbage)


def _token() -> str:
    return os.urandom(4).hex()


def _retire(folder: str) -> None:
    os.close(os.open(f"{folder}/retired", os.O_WRONLY | os.O_CREAT, 0o600))


def _pins(folder: str) -> list[str]:
    return files.text(f"{folder}/pins").splitlines()


def _points(pin: str, generation: str) -> bool:
    return generation in (os.readlink(pin) if os.path.islink(pin) else files.text(pin))


def _sweep(folder: str, garbage: list[str]) -> bool:
    """True when the generation is retired. It becomes garbage once nothing uses it."""
    in_use, generation = False, os.path.basename(folder)
    if not -3600 < time.time() - int(generation.partition("-")[0]) < LIFETIME:
        _retire(folder)
    for name in os.listdir(folder):
        if name.startswith(("run-", "use-")):
            with open(f"{folder}/{name}") as marker:
                try:
                    fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    in_use = True
                    continue
            if name.startswith("run-"):
                _retire(folder)
            os.remove(f"{folder}/{name}")
    retired = os.path.exists(f"{folder}/retired")
    if retired and not in_use and not any(_points(pin, generation) for pin in _pins(folder)):
        garbage.append(folder)
    return retired
