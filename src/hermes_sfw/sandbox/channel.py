"""Sockets between the sandbox and the plugin, at paths that may be too long for a socket."""

from __future__ import annotations

import os
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


@contextmanager
def _short(path: str) -> Iterator[str]:
    folder = os.open(os.path.dirname(path), os.O_RDONLY)
    try:
        yield (
            f"/proc/self/fd/{folder}/{os.path.basename(path)}" if sys.platform == "linux" else path
        )
    finally:
        os.close(folder)


def connect(path: str) -> socket.socket:
    """A connection to the socket at `path`."""
    connection = socket.socket(socket.AF_UNIX)
    with _short(path) as address:
        connection.connect(address)
    return connection


@contextmanager
def serving(path: str, answer: Callable[[socket.socket], None]) -> Iterator[None]:
    """Answer each connection to `path` on a thread of its own, for as long as the block lasts."""
    listener, has_ended = socket.socket(socket.AF_UNIX), threading.Event()
    with _short(path) as address:
        listener.bind(address)
    listener.listen()

    def serve(connection: socket.socket) -> None:
        with connection, suppress(OSError, ValueError):
            answer(connection)

    def accept() -> None:
        with listener, suppress(OSError):
            while (connection := listener.accept()[0]) and not has_ended.is_set():
                threading.Thread(target=serve, args=(connection,), daemon=True).start()
            connection.close()

    threading.Thread(target=accept, daemon=True).start()
    try:
        yield
    finally:
        has_ended.set()
        with suppress(OSError):  # closing a listener does not wake the thread that waits on it
            if sys.platform == "linux":
                listener.shutdown(socket.SHUT_RDWR)
            else:
                connect(path).close()
