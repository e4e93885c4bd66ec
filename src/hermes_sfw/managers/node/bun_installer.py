"""How bun and bunx are run."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator

from .. import files
from ..installer import Places, Switch
from ..model import Kind, Machine, Operation
from . import config
from .config import Setting
from .installer import NodeInstaller

_MODES = ("", ".development", ".production", ".test")
# bun loads .env files, where these names get past the variables that sfw sets.
_DOTENV = re.compile(
    r"""(?m)^\s*(?:export\s+)?(https?_proxy|(?i:(?:npm|bun)_config_registry))"""
    r"""\s*[=:] *["']?([^\s"']+)"""
)


class BunInstaller(NodeInstaller):
    """bun, which also takes settings from bunfig.toml and .env files."""

    makes_hard_links = True
    lock_files, other_files = ("bun.lock",), ("bun.lockb",)

    def settings(self, op: Operation, machine: Machine) -> list[Setting]:
        paths = files.upwards(self.folder(op, machine), "bunfig.toml")
        paths += [machine.path("~/.bunfig.toml"), f"{machine.config_home}/.bunfig.toml"]
        paths += map(machine.path, op.arguments.values("-c", "--config"))
        own = [*config.from_env(machine, "bun_config_"), *config.from_files(paths)]
        own += self._dotenv_settings(op, machine)
        return [*config.from_options(op), *own, *super().settings(op, machine)]

    def _dotenv_settings(self, op: Operation, machine: Machine) -> Iterator[Setting]:
        folder = self.folder(op, machine)
        loaded = list(map(machine.path, op.arguments.values("--env-file")))
        for root in {folder, *map(os.path.dirname, files.upwards(folder, "package.json"))}:
            loaded += [f"{root}/.env{mode}{end}" for mode in _MODES for end in ("", ".local")]
        for path in loaded:
            for name, value in _DOTENV.findall(files.text(path)):
                key = config.key_of(name) if name.endswith("proxy") else "registry"
                yield Setting(key, value, path)

    def private_scopes(self, op: Operation, machine: Machine) -> Iterable[str]:
        """bun takes a scope without its `@` too."""
        yield from super().private_scopes(op, machine)
        for path in {
            each.where for each in self.settings(op, machine) if each.where.endswith(".toml")
        }:
            scopes = files.table(files.toml_table(files.text(path)), "install", "scopes")
            yield from (f"@{scope.lstrip('@')}/*" for scope in scopes)

    def runner_folders(self, op: Operation, machine: Machine) -> list[str]:
        temporary = machine.env.get("BUN_TMPDIR") or machine.env.get("TMPDIR") or "/tmp"
        start = f"{temporary}/bunx-{os.getuid()}-"
        folders = [path for path in files.children(temporary) if path.startswith(start)]
        scopes = [path for path in folders if path.startswith(f"{start}@")]
        return folders + [path for scope in scopes for path in files.children(scope)]

    def no_scripts(self, op: Operation, machine: Machine) -> Switch:
        if op.kind is not Kind.INSTALL:
            return Switch(False, f"`{op.title}` has no such switch")
        return Switch(True, args=("--ignore-scripts",))

    def roots(self, op: Operation, machine: Machine) -> list[str]:
        if self.is_global(op):
            return [f"{_home(machine)}/install/global/node_modules"]
        return super().roots(op, machine)

    def places(self, op: Operation, machine: Machine) -> Places:
        places, home = super().places(op, machine), _home(machine)
        if self.is_global(op):
            return places._replace(destinations=[f"{home}/bin", f"{home}/install"])
        return places


def _home(machine: Machine) -> str:
    return machine.path(machine.env.get("BUN_INSTALL", "~/.bun"))
