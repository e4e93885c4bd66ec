"""Tells whether a connection on loopback comes from a package manager. It needs Linux's /proc."""

from __future__ import annotations

import os
import socket
from contextlib import suppress

from ..managers import files, recognise
from ..managers.model import Ecosystem, Kind


def manager_behind(client: socket.socket) -> Ecosystem | None:
    """The manager at the other end, if it was told to download."""
    inodes: set[str] | None = None
    for pid in filter(str.isdigit, files.names("/proc")):
        with suppress(OSError), open(f"/proc/{pid}/cmdline", "rb") as file:
            # npm writes its whole command into the first word.
            op = recognise(os.fsdecode(file.read(4096)).replace("\0", " ").split())
            if op and op.kind in (Kind.INSTALL, Kind.RUNNER, Kind.IMPLICIT):
                inodes = _sockets_at(client.getpeername()[1]) if inodes is None else inodes
                if not (op.ecosystem.fetches_imports and op.runs_a_program) and _holds(pid, inodes):
                    return op.ecosystem
    return None


def _sockets_at(port: int) -> set[str]:
    found = set()
    for table in ("tcp", "tcp6"):
        with suppress(OSError), open(f"/proc/net/{table}") as file:
            rows = map(str.split, file)
            found |= {f"socket:[{row[9]}]" for row in rows if row[1].endswith(f":{port:04X}")}
    return found


def _holds(pid: str, inodes: set[str]) -> bool:
    for path in files.children(f"/proc/{pid}/fd"):
        with suppress(OSError):
            if os.readlink(path) in inodes:
                return True
    return False
