"""Filters on a process's sockets, for where no namespace gives it a network of its own."""

from __future__ import annotations

import ctypes
import errno
import os
import socket
import struct
from collections.abc import Sequence
from typing import NamedTuple

from .kernel import call


class _Calls(NamedTuple):
    """A machine's name in seccomp, and the numbers of its system calls."""

    machine: int
    seccomp: int
    socket: int
    socketpair: int
    connect: int
    listen: int
    sendto: int
    sendmsg: int
    sendmmsg: int


_MACHINES = {
    "x86_64": _Calls(0xC000003E, 317, 41, 53, 42, 50, 44, 46, 307),
    "aarch64": _Calls(0xC00000B7, 277, 198, 199, 203, 201, 206, 211, 269),
}
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_SET, _MASK, _ANSWER = 0x20, 0x15, 0x35, 0x45, 0x54, 0x06
_ALLOW, _REFUSE, _ASK = 0x7FFF0000, 0x00050000 | errno.EACCES, 0x7FC00000
_SET_FILTER, _WITH_LISTENER = 1, 8
_FAST_OPEN = 0x20000000  # a flag that makes a send connect

# A label, or an instruction with its value and the labels to go to if it is true and if it is not.
_Step = str | tuple[int, int] | tuple[int, int, str, str]


def can_be_filtered() -> bool:
    """Whether the filters know this machine."""
    return os.uname().machine in _MACHINES


def refuse_unix() -> None:
    """Refuse every new socket that could reach another program by a path."""
    _install([(_LOAD, 16), (_IF_EQUAL, socket.AF_UNIX, "refuse", "allow")], [], 0)


def allow_only_the_relay(to_warden: socket.socket) -> bool:
    """Refuse every new socket but TCP and netlink. True if the warden makes all connections."""
    calls = _MACHINES[os.uname().machine]
    new_socket: list[_Step] = [
        (_LOAD, 16),  # the family
        (_IF_EQUAL, 16, "allow", ""),  # netlink
        (_MASK, 0xFFFFFFF7),  # IPv4 is 2, and IPv6 is 10
        (_IF_EQUAL, 2, "", "refuse"),
        (_LOAD, 24),  # the type
        (_MASK, 0xF),
        (_IF_EQUAL, socket.SOCK_STREAM, "", "refuse"),
        (_LOAD, 32),  # the protocol
        (_IF_EQUAL, 0, "allow", ""),
        (_IF_EQUAL, socket.IPPROTO_TCP, "allow", "refuse"),
    ]
    others: list[_Step] = [
        (_IF_EQUAL, calls.listen, "refuse", ""),
        (_IF_EQUAL, calls.sendto, "fourth", ""),
        (_IF_EQUAL, calls.sendmmsg, "fourth", ""),
        (_IF_EQUAL, calls.sendmsg, "", "allow"),
        (_LOAD, 32),
        (_IF_SET, _FAST_OPEN, "refuse", "allow"),
        "fourth",
        (_LOAD, 40),
        (_IF_SET, _FAST_OPEN, "refuse", "allow"),
    ]
    try:
        asking = [(_IF_EQUAL, calls.connect, "ask", ""), *others]
        listener = _install(new_socket, asking, _WITH_LISTENER)
    except OSError:  # another program listens already, as on WSL2
        _install(new_socket, others, 0)
        return False
    socket.send_fds(to_warden, [b"!"], [listener])
    os.close(listener)
    return True


def _install(new_socket: Sequence[_Step], others: Sequence[_Step], flags: int) -> int:
    calls = _MACHINES[os.uname().machine]
    steps: list[_Step] = [
        (_LOAD, 4),
        (_IF_EQUAL, calls.machine, "", "refuse"),
        (_LOAD, 0),
        (_IF_AT_LEAST, 0x40000000, "refuse", ""),  # the x32 calls
        (_IF_EQUAL, 425, "refuse", ""),  # io_uring could make a socket
        (_IF_EQUAL, calls.socket, "socket", ""),
        (_IF_EQUAL, calls.socketpair, "pair", ""),
        *others,
        (_ANSWER, _ALLOW),
        "socket",
        *new_socket,
        "pair",  # one for datagrams can send to any path
        (_LOAD, 24),
        (_MASK, 0xF),
        (_IF_EQUAL, socket.SOCK_STREAM, "allow", ""),
        (_IF_EQUAL, socket.SOCK_SEQPACKET, "allow", "refuse"),
        *("allow", (_ANSWER, _ALLOW), "refuse", (_ANSWER, _REFUSE), "ask", (_ANSWER, _ASK)),
    ]
    code = _assembled(steps)
    program = ctypes.create_string_buffer(code)
    described = struct.pack("HP", len(code) // 8, ctypes.addressof(program))
    return call("syscall", calls.seccomp, _SET_FILTER, flags, described)


def _assembled(steps: Sequence[_Step]) -> bytes:
    labels: dict[str, int] = {}
    instructions: list[tuple[int, int] | tuple[int, int, str, str]] = []
    for step in steps:
        if isinstance(step, str):
            labels[step] = len(instructions)
        else:
            instructions.append(step)
    code = b""
    for at, step in enumerate(instructions, 1):
        jumps = [labels[str(label)] - at if label else 0 for label in step[2:]] or [0, 0]
        code += struct.pack("HBBI", step[0], *jumps, step[1])
    return code
