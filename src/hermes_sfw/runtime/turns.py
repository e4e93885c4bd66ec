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

    Gives a test of whether no other run has worked in them since. A run that has to go on without
    its turn shares a lock on the folder's list of guests, and adds a byte to it when it leaves.
    """
    guests: dict[int, int] = {}  # each list, with its size at the start
    has_every_turn = True
    with ExitStack() as cleanup:
        for folder in sorted(set(map(os.path.realpath, folders))):
            path = f"{notebook}/{sha256(os.fsencode(folder)).hexdigest()[:32]}"
            with suppress(OSError):  # a state folder that cannot be written stops no install
                os.makedirs(notebook, mode=0o700, exist_ok=True)
                turn = cleanup.enter_context(open(path, "ab")).fileno()
                listed = cleanup.enter_context(open(f"{path}.guests", "ab")).fileno()
                if _wait_for(turn, how):
                    guests[listed] = os.fstat(listed).st_size
                else:
                    has_every_turn = False
                    fcntl.flock(listed, fcntl.LOCK_SH)
                    cleanup.callback(_sign_out, listed)
        yield lambda: has_every_turn and not any(_has_had_a_guest(*g) for g in guests.items())


def _sign_out(listed: int) -> None:
    with suppress(OSError):
        os.write(listed, b".")


def _has_had_a_guest(listed: int, size: int) -> bool:
    try:
        fcntl.flock(listed, fcntl.LOCK_EX | fcntl.LOCK_NB)
        fcntl.flock(listed, fcntl.LOCK_UN)
    except BlockingIOError:  # one is still at work
        return True
    return os.fstat(listed).st_size != size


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
