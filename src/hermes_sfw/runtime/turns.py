"""Lets the runs of this plugin work on a folder one after the other."""

from __future__ import annotations

import fcntl
import os
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from hashlib import sha256

from ..result import Refusal
from .process import Supervision

_PAUSE = 0.05  # seconds between tries


@contextmanager
def taken(folders: Iterable[str], notebook: str, how: Supervision) -> Iterator[None]:
    """Wait until no other run holds `folders`. Raises Refusal if `how` ends the wait."""
    with ExitStack() as cleanup:
        for folder in sorted(set(map(os.path.realpath, folders))):
            name = sha256(os.fsencode(folder)).hexdigest()[:32]
            with suppress(OSError):  # then it goes ahead, which seldom does harm
                os.makedirs(notebook, mode=0o700, exist_ok=True)
                lock = cleanup.enter_context(open(f"{notebook}/{name}", "ab"))
                while not _try_to_lock(lock.fileno()):
                    if reason := how.reason_to_stop():
                        raise Refusal(
                            f"{reason} while it waited for another install in {folder}. Nothing"
                            " was installed. Run it again when that one has ended."
                        )
                    time.sleep(_PAUSE)
        yield


def _try_to_lock(file: int) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
