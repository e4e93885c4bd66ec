"""Lets the runs of this plugin start work on a folder one after the other."""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256

from ..result import Refusal
from .process import Supervision

# Seconds. The wait must end, since the other run may be reading this one's output from a pipe.
PATIENCE = 10
_PAUSE = 0.05


@contextmanager
def taken(folders: Iterable[str], notebook: str, how: Supervision) -> Iterator[Callable[[], bool]]:
    """Wait for a while for other runs to leave `folders`, and then hold those that are free.

    Gives a test of whether no other run has worked in them since. One that has to go on without
    its turn adds a byte to the lock's file.
    """
    sizes: dict[int, int] = {}
    with ExitStack() as cleanup:
        for folder in sorted(set(map(os.path.realpath, folders))):
            name = sha256(os.fsencode(folder)).hexdigest()[:32]
            with suppress(OSError):  # a state folder that cannot be written stops no install
                os.makedirs(notebook, mode=0o700, exist_ok=True)
                lock = cleanup.enter_context(open(f"{notebook}/{name}", "ab")).fileno()
                is_ours = _wait_for(lock, how)
                sizes[lock] = os.fstat(lock).st_size
                if not is_ours:
                    os.write(lock, b".")
                    cleanup.callback(_note_the_end, lock)
        yield lambda: all(os.fstat(lock).st_size == size for lock, size in sizes.items())


def _note_the_end(lock: int) -> None:
    """For a run that has got its turn while this one was still at work."""
    with suppress(OSError):
        os.write(lock, b".")


def _wait_for(lock: int, how: Supervision) -> bool:
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        if reason := how.reason_to_stop():
            raise Refusal(
                f"{reason} while it waited for another install in this project. Nothing was"
                " installed."
            )
        time.sleep(_PAUSE)
    return False
