"""Lets the runs of this plugin start work on a folder one after the other."""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256

from ..result import Refusal
from .process import Supervision

# Seconds. The wait must end, since the other run may be reading this one's output from a pipe.
PATIENCE = 10
_PAUSE = 0.05


@contextmanager
def taken(folders: Iterable[str], notebook: str, how: Supervision) -> Iterator[None]:
    """Wait for a while for other runs to leave `folders`, and then hold those that are free."""
    with ExitStack() as cleanup:
        for folder in sorted(set(map(os.path.realpath, folders))):
            name = sha256(os.fsencode(folder)).hexdigest()[:32]
            with suppress(OSError):  # a state folder that cannot be written stops no install
                os.makedirs(notebook, mode=0o700, exist_ok=True)
                _wait_for(cleanup.enter_context(open(f"{notebook}/{name}", "ab")).fileno(), how)
        yield


def _wait_for(lock: int, how: Supervision) -> None:
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        if reason := how.reason_to_stop():
            raise Refusal(
                f"{reason} while it waited for another install in this project. Nothing was"
                " installed."
            )
        time.sleep(_PAUSE)
