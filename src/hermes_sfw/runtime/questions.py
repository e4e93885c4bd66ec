"""Asks managers about themselves. A default is remembered until the program changes."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from types import MappingProxyType

from ..ecosystems import files
from . import environment, process

# Version managers need these to find the real program.
_LOCATING = ("PATH", "PYENV_", "ASDF_", "MISE_", "VOLTA_", "NVM_", "FNM_", "COREPACK_HOME", "HOME")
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


class Questions:
    """Call it with a command to get its output. `memory` is the file that keeps the defaults."""

    def __init__(self, cwd: str, env: Mapping[str, str], scratch: str, memory: str) -> None:
        self._cwd, self._scratch, self._memory = cwd, scratch, memory
        # A manager fails if its configuration names a variable that is not set at all.
        masked = dict.fromkeys(environment.secrets(env, (), ()), "withheld")
        self._env = {**env, **masked, **_HARMLESS}
        self._answers: dict[tuple[str, ...], str] = {}

    def __call__(self, argv: Sequence[str], *, pristine: bool = False, cwd: str = "") -> str:
        question = (str(pristine), *argv)
        if question not in self._answers:
            answer = self._default(argv) if pristine else self._current(argv, cwd or self._cwd)
            self._answers[question] = answer
        return self._answers[question]

    def _current(self, argv: Sequence[str], cwd: str) -> str:
        answer = process.ask([self._program(argv[0]), *argv[1:]], cwd, self._env, _LIMIT)
        return "" if answer.exit_code else answer.stdout

    def _default(self, argv: Sequence[str]) -> str:
        program = shutil.which(self._program(argv[0]), path=self._env.get("PATH"))
        if program is None:
            return ""
        key = json.dumps([os.path.realpath(program), os.stat(program).st_mtime_ns, *argv[1:]])
        known = files.json_table(files.text(self._memory))
        if isinstance(known.get(key), str):
            return str(known[key])
        # Managers look for a project upwards, and anyone may leave one in the temporary folder.
        answer = process.ask([program, *argv[1:]], "/", self._pristine(program), _LIMIT)
        if answer.exit_code:
            return ""
        known[key] = addresses = _lines_with_addresses(answer.stdout)
        with suppress(OSError):
            self._remember(dict(list(known.items())[-_MAX_REMEMBERED:]))
        return addresses

    def _program(self, name: str) -> str:
        return os.path.join(self._cwd, name) if "/" in name else name

    def _remember(self, known: Mapping[str, object]) -> None:
        os.makedirs(os.path.dirname(self._memory), mode=0o700, exist_ok=True)
        draft = f"{self._memory}.{os.urandom(4).hex()}"
        with open(draft, "w") as file:
            json.dump(known, file)
        os.replace(draft, self._memory)

    def _pristine(self, program: str) -> dict[str, str]:
        env = {name: value for name, value in self._env.items() if name.startswith(_LOCATING)}
        if "/node_modules/" in os.path.realpath(program) or "yarn" in os.path.basename(program):
            cache = self._env.get("XDG_CACHE_HOME") or f"{env.get('HOME')}/.cache"
            env = {"COREPACK_HOME": f"{cache}/node/corepack", **env, "HOME": self._scratch}
        return {
            **env,
            **_HARMLESS,
            "COLUMNS": "1000",
            "FAKEROOTKEY": "1",  # or yarn 1, as root, looks outside HOME
            "PIP_CONFIG_FILE": os.devnull,
            "XDG_CONFIG_HOME": self._scratch,
            "npm_config_userconfig": f"{self._scratch}/no-user",
            "npm_config_globalconfig": f"{self._scratch}/no-global",
        }


def _lines_with_addresses(output: str) -> str:
    """Each line with an address, and the line before it: all that matters in a long help text."""
    lines = output.splitlines()
    kept = (line for i, line in enumerate(lines) if "https://" in "".join(lines[i : i + 2]))
    return "\n".join(kept)
