"""Package caches that only runs behind the firewall fill.

A manager's cache is a series of folders, called generations, each named after the time it was
made. New runs share the newest one, until it is retired for being old or for holding something
that sfw did not pass.

Each run keeps a locked marker file in its generation: `run-*` until it has been looked at, and
`use-*` after that. An unlocked `run-*` file means that a run died, and its generation is retired.

A retired generation is deleted, unless a project may point into it. Nobody can tell where such a
project has been moved or copied since, so its generation is pinned for good. Pinned generations
share the files that they have in common.
"""

from __future__ import annotations

import fcntl
import mmap
import os
import re
import shutil
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from ..managers import files

LIFETIME = 7 * 24 * 3600  # seconds
_CLOCK_SKEW = 3600  # how far in the future a generation may have been made
_NAME = re.compile(r"\d+-\w+")


class Lease:
    """One run's hold on a cache generation. `path` is the folder to give to the manager.

    What is cached has passed the relay's `rules`, so other rules get another generation.
    """

    def __init__(self, root: str, rules: str = "") -> None:
        self._root, ending = root, f"_{zlib.crc32(rules.encode(errors='replace')):x}"
        with self._exclusive() as unused:
            self._folder = (
                f"{root}/{int(time.time())}-{_token()}{ending}"  # unless one is still open
            )
            for folder in self._generations():
                if not folder.endswith(ending):
                    _retire(folder)
                _sweep(folder, unused)
                if not _is_retired(folder):
                    self._folder = folder
            self.path = f"{self._folder}/data"
            os.makedirs(self.path, mode=0o700, exist_ok=True)
            self._marker = f"{self._folder}/run-{_token()}"
            self.lock = os.open(self._marker, os.O_WRONLY | os.O_CREAT, 0o600)
            fcntl.flock(self.lock, fcntl.LOCK_EX)

    def _generations(self) -> list[str]:
        """The folder of each generation, oldest first."""
        names = sorted(os.listdir(self._root))
        return [f"{self._root}/{name}" for name in names if _NAME.fullmatch(name)]

    @contextmanager
    def _exclusive(self) -> Iterator[list[str]]:
        """Lock the whole cache. Generations added to the yielded list are then put away."""
        os.makedirs(self._root, mode=0o700, exist_ok=True)
        unused: list[str] = []
        with open(f"{self._root}/lock", "a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            yield unused
            pinned = list(filter(_is_pinned, unused))
            for folder in unused:
                if folder in pinned:
                    _touch(f"{folder}/shared")
                else:
                    os.rename(folder, f"{self._root}/trash-{_token()}")
        for folder in pinned:
            from . import copies

            copies.share(f"{folder}/data", f"{self._root}/pool")
        for name in files.names(self._root):
            if name.startswith("trash-"):
                shutil.rmtree(f"{self._root}/{name}", ignore_errors=True)

    def retire(self) -> None:
        """Close the generation to new runs."""
        _retire(self._folder)

    def settle(self, written: Iterable[str], is_all: bool = True) -> None:
        """End the run. The generation is pinned if one of the `written` paths points into it.

        Unless that `is_all` that the run can have written, it is pinned if it holds anything.
        """
        if not is_all and files.names(self.path):
            _pin(self._folder)
        name = os.fsencode(os.path.basename(self._folder))
        if not _is_pinned(self._folder) and any(_mentions(path, name) for path in written):
            _pin(self._folder)
        settled = self._marker.replace(f"{self._folder}/run-", f"{self._folder}/use-")
        with self._exclusive():
            os.rename(self._marker, settled)

    def leave_to_program(self) -> None:
        """Leave the lock to the program that this process is about to become."""
        os.set_inheritable(self.lock, True)
        self.lock = -1

    def release(self) -> None:
        """Give up the hold, and delete the generation if it is retired and nothing else uses it."""
        if self.lock >= 0:
            os.close(self.lock)
            self.lock = -1
            with suppress(OSError), self._exclusive() as unused:
                _sweep(self._folder, unused)


def retire_all(root: str) -> None:
    """Close every generation of one cache, and delete those that nothing uses."""
    for name in filter(_NAME.fullmatch, files.names(root)):
        _retire(f"{root}/{name}")
    lease = Lease(root)  # taking one clears the retired ones away
    lease.settle(())
    lease.release()


def clear_unused(folder: str) -> None:
    """Delete the caches in a folder that nobody has used lately, unless a project links to one."""
    for root in files.children(folder):
        with suppress(OSError):
            if time.time() - os.path.getmtime(root) > LIFETIME:
                retire_all(root)
                if sum(1 for name in files.names(root) if _NAME.fullmatch(name)) == 1:
                    shutil.rmtree(root)


def _token() -> str:
    return os.urandom(4).hex()


def _touch(path: str) -> None:
    os.close(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600))


def _retire(folder: str) -> None:
    _touch(f"{folder}/retired")


def _is_retired(folder: str) -> bool:
    return os.path.exists(f"{folder}/retired")


def _pin(folder: str) -> None:
    _touch(f"{folder}/pins")


def _is_pinned(folder: str) -> bool:
    return os.path.exists(f"{folder}/pins")


def _mentions(path: str, name: bytes) -> bool:
    """Whatever points into a generation has to name it: a link, a map or a list of paths."""
    if name in os.fsencode(path):
        return True
    with suppress(OSError, ValueError):
        if os.path.islink(path):
            return name in os.fsencode(os.readlink(path))
        if os.path.isfile(path):
            with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
                return data.find(name) >= 0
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


def _sweep(folder: str, unused: list[str]) -> None:
    """Retire a generation that is old or spoiled, and add it to `unused` once no run has it."""
    if os.path.exists(f"{folder}/shared"):
        return
    if _is_expired(folder):
        _retire(folder)
    in_use = False
    markers = [name for name in os.listdir(folder) if name.startswith(("run-", "use-"))]
    for name in markers:
        if _is_held(f"{folder}/{name}"):
            in_use = True
            continue
        if name.startswith("run-"):
            _retire(folder)
            if files.names(f"{folder}/data"):  # nobody has looked at what it linked
                _pin(folder)
        os.remove(f"{folder}/{name}")
    if _is_retired(folder) and not in_use:
        unused.append(folder)
