"""One sandbox, as the plugin sees it: the command that enters it, and what held."""

from __future__ import annotations

import json
import os
import shutil
import socket
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Self

from ..firewall.relay import Relay
from . import channel, macos
from .decoys import Decoys
from .enter import Order
from .first_process import FirstProcess
from .placeholders import Placeholders
from .policy import Policy
from .rules import Level
from .ssh import Ssh

NEWEST_LANDLOCK = 99  # the tests lower it, to imitate older kernels
NEEDED_BY_STRICT = ("files", "network")


class Box:
    """Use it in a `with` block, and run what `command` gives inside that block.

    `scratch` is a private folder, whose `tmp` becomes the command's temporary folder.
    """

    def __init__(self, policy: Policy, scratch: str, notebook: str, with_decoys: bool) -> None:
        self._policy, self._placeholders = policy, Placeholders(notebook)
        self._folder, self._tmp = os.path.realpath(tempfile.mkdtemp(dir=scratch)), f"{scratch}/tmp"
        self._public = f"{self._folder}/public"  # the part that the command can read
        keys = policy.keys() if with_decoys and sys.platform == "linux" else []
        self.decoys = Decoys(keys, self._folder, f"TMPDIR={self._tmp}")
        self.layers: list[str] = []
        self.failure = ""  # why the command was not started
        self.appeared: list[str] = []  # new start-up files, which the command could have created
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            os.makedirs(self._tmp, exist_ok=True)
            os.mkdir(self._public)
            os.close(os.open(f"{self._folder}/empty", os.O_CREAT, 0o444))
            self._policy.rules[self._public] = Level.READ
            self._policy.rules[os.path.realpath(self._tmp)] = Level.WRITE
            cleanup.enter_context(self._placeholders).make_folders(self._policy.missing_folders())
            cleanup.callback(self._look_for, self._policy.missing_start_up_files())
            cleanup.enter_context(self.decoys)
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def command(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        relay: Relay,
        ssh: Ssh,
        to_create: Mapping[str, str | None],
        first: FirstProcess | None = None,
    ) -> tuple[list[str], Mapping[str, str]]:
        """The command and the variables that run `argv` with `env` in the sandbox.

        `first` is that command, if it has been started already.
        """
        policy, ssh_socket = self._policy, f"{self._public}/ssh"
        env = ssh.install({**env, "TMPDIR": self._tmp}, self._public)
        self._serve(ssh_socket, ssh.answer)
        if sys.platform == "darwin":
            self.layers = ["files", "processes", "sockets", *["network"] * policy.strict]
            return [macos.PROGRAM, "-p", macos.profile(policy, relay.port, ssh_socket), *argv], env

        self._serve(f"{self._folder}/channel", lambda inside: self._hear(inside, relay))
        order = Order(
            argv=argv,
            program=shutil.which(argv[0], path=env.get("PATH")) or argv[0],
            env=env,
            strict=policy.strict,
            rules=policy.rules,
            by_mount=policy.by_mount,
            growing=policy.growing,
            fixed=policy.fixed(),
            unlisted=policy.unlisted,
            decoys=self.decoys.files,
            to_create=to_create,
            relay_port=relay.port,
            folder=self._folder,
            ssh_socket=ssh_socket,
            newest_landlock=NEWEST_LANDLOCK,
        )
        self.failure = "its first process ended before it could say what held"
        first = first or FirstProcess(self._folder)
        first.give(order)
        return first.argv, first.env

    def _serve(self, path: str, answer: Callable[[socket.socket], None]) -> None:
        self._cleanup.enter_context(channel.serving(path, answer))

    def _hear(self, inside: socket.socket, relay: Relay) -> None:
        """Take the first process's report, and let it go on if enough holds."""
        os.remove(f"{self._folder}/channel")  # so that no script can give another
        data, listeners, _, _ = socket.recv_fds(inside, 65_536, 1)
        report = json.loads(data)
        for listener in listeners:
            relay.also_listen_on(socket.socket(fileno=listener))
        self._placeholders.note(report.get("created", []))
        self.layers = report.get("layers", [])
        if "namespaces" in self.layers and self.decoys.are_watched:
            self.layers.append("decoys")
        missing = [
            each for each in NEEDED_BY_STRICT if self._policy.strict and each not in self.layers
        ]
        self.failure = report.get("failure", "")
        if missing and not self.failure:
            self.failure = f"this system cannot confine {' or '.join(missing)}"
        if not self.failure:
            inside.send(b"!")

    def _look_for(self, missing: Sequence[str]) -> None:
        """Only Landlock and macOS keep a file from being created, and a mount takes their place."""
        for path in filter(os.path.lexists, missing):
            is_left_to_mounts = "namespaces" in self.layers and self._policy.can_grow_around(path)
            if is_left_to_mounts or "files" not in self.layers:
                self.appeared.append(path)
