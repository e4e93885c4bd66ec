"""The one connection from a sandbox's first process to the plugin, on Linux."""

from __future__ import annotations

import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_NAME = "channel"


def _at(folder: str, action: Callable[[str], None]) -> None:
    """The folder's own path may be too long for a socket."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        action(f"/proc/self/fd/{descriptor}/{_NAME}")
    finally:
        os.close(descriptor)


def connect(folder: str) -> socket.socket:
    """The first process's end."""
    connection = socket.socket(socket.AF_UNIX)
    _at(folder, connection.connect)
    return connection


@contextmanager
def awaited(folder: str, answer: Callable[[socket.socket], None]) -> Iterator[None]:
    """Answer the first connection that comes while the block lasts. No script can make another."""
    listener = socket.socket(socket.AF_UNIX)
    _at(folder, listener.bind)
    listener.listen()

    def accept() -> None:
        with listener, suppress(OSError, ValueError), listener.accept()[0] as connection:
            os.remove(f"{folder}/{_NAME}")
            answer(connection)

    threading.Thread(target=accept, daemon=True).start()
    try:
        yield
    finally:
        with suppress(OSError):  # closing a listener does not wake the thread that waits on it
            listener.shutdown(socket.SHUT_RDWR)
