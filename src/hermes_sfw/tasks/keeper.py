"""A process of ours that serves a program's proxy address for as long as anything may use it."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Callable, Collection
from contextlib import suppress

from ..runtime import process

_PAUSE = 2  # seconds between looks for the last user


def start(work: Callable[[], None], descriptors: Collection[int]) -> None:
    """Do `work` in a copy of this process, which keeps only these descriptors.

    It is no child of the program, which might wait for it, and gets none of its signals.
    """
    if child := os.fork():
        os.waitpid(child, 0)
        return
    try:
        os.setsid()
        if not os.fork():
            nowhere = os.open(os.devnull, os.O_RDWR)
            for descriptor in map(int, os.listdir("/dev/fd")):  # a reader may wait for their end
                if descriptor not in (nowhere, *descriptors):
                    os.dup2(nowhere, descriptor)
            os.chdir("/")
            work()
    finally:
        os._exit(0)


def is_used(address: str) -> bool:
    """Whether a process has this address of ours in a variable, as a server left running does."""
    if sys.platform == "darwin":
        table = process.ask(["/bin/ps", "-AEww"], "/", {}, process.Supervision(10))
        return f"{address} " in table.stdout
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{name}/environ", "rb") as file:
            if f"{address}\0".encode() in file.read():
                return True
    return False


def wait_until_unused(address: str) -> None:
    """Return when `is_used` no longer holds."""
    while is_used(address):
        time.sleep(_PAUSE)
