"""Made-up keys for an install to find, and a watch on who opens them.

The watch is a lease on each file. The kernel holds an opener up until we give the lease back,
which leaves time to see whose script it is.
"""

from __future__ import annotations

import base64
import fcntl
import os
import re
import signal
import threading
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import Self

from ..managers import files
from ..managers.model import Package

_TICK = 0.02  # seconds between looks at the leases
_PATIENCE = 25  # looks for the process that has opened a decoy
_SET_SIGNAL, _SET_LEASE, _GET_LEASE = 10, 1024, 1025
_NAMING_VARIABLES = (
    ("npm_package_name", "npm_package_version"),
    ("CARGO_PKG_NAME", "CARGO_PKG_VERSION"),
)


class Decoys:
    """A decoy in `folder` for each of the `keys`. `mark` is a variable that only this install has.

    Use it in a `with` block. Afterwards, `opened` has the package, if known, for each opened key.
    """

    def __init__(self, keys: Sequence[str], folder: str, mark: str) -> None:
        self.files = {key: f"{folder}/decoy-{number}" for number, key in enumerate(keys)}
        self.opened: dict[str, Package | None] = {}
        self.wanted_by_manager: list[str] = []  # the keys that it opened while no script ran
        self.are_watched = True
        self._mark, self._leases = mark, dict[str, int]()
        self._has_ended = threading.Event()
        self._thread = threading.Thread(target=self._watch, daemon=True)

    def __enter__(self) -> Self:
        for key, path in self.files.items():
            with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
                file.write(_made_up(key))
            lease = os.open(path, os.O_RDONLY)
            try:
                fcntl.fcntl(lease, _SET_SIGNAL, signal.SIGURG)  # which nobody minds
                fcntl.fcntl(lease, _SET_LEASE, fcntl.F_WRLCK)
                self._leases[key] = lease
            except OSError:
                os.close(lease)
                self.are_watched = False
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._has_ended.set()
        self._thread.join()
        self._look()
        for lease in self._leases.values():
            os.close(lease)

    def _watch(self) -> None:
        while self._leases and not self._has_ended.wait(_TICK):
            self._look()

    def _look(self) -> None:
        for key, lease in list(self._leases.items()):
            if fcntl.fcntl(lease, _GET_LEASE) != fcntl.F_WRLCK:
                self._blame(key)
                os.close(self._leases.pop(key))

    def _blame(self, key: str) -> None:
        """It is the package whose script waits for a lease, or else the only one that runs."""
        processes = dict(self._processes())
        waiting = [processes[each] for each in _waiting(processes)]
        suspects = set(filter(None, waiting)) or set(filter(None, processes.values()))
        if waiting and not suspects:  # a helper that gets the manager's login, say
            self.wanted_by_manager.append(key)
        else:
            self.opened[key] = suspects.pop() if len(suspects) == 1 else None

    def _processes(self) -> Iterator[tuple[str, Package | None]]:
        """Each process of the install, and the package whose script it is."""
        for process in (f"/proc/{name}" for name in files.names("/proc") if name.isdigit()):
            with suppress(OSError), open(f"{process}/environ", "rb") as file:
                pairs = os.fsdecode(file.read()).split("\0")
                if self._mark in pairs:
                    yield process, _package_of(process, pairs)


def _waiting(processes: Collection[str]) -> list[str]:
    """Those that wait for a lease. On a busy machine, the kernel takes a moment to show that."""
    for _ in range(_PATIENCE if processes else 0):
        if waiting := list(filter(_waits_for_a_lease, processes)):
            return waiting
        time.sleep(_TICK)
    return []


def _waits_for_a_lease(process: str) -> bool:
    return any("lease" in files.text(f"{each}/wchan") for each in files.children(f"{process}/task"))


def _package_of(process: str, pairs: Sequence[str]) -> Package | None:
    """Python's builds are named by no variable, but run in the unpacked source."""
    described = files.text(f"{process}/cwd/PKG-INFO")
    name, version = (re.search(rf"(?m)^{key}: (\S+)", described) for key in ("Name", "Version"))
    if name and version:
        return Package(name[1], version[1])
    env = dict(pair.partition("=")[::2] for pair in pairs)
    named = (Package(env[n], env.get(v, "")) for n, v in _NAMING_VARIABLES if n in env)
    builds = "_PYPROJECT_HOOKS_BUILD_BACKEND" in env or "/builds-v" in env.get("PATH", "")
    return next(named, Package("") if builds else None)


def _made_up(key: str) -> str:
    """Text that looks like the key at this path, and opens nothing."""
    noise = base64.b64encode(os.urandom(48)).decode()
    if "/.ssh/" in key:
        label = "OPENSSH PRIVATE KEY"
        return f"-----BEGIN {label}-----\n{noise}\n-----END {label}-----\n"
    if key.endswith(".json"):
        return f'{{"token": "{noise}"}}\n'
    if key.endswith("credentials"):
        return f"[default]\naws_secret_access_key = {noise[:40]}\n"
    return f"API_KEY={noise}\n"
