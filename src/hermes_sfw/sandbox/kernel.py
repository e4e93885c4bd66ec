"""Linux's own means to confine this process: Landlock, a filter on sockets, and capabilities."""

from __future__ import annotations

import ctypes
import errno
import os
import stat
import struct
from collections.abc import Iterable

from .rules import Level

_LIBC = ctypes.CDLL(None, use_errno=True)

# The Landlock version that brings each thing. On version 1, moves between folders fail.
FILES, TRUNCATION, TCP, SCOPES, UNIX_SOCKETS = 2, 3, 4, 6, 9

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _LIST = 1, 2, 4, 8
_CHANGE_FOLDER = 0b11_1111_1111_0000  # remove, make and move entries
_TRUNCATE, _USE_SOCKET = 1 << 14, 1 << 16
_OF_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _USE_SOCKET
_BIND_TCP, _CONNECT_TCP = 1, 2
_SIGNALS_AND_ABSTRACT_SOCKETS = 0b11

_NO_NEW_PRIVILEGES, _SET_SECCOMP = 38, 22
# What root needs to install among other users' files: to own, to override modes, to change user.
_KEPT_CAPABILITIES = sum(1 << number for number in (0, 1, 3, 4, 6, 7))
# Each machine's name in seccomp, and its number for the call `socket`.
_MACHINES = {"x86_64": (0xC000003E, 41), "aarch64": (0xC00000B7, 198)}


def call(name: str, *arguments: int | bytes | None) -> int:
    """Call the C library. Raises OSError."""
    values = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    result: int = getattr(_LIBC, name)(*values)
    if result < 0:
        raise OSError(ctypes.get_errno(), f"{name}: {os.strerror(ctypes.get_errno())}")
    return result


def landlock_version() -> int:
    """0 if the kernel has none."""
    try:
        return call("syscall", _CREATE_RULESET, None, 0, 1)
    except OSError:
        return 0


class Landlock:
    """A set of grants. Once it is enforced, nothing else can be done with files.

    With `only_port`, TCP goes to that port alone.
    """

    def __init__(self, version: int, only_port: int = 0) -> None:
        self._handled = _EXECUTE | _WRITE_FILE | _READ_FILE | _LIST | _CHANGE_FOLDER
        self._handled |= _TRUNCATE if version >= TRUNCATION else 0
        self._handled |= _USE_SOCKET if version >= UNIX_SOCKETS else 0
        network = _BIND_TCP | _CONNECT_TCP if only_port else 0
        scopes = _SIGNALS_AND_ABSTRACT_SOCKETS if version >= SCOPES else 0
        attributes = struct.pack("QQQ", self._handled, network, scopes)
        self._ruleset = call("syscall", _CREATE_RULESET, attributes, len(attributes), 0)
        if only_port:
            port = struct.pack("QQ", _CONNECT_TCP, only_port)
            call("syscall", _ADD_RULE, self._ruleset, 2, port, 0)

    def grant(self, grants: Iterable[tuple[str, Level]], with_sockets: bool) -> None:
        """Allow each path and all below it."""
        to_write = self._handled if with_sockets else self._handled & ~_USE_SOCKET
        for path, level in grants:
            self._add(path, to_write if level is Level.WRITE else _EXECUTE | _READ_FILE | _LIST)

    def grant_listing(self, folders: Iterable[str]) -> None:
        """Allow the names in these folders, and below them, to be read."""
        for folder in folders:
            self._add(folder, _LIST)

    def _add(self, path: str, rights: int) -> None:
        try:
            place = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:  # it is not there, or the user cannot reach it anyway
            return
        try:
            if not stat.S_ISDIR(os.fstat(place).st_mode):
                rights &= _OF_FILES
            if rights:
                call("syscall", _ADD_RULE, self._ruleset, 1, struct.pack("=Qi", rights, place), 0)
        except OSError as error:
            if error.errno != errno.EBADFD:  # such as a namespace's file, which takes no rule
                raise
        finally:
            os.close(place)

    def enforce(self) -> None:
        """Confine this process and all that it starts."""
        call("syscall", _RESTRICT_SELF, self._ruleset, 0)
        os.close(self._ruleset)


def drop_privileges() -> None:
    """With all its capabilities, root would read other processes in spite of Landlock."""
    call("prctl", _NO_NEW_PRIVILEGES, 1, 0, 0, 0)
    header, held = struct.pack("Ii", 0x20080522, 0), ctypes.create_string_buffer(24)
    _LIBC.capget(header, held)
    kept = struct.unpack_from("II", held)[1] & _KEPT_CAPABILITIES if os.geteuid() == 0 else 0
    call("capset", header, struct.pack("6I", kept, kept, 0, 0, 0, 0))


def can_filter_sockets() -> bool:
    """Whether `allow_only_tcp` knows this machine."""
    return os.uname().machine in _MACHINES


def allow_only_tcp(and_unix: bool) -> None:
    """Refuse every new socket but TCP and netlink, and io_uring, which could make one."""
    machine, socket_call = _MACHINES[os.uname().machine]
    load, if_equal, if_at_least, mask, answer = 0x20, 0x15, 0x35, 0x54, 0x06
    # Each step is an instruction, a value, and where to go if it is true and if it is false.
    steps: list[tuple[int, int, str, str]] = [
        (load, 4, "", ""),
        (if_equal, machine, "", "refuse"),
        (load, 0, "", ""),
        (if_at_least, 0x40000000, "refuse", ""),  # the x32 calls
        (if_equal, 425, "refuse", ""),  # io_uring_setup
        (if_equal, socket_call, "", "allow"),
        (load, 16, "", ""),  # the family
        (if_equal, 1, "allow" if and_unix else "refuse", ""),
        (if_equal, 16, "allow", ""),  # netlink
        (mask, 0xFFFFFFF7, "", ""),  # IPv4 is 2, and IPv6 is 10
        (if_equal, 2, "", "refuse"),
        (load, 24, "", ""),  # the type
        (mask, 0xF, "", ""),
        (if_equal, 1, "", "refuse"),
        (load, 32, "", ""),  # the protocol
        (if_equal, 0, "allow", ""),
        (if_equal, 6, "allow", "refuse"),
        (answer, 0x7FFF0000, "", ""),
        (answer, 0x00050000 | errno.EACCES, "", ""),
    ]
    code = b""
    for index, (instruction, value, if_true, if_false) in enumerate(steps):
        skip = {"": 0, "allow": len(steps) - index - 3, "refuse": len(steps) - index - 2}
        code += struct.pack("HBBI", instruction, skip[if_true], skip[if_false], value)
    program = ctypes.create_string_buffer(code)
    call("prctl", _SET_SECCOMP, 2, struct.pack("HP", len(steps), ctypes.addressof(program)), 0, 0)
