"""Keeps a task's proxy address alive for the servers that the task has left running.

They have that address in their variables for good. What they send goes straight to its host,
except to a public registry, since sfw is gone.
"""

from __future__ import annotations

import os
import socket
import sys
import time
from collections.abc import Sequence
from contextlib import suppress

from . import process
from .relay import Relay, Target, Way
from .temporary import Folder

_PAUSE = 2  # seconds between looks for the last of them
_ENTRY = os.path.join(os.path.dirname(os.path.dirname(os.path.realpath(__file__))), "__main__.py")


def is_used(address: str) -> bool:
    """Whether another process has this address of ours in a variable."""
    mark = f"=http://{address}".encode()
    if sys.platform == "darwin":
        table = process.ask(["/bin/ps", "-AEww"], "/", {}, process.Supervision(10))
        return mark.decode() in table.stdout
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{name}/environ", "rb") as file:
            if mark + b"\0" in file.read():
                return True
    return False


def wait_until_unused(address: str) -> None:
    """Return when `is_used` no longer holds."""
    while is_used(address):
        time.sleep(_PAUSE)


def start(listener: socket.socket, folder: str, registries: Sequence[str]) -> None:
    """Have another process serve `listener`, and remove `folder` in the end."""
    argv = [os.path.realpath(sys.executable), "-I", "-S", _ENTRY, "linger", folder, *registries]
    own = {name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ}
    process.detach(argv, "/", own, stdin=listener.fileno())


def main(folder: str, *registries: str) -> int:
    """Be that process. The listener is its stdin."""

    def choose(target: Target) -> Way:
        is_registry = any(f".{target.host}".endswith(f".{each}") for each in registries)
        return Way.REFUSED if is_registry else Way.DIRECT

    with Folder(folder), Relay(("", 0), choose, socket.socket(fileno=0)) as relay:
        wait_until_unused(relay.address)
    return 0
