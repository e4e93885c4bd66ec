"""Runs ssh outside the sandbox for git's fetches, so that an install needs no key or agent."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import socket
import sys
from collections.abc import Callable, Mapping, Sequence

from ..managers import files
from ..runtime import process

# What stands in the sandbox for ssh. It hands over its arguments and its three streams.
_CLIENT = """import os, socket, sys
os.chdir(sys.argv[1]); line = socket.socket(socket.AF_UNIX); line.connect("ssh")
words = [os.environ.get("GIT_PROTOCOL", ""), *sys.argv[2:]]
socket.send_fds(line, [os.fsencode("\\0".join(words))], [0, 1, 2])
sys.exit((line.recv(1) or [255])[0])"""
# The options that git and the managers pass. Others, such as ProxyCommand, can run anything.
_OPTION = (
    r"-[46xTq]|-p\0\d+|-i\0[^\0]+|-o\0?(?:SendEnv=GIT_PROTOCOL|SetEnv=GIT_PROTOCOL=version=\d"
    r"|BatchMode=yes|IdentitiesOnly=yes|StrictHostKeyChecking=(?:accept-new|no|yes))"
)
_FETCH = re.compile(
    rf"(?:(?:{_OPTION})\0)*(?:\w[\w.-]*@)?(\w[\w.-]*)\0git-upload-pack '[\w/.~@+ -]+'", re.ASCII
)
_GIT_SETTINGS = (".gitconfig", ".config/git/config")
_REFUSAL = b"In the sandbox for installs, ssh only fetches from the git hosts of dependencies\n"


class Ssh:
    """`env` holds the user's own variables.

    `may_reach` decides about each host, and is told whether git's own settings lead to it.
    """

    def __init__(self, env: Mapping[str, str], may_reach: Callable[[str, bool], bool]) -> None:
        self._env, self._may_reach = env, may_reach
        # It is looked up now, before an install can put another on PATH.
        program = env.get("GIT_SSH") or shutil.which("ssh", path=env.get("PATH")) or "ssh"
        self._program = shlex.quote(program)
        self._git = shutil.which("git", path=env.get("PATH")) or "git"
        home = env.get("HOME", "")
        self._settings = "".join(files.text(f"{home}/{name}") for name in _GIT_SETTINGS)

    def install(self, env: Mapping[str, str], folder: str) -> dict[str, str]:
        """Put the stand-in for ssh into `folder`/bin, and return `env` with it in use."""
        path = f"{folder}/bin/ssh"
        os.mkdir(f"{folder}/bin")
        client = shlex.join([os.path.realpath(sys.executable), "-ISc", _CLIENT, folder])
        with open(os.open(path, os.O_WRONLY | os.O_CREAT, 0o700), "w") as file:
            file.write(f'#!/bin/sh\nexec {client} "$@"\n')
        changed = {**env, "PATH": f"{folder}/bin:{env.get('PATH', os.defpath)}"}
        may_have_own = re.search(r"(?i)sshcommand|\[include", self._settings)
        if env.get("GIT_SSH") or env.get("GIT_SSH_COMMAND") or may_have_own:
            changed["GIT_SSH_COMMAND"] = shlex.quote(path)
        return changed

    def answer(self, client: socket.socket) -> None:
        """Serve one call of the stand-in."""
        data, streams, _, _ = socket.recv_fds(client, 8192, 3)
        try:
            protocol, _, words = os.fsdecode(data).partition("\0")
            fetch = _FETCH.fullmatch(words)
            if len(streams) != 3:
                return
            if fetch and self._may_reach(fetch[1].lower(), self._is_an_alias(fetch[1])):
                client.send(bytes([self._run(words.split("\0"), protocol, streams) % 256]))
            else:
                os.write(streams[2], _REFUSAL)
        finally:
            for stream in streams:
                os.close(stream)

    def _is_an_alias(self, host: str) -> bool:
        return bool(re.search(rf'\[url "(?:[^"]*[@/])?{re.escape(host)}[:/]', self._settings))

    def _command(self) -> str:
        """The user's own way to run ssh. The project has no say, since a script can edit it."""
        question = [self._git, "config", "core.sshCommand"]
        configured = process.ask(question, "/", self._env, process.Supervision(10)).stdout.strip()
        return self._env.get("GIT_SSH_COMMAND") or configured or self._program

    def _run(self, words: Sequence[str], protocol: str, streams: Sequence[int]) -> int:
        env = dict(self._env)
        if re.fullmatch(r"version=\d", protocol):
            env["GIT_PROTOCOL"] = protocol
        return process.with_streams(
            ["/bin/sh", "-c", f'{self._command()} "$@"', "ssh", *words], env, streams
        )


def refuse_all(host: str, is_an_alias: bool) -> bool:
    """The `may_reach` for a command that is to stay offline."""
    return False
