"""Tells which manager call a connection on loopback comes from.

It needs Linux's /proc. Elsewhere, a call that no shim has seen gets no name age, and its connection
to another host is not refused.
"""

from __future__ import annotations

import os
import re
import socket
from collections.abc import Collection
from contextlib import suppress

from ..managers import files, recognise
from ..managers.model import Kind, Operation

_DOWNLOADS = (Kind.INSTALL, Kind.RUNNER, Kind.IMPLICIT)


def call_behind(client: socket.socket, kinds: Collection[Kind] = _DOWNLOADS) -> Operation | None:
    """What the manager at the other end was told to do, if it is of one of these kinds.

    git's connections count as those of an install that has started it.
    """
    for pid in filter(str.isdigit, files.names("/proc")):
        with suppress(OSError):
            op = _call_of(pid)
            if op and op.kind in kinds and _holds(pid, _sockets_at(pid, client.getpeername()[1])):
                return op
    return None


def _call_of(pid: str) -> Operation | None:
    with open(f"/proc/{pid}/cmdline", "rb") as file:
        words = os.fsdecode(file.read()).rstrip("\0").split("\0")
    if re.fullmatch(r"git(?:-[\w-]+)?", os.path.basename(words[0])):
        parent = files.text(f"/proc/{pid}/stat").rpartition(") ")[2].split()[1:2]
        op = _call_of("".join(parent) or "0")
        return op if op and not op.runs_a_program else None
    return recognise(words if words[1:] else words[0].split())  # npm makes them one word


def _sockets_at(pid: str, port: int) -> set[str]:
    """In that process's network, which may be a sandbox's."""
    found = set()
    for table in ("tcp", "tcp6"):
        with suppress(OSError), open(f"/proc/{pid}/net/{table}") as file:
            rows = map(str.split, file)
            found |= {f"socket:[{row[9]}]" for row in rows if row[1].endswith(f":{port:04X}")}
    return found


def _holds(pid: str, inodes: set[str]) -> bool:
    for path in files.children(f"/proc/{pid}/fd"):
        with suppress(OSError):
            if os.readlink(path) in inodes:
                return True
    return False
