"""The runs that have started and have no record yet, so that a killed one still gets one.

Each keeps a locked file in the `running` folder. A file that nobody has locked is a killed run's.
"""

from __future__ import annotations

import fcntl
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from ..managers import files
from ..profile import Profile
from ..result import Refusal

_STARTED, _ENDED = "last-start", "last-run"  # empty files; only their times count


@contextmanager
def noted(profile: Profile, facts: Mapping[str, Any]) -> Iterator[None]:
    """Keep `facts` on disk until the block has ended in good order, or with a refusal."""
    path = profile.state("running", os.urandom(8).hex())
    lock = -1
    with suppress(OSError):  # the log cannot be written either, and the result will say so
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        lock = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
        fcntl.flock(lock, fcntl.LOCK_EX)
        os.write(lock, json.dumps(facts).encode())
    try:
        yield
        _remove(path)
    except Refusal:
        _remove(path)
        raise
    finally:
        if lock >= 0:
            os.close(lock)


def killed(profile: Profile, forget: bool = True) -> Iterator[dict[str, Any]]:
    """The facts of each killed run. With `forget`, it goes once the caller asks for the next."""
    for path in files.children(profile.state("running")):
        with suppress(OSError), open(path, "rb") as file:  # it is locked, gone, or not a run's
            if not os.fstat(file.fileno()).st_size:  # its run is just about to lock it
                continue
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if facts := files.json_table(files.text(path)):  # none, if it is gone by now
                yield facts
            if forget:
                _remove(path)


@contextmanager
def at_work(profile: Profile) -> Iterator[None]:
    """Leave the times between which the plugin last may have changed what is installed."""
    _stamp(profile, _STARTED)
    try:
        yield
    finally:
        _stamp(profile, _ENDED)


def _stamp(profile: Profile, name: str) -> None:
    with suppress(OSError):
        os.makedirs(profile.state(), mode=0o700, exist_ok=True)
        os.close(os.open(profile.state(name), os.O_WRONLY | os.O_CREAT, 0o600))
        os.utime(profile.state(name))


def _stamped(profile: Profile, name: str) -> int:
    try:
        return os.stat(profile.state(name)).st_mtime_ns
    except OSError:
        return 0


def has_worked_since(profile: Profile, moment: int) -> bool:
    """Whether a run of ours has started or ended since `moment`, in nanoseconds."""
    return max(_stamped(profile, _STARTED), _stamped(profile, _ENDED)) >= moment


def directories(profile: Profile) -> list[str]:
    """Where the runs are that are still going."""
    going = filter(_is_locked, files.children(profile.state("running")))
    noted = (files.json_table(files.text(path)) for path in going)
    return [str(facts["place"]) for facts in noted if "place" in facts]


def _is_locked(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def _remove(path: str) -> None:
    with suppress(OSError):
        os.remove(path)
