"""A private view of the files and of the network for this process, where the system allows it."""

from __future__ import annotations

import fcntl
import os
import socket
import stat
import struct
from collections.abc import Mapping
from contextlib import suppress
from typing import NamedTuple

from .kernel import call, opened
from .rules import Level, PathRules

_MOUNTS, _USERS, _NETWORK = 0x20000, 0x10000000, 0x40000000
_BIND, _MOVE, _RECURSIVE, _UNBINDABLE, _SLAVE = 0x1000, 0x2000, 0x4000, 0x20000, 0x80000
_MOUNT_SETATTR, _HERE, _AT_RECURSIVE = 442, -100, 0x8000
_SET_INTERFACE_FLAGS = 0x8914
PRIVATE = ("/tmp", "/var/tmp", "/dev/shm")


class View(NamedTuple):
    """What a root of its own shows."""

    rules: PathRules
    links: Mapping[str, str]
    decoys: Mapping[str, str]  # the file to show in place of each key
    empty: str  # a file to hide others with


def are_allowed(with_network: bool) -> bool:
    """A child tries it, since some systems let a process in and then refuse it everything."""
    child = os.fork()
    if not child:
        try:
            enter(with_network)
            _new_folder("/dev")
            _make_read_only("/dev")
            os.chroot("/dev")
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


def make_root(folder: str, view: View) -> list[str]:
    """Build a root of only what the rules open, in an empty `folder`, and move into it.

    Returns the paths that now show something of ours, which may be read.
    """
    rules, links, decoys, empty = view
    _new_folder(folder)
    _mount(None, folder, None, _UNBINDABLE)  # or a folder around it would bring a copy of it
    _bind("/dev", f"{folder}/dev", read_only=False)
    shown, covers, covered = PathRules({"/dev": Level.WRITE}), [""], list(decoys)
    for path, level in _with_private_folders(rules):
        inside = folder + path
        if level is None:
            _new_folder(inside, mode=b"1777")
        elif not os.path.exists(path) or path == "/":
            continue
        elif level > shown.level(path) or (level and path.startswith("/dev/shm/")):
            _bind(path, inside, read_only=level is Level.READ)
        elif level is Level.NONE and not os.path.isdir(path):
            if shown.level(path):
                _bind(empty, inside, read_only=True)
                covered.append(path)
        elif level is Level.NONE and (shown.level(path) or os.path.dirname(path) in PRIVATE):
            _new_folder(inside)
            covers.append(path)
        elif level is Level.NONE:
            os.makedirs(inside, exist_ok=True)
        shown[path] = level or Level.NONE
    for key, decoy in decoys.items():
        _bind(decoy, folder + key, read_only=True)
    for link, target in links.items():
        if not shown.level(link):
            os.makedirs(os.path.dirname(folder + link), exist_ok=True)
            with suppress(FileExistsError):
                os.symlink(target, folder + link)
    os.makedirs(folder + (cwd := os.getcwd()), exist_ok=True)
    for path in covers:
        _make_read_only(folder + path, recursive=False)
    os.chdir(folder)
    _mount(b".", "/", None, _MOVE)
    os.chroot(".")
    os.chdir(cwd)
    return covered


def _with_private_folders(rules: PathRules) -> list[tuple[str, Level | None]]:
    """The rules from the outermost inwards. None is for a temporary folder of the ring's own.

    What lies in such a folder gets a closed one around it, so that nothing seems to be written.
    """
    levels: dict[str, Level | None] = {**rules, **dict.fromkeys(_disks(), Level.NONE)}
    for folder in private_folders(rules):
        levels[folder] = None
        for path in rules:
            if path.startswith(f"{folder}/"):
                levels.setdefault(f"{folder}/{path.split('/')[folder.count('/') + 1]}", Level.NONE)
    return sorted(levels.items(), key=lambda rule: rule[0])


def private_folders(rules: PathRules) -> list[str]:
    """The temporary folders that a root of its own has to itself, unless the user shares them."""
    there = (each for each in PRIVATE if os.path.realpath(each) == each)
    return [each for each in there if each == "/dev/shm" or not rules.level(each)]


def show_decoys(decoys: Mapping[str, str]) -> list[str]:
    """Put each decoy in its key's place, in the machine's own root. Returns those places."""
    for key, decoy in decoys.items():
        with suppress(FileNotFoundError):
            _mount(os.fsencode(decoy), key, None, _BIND)
            _make_read_only(key)
    return list(decoys)


def _disks() -> list[str]:
    with os.scandir("/dev") as entries:
        return [e.path for e in entries if stat.S_ISBLK(e.stat(follow_symlinks=False).st_mode)]


def _new_folder(path: str, mode: bytes = b"755") -> None:
    os.makedirs(path, exist_ok=True)
    call("mount", b"tmpfs", os.fsencode(path), b"tmpfs", 0, b"mode=" + mode)


def _bind(source: str, path: str, read_only: bool) -> None:
    if not os.path.exists(path):  # it is inside an empty folder of ours
        os.makedirs(path if os.path.isdir(source) else os.path.dirname(path), exist_ok=True)
        if not os.path.isdir(source):
            os.close(os.open(path, os.O_CREAT))
    with suppress(FileNotFoundError), opened(source) as place:  # other programs' files come and go
        _mount(b"/proc/self/fd/%d" % place, path, None, _BIND | _RECURSIVE)
        if read_only:
            _make_read_only(path)


def _mount(source: bytes | None, path: str, kind: bytes | None, flags: int) -> None:
    call("mount", source, os.fsencode(path), kind, flags, None)


def _make_read_only(path: str, recursive: bool = True) -> None:
    attributes, flags = struct.pack("4Q", 1, 0, 0, 0), _AT_RECURSIVE if recursive else 0
    call("syscall", _MOUNT_SETATTR, _HERE, os.fsencode(path), flags, attributes, len(attributes))
