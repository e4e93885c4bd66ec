"""Runs ssh outside the sandbox for git's fetches, so that an install needs no key or agent."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Callable, Mapping

from ..firewall.relay import Relay
from ..managers import files
from ..runtime import process
from .errands import Errand, offer

# The options that git and the managers pass. Others, such as ProxyCommand, can run anything.
_OPTION = (
    r"-[46xTq]|-p\0\d+|-i\0[^\0]+|-o\0?(?:SendEnv=GIT_PROTOCOL|SetEnv=GIT_PROTOCOL=version=\d"
    r"|BatchMode=yes|IdentitiesOnly=yes|StrictHostKeyChecking=(?:accept-new|no|yes))"
)
_FETCH = re.compile(
    rf"(?:(?:{_OPTION})\0)*(?:\w[\w.-]*@)?(\w[\w.-]*)\0git-upload-pack '[\w/.~@+ -]+'", re.ASCII
)
_GIT_SETTINGS = (".gitconfig", ".config/git/config")
_REFUSAL = "in the sandbox for installs, ssh only fetches from the git hosts of dependencies"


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

    def install(self, env: Mapping[str, str], folder: str, relay: Relay) -> dict[str, str]:
        """Put the stand-in for ssh into `folder`, and return `env` with it in use."""
        path = offer(f"{folder}/ssh", relay, self._answer)
        changed = {**env, "PATH": f"{folder}:{env.get('PATH', os.defpath)}"}
        may_have_own = re.search(r"(?i)sshcommand|\[include", self._settings)
        if env.get("GIT_SSH") or env.get("GIT_SSH_COMMAND") or may_have_own:
            changed["GIT_SSH_COMMAND"] = shlex.quote(path)
        return changed

    def _answer(self, errand: Errand) -> None:
        fetch = _FETCH.fullmatch("\0".join(errand.argv))
        if not (fetch and self._may_reach(fetch[1].lower(), self._is_an_alias(fetch[1]))):
            return errand.end(255, _REFUSAL)
        env = dict(self._env)
        if re.fullmatch(r"version=\d", protocol := errand.env.get("GIT_PROTOCOL", "")):
            env["GIT_PROTOCOL"] = protocol
        argv = ["/bin/sh", "-c", f'{self._command()} "$@"', "ssh", *errand.argv]
        how = process.Supervision(attached=True, stdin=errand.input())
        errand.end(errand.run(argv, "/", env, how))

    def _is_an_alias(self, host: str) -> bool:
        return bool(re.search(rf'\[url "(?:[^"]*[@/])?{re.escape(host)}[:/]', self._settings))

    def _command(self) -> str:
        """The user's own way to run ssh. The project has no say, since a script can edit it."""
        question = [self._git, "config", "core.sshCommand"]
        configured = process.ask(question, "/", self._env, process.Supervision(10)).stdout.strip()
        return self._env.get("GIT_SSH_COMMAND") or configured or self._program
