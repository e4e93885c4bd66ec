"""One sandbox, as the plugin sees it: the command that enters it, and what held."""

from __future__ import annotations

import json
import os
import shutil
import socket
import sys
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Self

from ..firewall.relay import Relay
from . import channel, macos, places
from .decoys import Decoys
from .enter import Order
from .first_process import FirstProcess
from .placeholders import Placeholders
from .rings import Ring
from .rules import Level, links_on_the_way, real

NEWEST_LANDLOCK = 99  # the tests lower it, to imitate older kernels


class Box:
    """Use it in a `with` block, and run what `command` gives inside that block.

    `scratch` is a private folder, whose `tmp` becomes the command's temporary folder. `new_files`
    are those that the command may create or replace in a folder that it cannot write.
    """

    def __init__(
        self, ring: Ring, scratch: str, notebook: str, new_files: Sequence[str] = ()
    ) -> None:
        self.ring, self._placeholders, self._new_files = ring, Placeholders(notebook), new_files
        self._folder, self.tmp = os.path.realpath(tempfile.mkdtemp(dir=scratch)), f"{scratch}/tmp"
        keys = ring.keys() if sys.platform == "linux" else []
        self.decoys = Decoys(keys, self._folder, f"TMPDIR={self.tmp}")
        self.layers: list[str] = []
        self.output = ""  # the end of what its command has printed, if the caller has kept that
        self.failure = ""  # why the command was not started
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            os.makedirs(self.tmp, exist_ok=True)
            os.close(os.open(f"{self._folder}/empty", os.O_CREAT, 0o444))
            self.ring.grant([self.tmp], Level.WRITE)
            self.ring.open([os.path.realpath(self.tmp)])
            placeholders = cleanup.enter_context(self._placeholders)
            placeholders.make_folders(self.ring.missing_folders())
            for path in real(each for each in self._new_files if not os.path.islink(each)):
                self.ring.rules.pop(path, None)  # it becomes a link, which no mount may cover
            drafts = cleanup.enter_context(placeholders.drafts_of(self._new_files))
            self.ring.grant(drafts, Level.WRITE)
            self.ring.links.update(links_on_the_way(self._new_files))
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
        first: FirstProcess | None = None,
    ) -> tuple[list[str], Mapping[str, str]]:
        """The command and the variables that run `argv` with `env` in the sandbox.

        `first` is that command, if it has been started already.
        """
        ring, env = self.ring, {**env, "TMPDIR": self.tmp}
        if not ring.rules.level(os.path.realpath(places.GIT_IN_THE_SYSTEM)):
            env["GIT_CONFIG_NOSYSTEM"] = "1"
        if sys.platform == "darwin":
            self.layers = ["files", "processes", "sockets", *["network"] * ring.only_relay]
            return [macos.PROGRAM, "-p", macos.profile(ring, relay.port), *argv], env

        report = channel.awaited(self._folder, lambda inside: self._hear(inside, relay))
        self._cleanup.enter_context(report)
        order = Order(
            argv=argv,
            program=shutil.which(argv[0], path=env.get("PATH")) or argv[0],
            env=env,
            rules=ring.rules,
            links=ring.links,
            decoys=self.decoys.files,
            shared_cache=ring.shared_cache,
            has_own_root=ring.has_own_root,
            only_relay=ring.only_relay,
            without_sockets=ring.has_foreign_code or ring.strict,
            listed=ring.listed,
            relay_port=relay.port,
            folder=self._folder,
            newest_landlock=NEWEST_LANDLOCK,
        )
        self.failure = "its first process ended before it could say what held"
        first = first or FirstProcess(self._folder)
        first.give(order)
        return first.argv, first.env

    def _hear(self, inside: socket.socket, relay: Relay) -> None:
        """Take the first process's report, and let it go on if enough holds."""
        data, listeners, _, _ = socket.recv_fds(inside, 65_536, 1)
        report = json.loads(data)
        for listener in listeners:
            relay.also_listen_on(socket.socket(fileno=listener))
        self.layers = report.get("layers", [])
        if "namespaces" in self.layers and self.decoys.are_watched:
            self.layers.append("decoys")
        needed = ["files", *["processes", "sockets", "network"] * self.ring.strict]
        self.failure = report.get("failure", "")
        if (missing := [each for each in needed if each not in self.layers]) and not self.failure:
            self.failure = f"this system cannot confine {' or '.join(missing)}"
        if not self.failure:
            inside.send(b"!")
