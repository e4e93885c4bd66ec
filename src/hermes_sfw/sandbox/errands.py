"""Lets a command in a ring have us start something for it, outside that ring.

It runs a small client, which reaches us through the relay under a secret name. The client then
passes on the output of what we have started, or becomes a command that we name.
"""

from __future__ import annotations

import json
import os
import shlex
import socket
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from ..firewall.relay import Relay
from ..runtime import process
from ..runtime.process import Supervision

_CLIENT = """\
import json, os, signal, sys, _socket, _thread
if sys.flags.utf8_mode and not os.environ.get("LC_ALL") and "UTF" in os.environ.get("LC_CTYPE", ""):
    del os.environ["LC_CTYPE"]  # Python set it at start-up
for number in (signal.SIGINT, signal.SIGPIPE, signal.SIGXFSZ):
    signal.signal(number, signal.SIG_DFL)
line = _socket.socket()
line.connect(("127.0.0.1", PORT))
line.sendall(f"CONNECT {HOST}:1 HTTP/1.1\\r\\n\\r\\n".encode())
stream = open(line.fileno(), "rb", closefd=False)
stream.readline(), stream.readline()
asked = json.dumps([sys.argv[1:], os.getcwd(), dict(os.environ)]).encode()
line.sendall(len(asked).to_bytes(4) + asked)
def pass_input_on():
    while data := os.read(0, 65536):
        line.sendall(data)
    line.shutdown(_socket.SHUT_WR)
while kind := stream.read(1):
    data = stream.read(int.from_bytes(stream.read(4)))
    if kind == b"0":
        _thread.start_new_thread(pass_input_on, ())
    elif kind in b"12":
        with open(int(kind), "wb", closefd=False) as output:
            output.write(data)
    elif kind == b"x":
        os._exit(int(data))
    elif kind == b"r":
        argv, env = json.loads(data)
        os.dup2(line.fileno(), 199)  # so that the line stays open for as long as that runs
        os.execvpe(argv[0], argv, env)
sys.exit(126)
"""


class _Stream(NamedTuple):
    """Sends a command's output to the client."""

    errand: Errand
    kind: bytes
    destination: None = None

    @property
    def is_broken(self) -> bool:
        """Whether the client has gone."""
        return self.errand.has_left

    def feed(self, data: bytes) -> None:
        """Send the next bytes."""
        self.errand.send(self.kind, data)

    def pause(self) -> None:
        """Do nothing, since nothing is kept back."""


class Errand:
    """One call of the client: its arguments, its directory and its variables."""

    def __init__(self, line: socket.socket) -> None:
        self._line, self.has_left = line, False
        size = int.from_bytes(line.recv(4, socket.MSG_WAITALL))
        self.argv: list[str]
        self.cwd: str
        self.env: dict[str, str]
        self.argv, self.cwd, self.env = json.loads(line.recv(size, socket.MSG_WAITALL))
        self.output = b""  # the end of what was sent to it

    def send(self, kind: bytes, data: bytes = b"") -> None:
        """Send one message to the client."""
        self.output = (self.output + data * (kind in b"12"))[-20_000:]
        try:
            self._line.sendall(kind + len(data).to_bytes(4) + data)
        except OSError:
            self.has_left = True

    def end(self, exit_code: int, complaint: str = "") -> None:
        """Have the client end."""
        self.send(b"2", os.fsencode(complaint and f"{complaint}\n"))
        self.send(b"x", b"%d" % (exit_code if exit_code >= 0 else 128 - exit_code))

    def become(self, argv: Sequence[str], env: Mapping[str, str]) -> None:
        """Have the client run a command itself, in its own ring."""
        self.send(b"r", json.dumps([argv, env]).encode())

    def wait(self) -> None:
        """Return when the command that the client has become has ended."""
        with suppress(OSError):
            self._line.recv(1)

    def run(self, argv: Sequence[str], cwd: str, env: Mapping[str, str], how: Supervision) -> int:
        """Run a command for as long as the client is there, and give its exit code."""

        def has_left() -> bool:
            self.send(b".")
            return self.has_left

        sinks = [_Stream(self, b"1"), _Stream(self, b"2")]
        return process.run(argv, cwd, env, sinks, how._replace(stop=has_left)).exit_code

    def input(self) -> int:
        """A descriptor from which a command can read the client's input."""
        self.send(b"0")
        return self._line.fileno()


def offer(
    path: str, relay: Relay, answer: Callable[[Errand], None], *first: str, start: str = ""
) -> str:
    """Write a program whose calls `answer` gets, with `first` before their arguments.

    `start` is shell text that it runs before it calls.
    """
    host = f"{os.urandom(12).hex()}.invalid"

    def serve(line: socket.socket) -> None:
        with suppress(ValueError):
            errand = Errand(line)
            try:
                answer(errand)
            except OSError as error:
                errand.end(126, f"{' '.join(errand.argv[:1])} could not be started: {error}")

    relay.own[host] = serve
    os.makedirs(os.path.dirname(path), exist_ok=True)
    # The name stays off the command line, which every user of the machine can read.
    with open(os.open(f"{path}.py", os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write(f"PORT, HOST = {relay.port}, {host!r}\n{_CLIENT}")
    client = shlex.join([os.path.realpath(sys.executable), "-IS", f"{path}.py", *first])
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o700), "w") as file:
        file.write(f'#!{process.SHELL}\n{start}exec {client} "$@"\n')
    return path
