"""The process that confines itself on Linux, says which layers held, and starts the command."""

from __future__ import annotations

import array  # noqa: F401  (`socket` loads it late, when Python's own files may be closed to us)
import fcntl
import json
import os
import signal
import socket
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from . import channel, kernel, namespaces, sockets, warden
from .rules import Level, PathRules, is_within


class Order(NamedTuple):
    """All that this process is told, in one private file. `Ring` explains most of it."""

    argv: Sequence[str]
    program: str  # found beforehand, so that a hidden one is not passed over for another
    env: Mapping[str, str]
    rules: Mapping[str, int]
    links: Mapping[str, str]
    decoys: Mapping[str, str]
    shared_cache: str
    has_own_root: bool
    only_relay: bool
    without_sockets: bool  # it must not reach those of other programs, such as the ssh agent
    listed: Sequence[str]
    relay_port: int
    folder: str  # has the channel, and an empty file
    newest_landlock: int


def main(path: str) -> int:
    """Carry out the order in a file, and end as its command does."""
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)  # so that Ctrl-C prints no traceback
    cwd = os.getcwd()
    if (order := _awaited(path)) is None:
        return 126
    with channel.connect(order.folder) as plugin:
        try:
            os.chdir(cwd)  # another folder may have taken that name meanwhile
            layers, listeners = _confine(order, plugin)
        except OSError as error:
            plugin.sendall(json.dumps({"failure": str(error)}).encode())
            return 126
        socket.send_fds(plugin, [json.dumps({"layers": layers}).encode()], listeners)
        if not plugin.recv(1):  # the layers are too few for it
            return 126
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and that is inherited
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execve(order.program, list(order.argv), dict(order.env))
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


def _confine(order: Order, plugin: socket.socket) -> tuple[list[str], list[int]]:
    """Returns the layers that hold, and the relay's listener on a private network."""
    version = min(kernel.landlock_version(), order.newest_landlock)
    has_landlock = version >= kernel.FILES
    has_namespaces = namespaces.are_allowed(with_network=order.only_relay)
    has_root = has_namespaces and order.has_own_root
    rules, listeners = PathRules({p: Level(level) for p, level in order.rules.items()}), []
    if has_namespaces:
        namespaces.enter(with_network=order.only_relay)
        rules = _with_mounts(order, rules)
        if order.only_relay:
            listeners.append(socket.create_server(("127.0.0.1", order.relay_port)).detach())

    to_warden = warden.fork(plugin, order.relay_port)
    kernel.drop_privileges()
    by_filter = order.only_relay and not has_namespaces and sockets.can_be_filtered()
    by_port = by_filter and version >= kernel.TCP
    if has_landlock:
        landlock = kernel.Landlock(version, order.relay_port if by_port else 0)
        landlock.grant(rules.grants())
        landlock.grant_listing(["/"] if has_root else order.listed)
        landlock.enforce()
    hides_sockets = has_root or version >= kernel.UNIX_SOCKETS
    by_warden = False
    with to_warden:
        if by_filter:
            by_warden = sockets.allow_only_the_relay(to_warden)
        elif order.without_sockets and not hides_sockets and sockets.can_be_filtered():
            sockets.refuse_unix()
            hides_sockets = True

    held = {
        "files": has_landlock or has_namespaces,
        "processes": has_landlock or has_namespaces,
        "sockets": hides_sockets or by_filter,
        "namespaces": has_namespaces,
        "network": by_port or by_warden or bool(listeners),
    }
    return [layer for layer, holds in held.items() if holds], listeners


def _with_mounts(order: Order, rules: PathRules) -> PathRules:
    """Returns what is left for Landlock. In a folder that takes new entries, mounts alone hold."""
    if order.has_own_root:
        growing = [*namespaces.private_folders(rules), *filter(None, [order.shared_cache])]
        view = namespaces.View(rules, order.links, order.decoys, f"{order.folder}/empty")
        covered = namespaces.make_root(f"{order.folder}/root", view)
    else:
        growing, covered = [], namespaces.show_decoys(order.decoys)
    levels = {**rules, **dict.fromkeys(covered, Level.READ)}
    left = {p: level for p, level in levels.items() if not any(is_within(p, g) for g in growing)}
    return PathRules({**left, **dict.fromkeys(growing, Level.WRITE)})
