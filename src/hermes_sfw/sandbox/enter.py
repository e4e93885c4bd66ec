"""The process that confines itself on Linux, says which layers held, and becomes the manager."""

from __future__ import annotations

import fcntl
import json
import os
import signal
import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from . import channel, kernel, namespaces
from .rules import Level, PathRules


class Order(NamedTuple):
    """All that this process is told, in one private file."""

    argv: Sequence[str]
    program: str  # found beforehand, so that a hidden one is not passed over for another
    env: Mapping[str, str]
    strict: bool
    rules: Mapping[str, int]
    by_mount: Mapping[str, int]  # more rules, for where there are mounts
    growing: Sequence[str]  # the folders in which mounts are to be the only protection
    fixed: Sequence[str]  # the links and folders that must not be moved
    unlisted: Sequence[str]  # the folders in which even the names are hidden
    decoys: Mapping[str, str]
    to_create: Mapping[str, str | None]  # without mounts: files with their text, and folders
    relay_port: int
    folder: str  # has the channel, and an empty file
    ssh_socket: str
    newest_landlock: int


def main(path: str) -> int:
    """Carry out the order in a file. It returns only if the manager was not started."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # so that Ctrl-C prints no traceback
    cwd = os.getcwd()
    if (order := _awaited(path)) is None:
        return 126
    with channel.connect(f"{order.folder}/channel") as parent:
        try:
            os.chdir(cwd)  # another folder may have taken that name meanwhile
            report, listeners = _confine(order)
        except OSError as error:
            parent.sendall(json.dumps({"failure": str(error)}).encode())
            return 126
        socket.send_fds(parent, [json.dumps(report).encode()], listeners)
        if not parent.recv(1):  # the layers are too few for it
            return 126
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and that is inherited
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvpe(order.program, list(order.argv), dict(order.env))
    except OSError as error:
        os.write(2, os.fsencode(f"{order.program}: {error.strerror}\n"))
        return 127 if isinstance(error, FileNotFoundError) else 126


def _awaited(path: str) -> Order | None:
    """The order, once its writer has unlocked the file. None if the writer gave none."""
    with open(path) as file:
        with suppress(OSError):  # where there are no locks, the order is there already
            fcntl.flock(file, fcntl.LOCK_SH)
        text = file.read()
    return Order(**json.loads(text)) if text else None


def _confine(order: Order) -> tuple[dict[str, list[str]], list[int]]:
    """Returns what holds and what was created, and the relay's listener on a private network."""
    version = min(kernel.landlock_version(), order.newest_landlock)
    has_landlock = version >= kernel.FILES
    has_namespaces = namespaces.are_allowed(with_network=order.strict)
    rules, covered, listeners = _rules(order.rules), list[str](), []
    created: list[str] = []

    if has_namespaces:
        rules, covered = _with_mounts(order, has_landlock)
        if order.strict:
            listeners.append(socket.create_server(("127.0.0.1", order.relay_port)).detach())
    elif has_landlock:
        created += _create(order.to_create)

    kernel.drop_privileges()
    filters = order.strict and kernel.can_filter_sockets()
    by_port = filters and version >= kernel.TCP and not has_namespaces
    if has_landlock:
        landlock = kernel.Landlock(version, order.relay_port if by_port else 0)
        landlock.grant(rules.grants(), with_sockets=not order.strict)
        landlock.grant([(path, Level.READ) for path in covered], with_sockets=False)
        landlock.grant([(order.ssh_socket, Level.WRITE)], with_sockets=True)
        names = PathRules(dict.fromkeys(order.unlisted, Level.NONE))
        landlock.grant_listing(path for path, _ in names.grants())
        landlock.enforce()
    if filters:
        kernel.allow_only_tcp(and_unix=version >= kernel.UNIX_SOCKETS)

    held = {
        "files": has_landlock,
        "processes": has_landlock or has_namespaces,
        "sockets": version >= kernel.UNIX_SOCKETS or has_namespaces or filters,
        "namespaces": has_namespaces,
        "network": by_port or bool(listeners),
    }
    layers = [layer for layer, holds in held.items() if holds]
    return {"layers": layers, "created": created}, listeners


def _rules(levels: Mapping[str, int]) -> PathRules:
    return PathRules({path: Level(level) for path, level in levels.items()})


def _with_mounts(order: Order, has_landlock: bool) -> namespaces.Mounted:
    """Enter the namespaces, and return what is left for Landlock."""
    namespaces.enter(with_network=order.strict)
    empty = f"{order.folder}/empty"
    namespaces.fix_in_place(order.fixed, f"{order.folder}/views", empty)
    namespaces.mount(_rules(order.by_mount), ["/"], {}, empty)
    growing = order.growing if has_landlock else ["/"]
    mounted = namespaces.mount(_rules(order.rules), growing, order.decoys, empty)
    os.chdir(os.getcwd())  # or it would still be under the mounts
    return mounted


def _create(entries: Mapping[str, str | None]) -> Iterator[str]:
    """Create those that are missing, and give their paths."""
    for path, text in entries.items():
        with suppress(OSError):  # it is there already, or the manager will say why it cannot be
            if text is None:
                os.mkdir(path)
            else:
                with open(path, "x") as file:
                    file.write(text)
            yield path
