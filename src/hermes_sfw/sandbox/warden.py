"""The parent of a contained command on Linux. It stays just outside the ring.

It ends whatever the command leaves running, and makes its connections where a filter asks for that.
"""

from __future__ import annotations

import errno
import fcntl
import os
import signal
import socket
import struct
from _thread import start_new_thread
from contextlib import suppress
from typing import NoReturn

from .kernel import call

_SET_SUBREAPER = 36
_RECEIVE, _SEND, _ADD_DESCRIPTOR, _IN_ITS_PLACE = 0xC0502100, 0xC0182101, 0x40182103, 1
_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


def fork(plugin: socket.socket, relay_port: int) -> socket.socket:
    """Return in a child, with a socket on which it can hand over a filter's listener."""
    call("prctl", _SET_SUBREAPER, 1, 0, 0, 0)
    ours, theirs = socket.socketpair()
    if child := os.fork():
        plugin.close()
        theirs.close()
        _watch(child, ours, relay_port)
    ours.close()
    return theirs


def _watch(child: int, line: socket.socket, relay_port: int) -> NoReturn:
    for number in _STOPS:  # whoever stops an install signals each of its processes
        signal.signal(number, signal.SIG_IGN)
    for listener in socket.recv_fds(line, 1, 1)[1]:
        start_new_thread(_connect_for, (listener, relay_port))
    while (ended := os.wait())[0] != child:
        pass
    with suppress(ChildProcessError):
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                for pid in _children():
                    os.kill(pid, signal.SIGKILL)
    code = os.waitstatus_to_exitcode(ended[1])
    if code < 0:
        with suppress(OSError):  # SIGKILL has no other action
            signal.signal(-code, signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code % 256)


def _children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            if int(file.read().rpartition(b")")[2].split()[1]) == os.getpid():
                found.append(int(name))
    return found


def _connect_for(listener: int, relay_port: int) -> None:
    """Landlock knows ports only, so the command never connects itself.

    It is given a socket of ours. Changing the address after our look therefore gains it nothing.
    """
    relay = struct.pack("=H", socket.AF_INET) + relay_port.to_bytes(2) + bytes([127, 0, 0, 1])
    while True:
        request = bytearray(80)
        with suppress(OSError):  # the caller has gone
            fcntl.ioctl(listener, _RECEIVE, request)
            number, pid, descriptor, address = struct.unpack_from("=QI20xi4xQ", request)
            error = errno.EACCES
            with suppress(OSError, OverflowError):
                if _read(pid, address, len(relay)) in (relay, b""):
                    _hand_over(listener, number, pid, descriptor, relay_port)
                    error = 0
            fcntl.ioctl(listener, _SEND, struct.pack("=QqiI", number, 0, -error, 0))


def _read(pid: int, address: int, size: int) -> bytes:
    with suppress(PermissionError), open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), size, address)
    return b""


def _hand_over(listener: int, number: int, pid: int, descriptor: int, relay_port: int) -> None:
    with open(f"/proc/{pid}/fdinfo/{descriptor}", "rb") as file:
        flags = int(file.read().split(b"flags:")[1].split()[0], 8)
    with socket.socket() as connection:
        connection.connect(("127.0.0.1", relay_port))
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setblocking(not flags & os.O_NONBLOCK)
        what = (number, _IN_ITS_PLACE, connection.fileno(), descriptor, flags & os.O_CLOEXEC)
        fcntl.ioctl(listener, _ADD_DESCRIPTOR, struct.pack("=QIIII", *what))
