"""How Yarn is run, which depends on its version."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence

from .. import files
from ..facts import Fact, Source
from ..installer import Additions, Places, Setup, Switch
from ..model import Machine, Mark, Operation, Package, version_in
from . import config, project
from .config import Setting
from .installer import NodeInstaller

_CACHE_ARGUMENT = re.compile(r'(?m)^\s*"?--(?:[\w*]+\.)?cache-folder"?\s+"?([^"\r\n]+)')
_LISTED = re.compile(r"(?<!\S)(@?[\w./-]+)@(?:npm:)?(\d[\w.+-]*)")
_BUNDLED_VERSION = re.compile(r'name"?: ?"(?:yarn|@yarnpkg/cli)",[^{}]{0,80}version"?: ?"([\d.]+)')
_PNP_MAPS = (".pnp.cjs", ".pnp.data.json")
_PNP_ENTRY = re.compile(r'\["(@?[^"\s]+)", "(?:virtual:\w+#)?npm:([^"\s]+)"\]')


class YarnInstaller(NodeInstaller):
    """Every version of Yarn."""

    lock_files = ("yarn.lock",)
    other_files = (*_PNP_MAPS, ".pnp.loader.mjs", ".yarn/install-state.gz")

    def possible_install(self, machine: Machine) -> str:
        """Its settings depend on its version, and asking for that is too slow for every script."""
        return super().possible_install(machine) if files.nearest(machine.cwd, "yarn.lock") else ""

    def is_global(self, op: Operation) -> bool:
        return op.arguments.operand(0) == "global" or op.verb == "create"

    def version(self, op: Operation, machine: Machine) -> tuple[int, ...]:
        """A project's own copy of Yarn is the project's code, so it is read and not run."""
        folder = self.folder(op, machine)
        on_path = super().version(op, machine)
        paths = [*files.upwards(folder, ".yarnrc.yml"), machine.path("~/.yarnrc.yml")]
        if on_path < (2,):
            paths += [*files.upwards(folder, ".yarnrc"), machine.path("~/.yarnrc")]
        for setting in config.from_files(paths):
            if setting.key == "yarnpath":
                own_copy = machine.path(setting.value, os.path.dirname(setting.where))
                pinned = version_in(project.pinned_version(folder, self.name))
                at_least = (2,) if setting.where.endswith(".yml") else (1,)
                return _version_of(own_copy) or pinned or at_least
        return on_path

    def _is_berry(self, op: Operation, machine: Machine) -> bool:
        return self.version(op, machine) >= (2,)

    def settings(self, op: Operation, machine: Machine) -> list[Setting]:
        folder = self.folder(op, machine)
        own = [*config.from_options(op), *config.from_env(machine, "yarn_")]
        if self._is_berry(op, machine):
            name = machine.env.get("YARN_RC_FILENAME", ".yarnrc.yml")
            paths = [*files.upwards(folder, name), machine.path("~/" + name)]
            return own + list(config.from_files(paths))
        older = config.from_files(self._yarnrc_files(op, machine))
        is_of_a_later = "__metadata:" in files.text(files.nearest(folder, "yarn.lock"))[:500]
        paths = [*files.upwards(folder, ".yarnrc.yml"), machine.path("~/.yarnrc.yml")]
        later = config.from_files(paths if is_of_a_later else [])
        return [*own, *older, *super().settings(op, machine), *later]

    def _yarnrc_files(self, op: Operation, machine: Machine) -> list[str]:
        chosen = [*op.arguments.values("--use-yarnrc"), machine.env.get("YARN_CONFIG", "")]
        shared = ("~/.yarnrc", f"{machine.config_home}/yarn/config", "~/.yarn/config")
        system = ("/usr/local/share/.yarnrc", "/etc/yarnrc", "/etc/yarn/config")
        nearby = files.upwards(self.folder(op, machine), ".yarnrc")
        return list(map(machine.path, (*chosen, *nearby, *shared, *system)))

    def configured_facts(
        self, op: Operation, machine: Machine, arrived: Sequence[Package]
    ) -> Iterable[Fact]:
        yield from super().configured_facts(op, machine, arrived)
        if self._is_berry(op, machine):
            return
        for path in self._yarnrc_files(op, machine):
            for folder in _CACHE_ARGUMENT.findall(files.text(path)):  # it outranks the variable
                yield Source(f"the cache in {folder}", path)

    def cache_variable(self, op: Operation, machine: Machine) -> str:
        return "YARN_GLOBAL_FOLDER" if self._is_berry(op, machine) else "YARN_CACHE_FOLDER"

    def additions(self, op: Operation, machine: Machine, setup: Setup) -> Additions:
        """Yarn's calls home would count as connections to another host."""
        if self._is_berry(op, machine):
            return Additions({"YARN_ENABLE_TELEMETRY": "0"})
        # A later Yarn would refuse this as `YARN_…`.
        return Additions({"npm_config_disable_self_update_check": "true"})

    def no_scripts(self, op: Operation, machine: Machine) -> Switch:
        if not self._is_berry(op, machine):
            env = {"YARN_IGNORE_SCRIPTS": "true"}
            return Switch(True, env=env, conflict=self.scripts_conflict(op))
        env = {"YARN_ENABLE_SCRIPTS": "false"}
        if op.verb in ("install", "add", "remove", "up", "dedupe"):
            args = () if op.arguments.has("--mode") else ("--mode=skip-build",)
            return Switch(True, env=env, args=args)
        return Switch(False, f"`yarn {op.verb}` still runs the project's own scripts", env)

    def roots(self, op: Operation, machine: Machine) -> list[str]:
        if self.is_global(op):
            return [machine.ask([*op.launcher, "global", "dir"], cwd="/").strip() + "/node_modules"]
        return super().roots(op, machine)

    def places(self, op: Operation, machine: Machine) -> Places:
        places = super().places(op, machine)
        own = (
            f"{each}/.yarn/{name}" for each in places.projects for name in ("cache", "unplugged")
        )
        return places._replace(package_folders=[*places.package_folders, *own])

    def inventory(self, op: Operation, machine: Machine) -> set[Mark]:
        """Also the packages in Plug'n'Play's map, which replaces node_modules."""
        maps = files.upwards(self.folder(op, machine), *_PNP_MAPS)
        nearest = [path for path in maps if os.path.dirname(path) == os.path.dirname(maps[0])]
        return _mapped(nearest) | super().inventory(op, machine)

    def installed_since(self, folder: str, moment: int) -> set[Mark]:
        maps = [f"{folder}/{name}" for name in _PNP_MAPS]
        return _mapped(path for path in maps if files.has_changed(path, moment))

    def printed(self, output: str) -> Iterable[Package]:
        lines = re.findall(r"(?m)(?:^[├└]─|YN0085: │ \+) (.*)", output)
        return [Package(m[1], m[2]) for line in lines for m in _LISTED.finditer(line)]


def _mapped(maps: Iterable[str]) -> set[Mark]:
    """A mark for each package in these files of Plug'n'Play."""
    entries = ((path, entry) for path in maps for entry in _PNP_ENTRY.findall(files.text(path)))
    return {
        Mark(file=f"{os.path.dirname(path)}/{_PNP_MAPS[0]}", name=name, version=version)
        for path, (name, version) in entries
    }


def _version_of(path: str) -> tuple[int, ...]:
    """The version of a copy of Yarn, from its file's name or from the manifest bundled in it."""
    if named := version_in(os.path.basename(path)):
        return named
    bundled = _BUNDLED_VERSION.search(files.text(path))
    return version_in(bundled[1]) if bundled else ()
