"""A private view of the files and of the network for this process, where the system allows it."""

from __future__ import annotations

import fcntl
import os
import socket
import struct
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from .kernel import call
from .rules import Level, PathRules, is_within, parents

_MOUNTS, _USERS, _NETWORK = 0x20000, 0x10000000, 0x40000000
_BIND, _RECURSIVE, _UNBINDABLE, _SLAVE = 0x1000, 0x4000, 0x20000, 0x80000
_MOUNT_SETATTR, _HERE, _AT_RECURSIVE = 442, -100, 0x8000
_OPEN_TREE, _CLONE, _MOVE_MOUNT, _FROM_DESCRIPTOR = 428, 1, 429, 4
_SET_INTERFACE_FLAGS = 0x8914


def are_allowed(with_network: bool) -> bool:
    """A child tries it, since some systems let a process in and then refuse it everything."""
    child = os.fork()
    if not child:
        try:
            enter(with_network)
            _mount(b"tmpfs", "/dev", b"tmpfs", 0)
            _make_read_only("/dev")
            os._exit(0)
        finally:
            os._exit(1)
    return os.waitpid(child, 0)[1] == 0


def enter(with_network: bool) -> None:
    """Root gets no user namespace, in which it would lose its rights over other users' files."""
    user, group = os.geteuid(), os.getegid()
    call("unshare", _MOUNTS | (_USERS if user else 0) | (_NETWORK if with_network else 0))
    maps = {"setgroups": "deny", "uid_map": f"{user} {user} 1", "gid_map": f"{group} {group} 1"}
    for name, text in maps.items() if user else ():
        with open(f"/proc/self/{name}", "w") as file:
            file.write(text)
    _mount(None, "/", None, _RECURSIVE | _SLAVE)
    if with_network:
        with socket.socket() as handle:
            fcntl.ioctl(handle, _SET_INTERFACE_FLAGS, struct.pack("16sh22x", b"lo", 1))


def fix_in_place(paths: Sequence[str], folder: str, empty: str) -> None:
    """Keep these links and folders from being moved or removed, which holds for a mount point.

    Each becomes one in a second view of its folder, so that its own path leads to no other mount.
    The views are made in `folder`, and then hidden.
    """
    if not paths:
        return
    os.mkdir(folder)
    _mount(b"tmpfs", folder, b"tmpfs", 0)
    _mount(None, folder, None, _UNBINDABLE)  # or a view around it would copy all earlier ones
    for number, path in enumerate(paths):
        view = f"{folder}/{number}"
        _bind(os.path.dirname(path), view, read_only=False)
        there = f"{view}/{os.path.basename(path)}"
        if os.path.islink(path):
            copy = call("syscall", _OPEN_TREE, _HERE, os.fsencode(empty), _CLONE | os.O_CLOEXEC)
            call("syscall", _MOVE_MOUNT, copy, b"", _HERE, os.fsencode(there), _FROM_DESCRIPTOR)
        else:
            _mount(b"tmpfs", there, b"tmpfs", 0)
    _mount(b"tmpfs", folder, b"tmpfs", 0)


class Mounted(NamedTuple):
    """What Landlock has to do after the mounts."""

    rules: PathRules
    covered: list[str]  # the paths that now show something of ours, which may be read


def mount(
    rules: PathRules, growing: Sequence[str], decoys: Mapping[str, str], empty: str
) -> Mounted:
    """Enforce what mounts can. A mount ends when its file is replaced, so Landlock's rule stays.

    In the `growing` folders, mounts are the only protection. Elsewhere none is put around a path
    that has more rights, since a manager can make no hard link from one mount to another.
    `decoys` has the file to show in place of each key, and `empty` is a file to hide others with.
    """
    _bind(empty, empty, read_only=True)  # so is every mount of it then, from the first moment
    there = {path: level for path, level in rules.items() if os.path.exists(path)}
    decoys = {key: decoy for key, decoy in decoys.items() if os.path.exists(key)}  # or it is made
    partly_open = rules.around_more_rights()
    to_show = _visible_inside(there, partly_open)
    originals = {path: _pinned(path) for path in (*to_show, *decoys.values(), empty)}
    mounted, left, covers = PathRules(), PathRules(), []
    for path, level in sorted(rules.items()):
        is_growing = any(is_within(path, folder) and path != folder for folder in growing)
        around = mounted.level(path)
        if path in there and level > around:
            _bind(originals[path], path, read_only=level is Level.READ)
            mounted[path] = level
        elif path in there and level < around and path not in ("/proc", "/sys"):
            if is_growing or path not in partly_open:
                with suppress(FileNotFoundError):  # other programs' temporary files come and go
                    covers += _restrict(path, level, originals[empty])
                    mounted[path] = level
        if not is_growing:
            left[path] = level
    for key, decoy in decoys.items():
        _bind(originals[decoy], key, read_only=True)
    for folder in covers:
        with suppress(FileNotFoundError):
            _make_read_only(folder, recursive=False)
    hidden = [path for path, level in mounted.items() if level is Level.NONE]
    return Mounted(left, [*hidden, *decoys])


def _visible_inside(levels: Mapping[str, Level], folders: set[str]) -> list[str]:
    """The paths that a mount on one of `folders` may cover, although they are to stay visible.

    Only these are pinned, since each takes a descriptor.
    """
    visible = (path for path, level in levels.items() if level > Level.NONE)
    return [path for path in visible if not folders.isdisjoint(parents(path))]


def _pinned(path: str) -> str:
    """A name that still leads to this file when a mount has covered it."""
    return f"/proc/self/fd/{os.open(path, os.O_PATH)}"


def _restrict(path: str, level: Level, empty: str) -> list[str]:
    """Returns the empty folder that now covers the path, if there is one."""
    if level is Level.READ:
        _mount(os.fsencode(path), path, None, _BIND | _RECURSIVE)
        _make_read_only(path)
    elif os.path.isdir(path):
        _mount(b"tmpfs", path, b"tmpfs", 0)
        return [path]
    else:
        _mount(os.fsencode(empty), path, None, _BIND)
    return []


def _bind(source: str, path: str, read_only: bool) -> None:
    if not os.path.exists(path):  # it is inside an empty folder of ours
        os.makedirs(path if os.path.isdir(source) else os.path.dirname(path), exist_ok=True)
        if not os.path.isdir(source):
            os.close(os.open(path, os.O_CREAT))
    _mount(os.fsencode(source), path, None, _BIND | _RECURSIVE)
    if read_only:
        _make_read_only(path)


def _mount(source: bytes | None, path: str, kind: bytes | None, flags: int) -> None:
    call("mount", source, os.fsencode(path), kind, flags, b"mode=755" if kind else None)


def _make_read_only(path: str, recursive: bool = True) -> None:
    attributes, flags = struct.pack("4Q", 1, 0, 0, 0), _AT_RECURSIVE if recursive else 0
    call("syscall", _MOUNT_SETATTR, _HERE, os.fsencode(path), flags, attributes, len(attributes))
