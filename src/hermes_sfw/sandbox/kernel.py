"""Linux's own means to confine this process: Landlock and capabilities."""

from __future__ import annotations

import ctypes
import errno
import os
import stat
import struct
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager

from .rules import Level

_LIBC = ctypes.CDLL(None, use_errno=True)

# The Landlock version that brings each thing. On version 1, moves between folders fail.
FILES, TRUNCATION, TCP, SCOPES, UNIX_SOCKETS = 2, 3, 4, 6, 9

_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _LIST = 1, 2, 4, 8
_CHANGE_FOLDER = 0b11_1111_1111_0000  # remove, make and move entries
_TRUNCATE, _USE_SOCKET = 1 << 14, 1 << 16
_OF_FILES = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _USE_SOCKET
_TO_READ = _EXECUTE | _READ_FILE | _LIST
_BIND_TCP, _CONNECT_TCP = 1, 2
_SIGNALS_AND_ABSTRACT_SOCKETS = 0b11

_NO_NEW_PRIVILEGES = 38
# What root needs to install among other users' files: to own, to override modes, to change user.
_KEPT_CAPABILITIES = sum(1 << number for number in (0, 1, 3, 4, 6, 7))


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


@contextmanager
def opened(path: str) -> Iterator[int]:
    """A descriptor for a rule's real path. Raises FileNotFoundError if a link is in it by now.

    A script that is at work in another ring may have put that link there.
    """
    place = os.open(path, os.O_PATH | os.O_NOFOLLOW)
    try:
        is_elsewhere = os.readlink(f"/proc/self/fd/{place}").lower() != path.lower()
        if is_elsewhere or stat.S_ISLNK(os.fstat(place).st_mode):
            raise FileNotFoundError(path)
        yield place
    finally:
        os.close(place)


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

    def grant(self, grants: Iterable[tuple[str, Level]]) -> None:
        """Allow each path and all below it."""
        for path, level in grants:
            self._add(path, self._handled if level is Level.WRITE else _TO_READ)

    def grant_listing(self, folders: Iterable[str]) -> None:
        """Allow the names in these folders, and in all below them, to be read."""
        for folder in folders:
            self._add(folder, _LIST)

    def _add(self, path: str, rights: int) -> None:
        with ExitStack() as cleanup:
            try:
                place = cleanup.enter_context(opened(path))
            except OSError:  # it is not there, or the user cannot reach it anyway
                return
            if not stat.S_ISDIR(os.fstat(place).st_mode):
                rights &= _OF_FILES
            try:
                if rights:
                    rule = struct.pack("=Qi", rights, place)
                    call("syscall", _ADD_RULE, self._ruleset, 1, rule, 0)
            except OSError as error:
                if error.errno != errno.EBADFD:  # such as a namespace's file, which takes no rule
                    raise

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
