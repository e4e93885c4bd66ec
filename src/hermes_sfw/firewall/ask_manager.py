"""Asks managers about themselves. A default is remembered until the program changes."""

from __future__ import annotations

import json
import os
import shutil
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from types import MappingProxyType

from ..managers import files
from ..managers.model import Asker
from ..runtime import environment, process
from .relay import Relay, Target, Way

# Version managers need these to find the real program.
_LOCATING = (*"PATH HOME PYENV_ ASDF_ MISE_ VOLTA_ NVM_ FNM_ RUSTUP_".split(), "COREPACK_HOME")
# A question runs outside the firewall, so it must not download, or load code from the project.
_HARMLESS = MappingProxyType(
    {
        "COREPACK_ENABLE_NETWORK": "0",
        "COREPACK_DEFAULT_TO_LATEST": "0",
        "RUSTUP_AUTO_INSTALL": "0",
        "NODE_OPTIONS": "",
        "PYTHONSAFEPATH": "1",
        "YARN_IGNORE_PATH": "1",
    }
)
_LIMIT = process.Supervision(timeout=30)
_MAX_REMEMBERED = 64
# Managers look for a project upwards, and anyone may leave one in the temporary folder.
_NO_PROJECT = "/"

_Inquiry = Callable[[Sequence[str], Mapping[str, str]], str | None]  # None when it fails


class Questions(Asker):
    """Call it with a command to get its output. `memory` is the file that keeps the defaults."""

    def __init__(self, cwd: str, env: Mapping[str, str], scratch: str, memory: str) -> None:
        self._cwd, self._scratch, self._memory = cwd, scratch, memory
        # A manager fails if its configuration names a variable that is not set at all.
        masked = dict.fromkeys(environment.secrets(env, (), ()), "withheld")
        self._env = {**env, **masked, **_HARMLESS}
        self._answers: dict[tuple[str, ...], str] = {}
        self._finding_out = threading.Lock()

    def __call__(self, argv: Sequence[str], cwd: str = "") -> str:
        if tuple(argv) not in self._answers:
            command = [self._program(argv[0]), *argv[1:]]
            answer = process.ask(command, cwd or self._cwd, self._env, _LIMIT)
            self._answers[tuple(argv)] = "" if answer.exit_code else answer.stdout
        return self._answers[tuple(argv)]

    def default(self, argv: Sequence[str]) -> str:
        with self._finding_out:
            return self._remembered(argv, _printed_addresses)

    def first_address(self, argv: Sequence[str]) -> str:
        with self._finding_out:
            return self._remembered(argv, _first_connection)

    def _remembered(self, argv: Sequence[str], find_out: _Inquiry) -> str:
        program = shutil.which(self._program(argv[0]), path=self._env.get("PATH"))
        if program is None:
            return ""
        key = json.dumps([os.path.realpath(program), os.stat(program).st_mtime_ns, *argv[1:]])
        if (key,) in self._answers:
            return self._answers[key,]
        known = files.json_table(files.text(self._memory))
        if not isinstance(known.get(key), str):
            known[key] = find_out([program, *argv[1:]], self._pristine(program))
            if known[key] is not None:
                with suppress(OSError):
                    latest = dict(list(known.items())[-_MAX_REMEMBERED:])
                    files.replace(self._memory, json.dumps(latest))
        self._answers[key,] = known[key] or ""
        return self._answers[key,]

    def _program(self, name: str) -> str:
        return os.path.join(self._cwd, name) if "/" in name else name

    def _pristine(self, program: str) -> dict[str, str]:
        env = {name: value for name, value in self._env.items() if name.startswith(_LOCATING)}
        if "/node_modules/" in os.path.realpath(program) or "yarn" in os.path.basename(program):
            cache = self._env.get("XDG_CACHE_HOME") or f"{env.get('HOME')}/.cache"
            env = {"COREPACK_HOME": f"{cache}/node/corepack", **env, "HOME": self._scratch}
        return {
            **env,
            **_HARMLESS,
            "CARGO_HOME": f"{self._scratch}/cargo",
            "CARGO_NET_RETRY": "0",
            "COLUMNS": "1000",
            "FAKEROOTKEY": "1",  # or yarn 1, as root, looks outside HOME
            "PIP_CONFIG_FILE": os.devnull,
            "XDG_CONFIG_HOME": self._scratch,
            "npm_config_userconfig": f"{self._scratch}/no-user",
            "npm_config_globalconfig": f"{self._scratch}/no-global",
        }


def _printed_addresses(argv: Sequence[str], env: Mapping[str, str]) -> str | None:
    """Each line with an address, and the line before it: all that matters in a long help text."""
    answer = process.ask(argv, _NO_PROJECT, env, _LIMIT)
    lines = answer.stdout.splitlines()
    kept = (line for i, line in enumerate(lines) if "https://" in "".join(lines[i : i + 2]))
    return None if answer.exit_code else "\n".join(kept)


def _first_connection(argv: Sequence[str], env: Mapping[str, str]) -> str | None:
    """Where the command tries to connect. A relay refuses it, so nothing leaves the machine."""
    targets: list[Target] = []

    def refuse(target: Target, _: object) -> Way:
        targets.append(target)
        return Way.REFUSED

    with Relay(("", 0), refuse) as relay:
        proxies = dict.fromkeys(("HTTPS_PROXY", "https_proxy"), f"http://{relay.address}")
        process.ask(argv, _NO_PROJECT, {**env, **proxies}, _LIMIT)
    return f"https://{targets[0].host}" if targets else None
