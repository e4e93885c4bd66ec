"""Yarn 1, and Yarn 2 and later ("berry"), which share little but the name."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterable, Sequence

from .. import files
from ..model import (
    UNKNOWN,
    Fact,
    FactKind,
    Kind,
    Machine,
    Operation,
    Package,
    ReleaseAge,
    Switch,
    too_old,
    version_in,
)
from ..options import Grammar, verb_place
from . import config as node_config
from . import project as node_project
from .base import NodeEcosystem
from .config import Setting
from .spec import initializer, without_version

_GRAMMAR = Grammar(
    """
    -p -j --cache-folder --cwd --exclude --from --global-folder --https-proxy --include --jobs
    --link-folder --mode --modules-folder --mutex --network-concurrency --network-timeout --otp
    --package --pattern --preferred-cache-folder --prefix --proxy --registry --scope --use-yarnrc
""",
    booleans=True,
)
_FOREACH = Grammar("-j --jobs --exclude --from --include")
_FOR_TOOL = ("install", "add", "remove", "upgrade", "up")
_INSTALLS = (*_FOR_TOOL, "upgrade-interactive", "dedupe", "import", "unplug", "patch", "focus")
_RUNS = ("dlx", "create", "exec", "run")
_FETCH_YARN = (("set", "version"), ("policies", "set-version"), ("plugin", "import"))
_VERBS = (*_INSTALLS, *_RUNS, "global", "workspace", "workspaces")
_CACHE_ARGUMENT = re.compile(r'(?m)^\s*"?--(?:[\w*]+\.)?cache-folder"?\s+"?([^"\r\n]+)')
_LISTED = re.compile(r"(?<!\S)(@?[\w./-]+)@(?:npm:)?(\d[\w.+-]*)")
_PNP_ENTRY = re.compile(r'\["(@?[^"\s]+)", "(?:virtual:\w+#)?npm:([^"\s]+)"\]')


class Yarn(NodeEcosystem):
    name = "yarn"
    example = "yarn add"
    programs = ("yarn",)
    tool_operations = "bare `yarn`, install, add, remove, upgrade, up"
    cache_options = ("--cache-folder", "--preferred-cache-folder")
    lock_files = ("yarn.lock",)
    age_keys = ("npmminimalagegate",)

    def parse(self, program: str, argv: tuple[str, ...], head: int) -> Operation | None:
        arguments = _GRAMMAR.read(argv, head)
        place = verb_place(arguments, _VERBS, ("test", "start", "config", "info", "why"))
        for_tool = place == 0
        if (word := arguments.operand(place)) in ("global", "workspace", "workspaces"):
            for_tool = False
            if arguments.operand(place + 1) == "foreach":
                inner = _FOREACH.read(argv, arguments.places[place + 1] + 1, 1).places
                if inner and argv[inner[0]] == "workspaces":  # nested without end, perhaps
                    return Operation(self, Kind.INSTALL, program, "?", argv, head, arguments)
                nested = self.parse(program, argv, inner[0]) if inner else None
                return nested and nested._replace(head=head, for_tool=False)
            place += 2 if word == "workspace" else 1
            if place >= len(arguments.operands):
                return None
        word = arguments.operand(place) or "install"
        verb, rest = "?" if UNKNOWN in word else word, arguments.operands[place + 1 :]
        if verb not in (*_INSTALLS, "?"):
            arguments = _GRAMMAR.read(argv, head, place + 1 + (verb in _RUNS))
        if arguments.has("-h", "--help", "-v", "--version") or (verb in _RUNS and not rest):
            return None
        op = Operation(self, Kind.INSTALL, program, verb, argv, head, arguments, rest)
        op = op._replace(directory=arguments.last("--cwd"))
        if verb in (*_INSTALLS, "?"):
            targets = () if verb == "focus" else rest
            for_tool = for_tool and verb in _FOR_TOOL
            return op._replace(targets=targets, for_tool=for_tool, removes=verb == "remove")
        inner_at = arguments.places[-1]
        if verb == "create":
            return op._replace(kind=Kind.RUNNER, targets=(initializer(rest[0]),))
        if verb == "dlx":
            targets = tuple(arguments.values("-p", "--package")) or rest[:1]
            inner_as = without_version(rest[0])
            return op._replace(kind=Kind.RUNNER, targets=targets, inner=inner_at, inner_as=inner_as)
        if verb == "exec":
            return op._replace(kind=Kind.CARRIER, inner=inner_at, inner_as=rest[0])
        if verb == "publish" or (verb, *rest[:1]) == ("npm", "publish"):
            return op._replace(kind=Kind.PUBLISH)
        if (verb, *rest[:1]) in _FETCH_YARN or (verb == "init" and "-2" in argv):
            return op._replace(kind=Kind.UNCOVERED, verb=" ".join((verb, *rest[:1])), targets=())
        return op._replace(kind=Kind.SCRIPT, targets=argv[inner_at:])

    def on_the_way(self, op: Operation, cwd: str) -> Operation | None:
        if op.verb not in ("rebuild", "version", "link", "unlink"):
            return None
        locks = files.upwards(os.path.join(cwd, op.directory), "yarn.lock")[:1]
        berry = any("\n__metadata:" in files.text(path) for path in locks)
        berry = berry or bool(files.upwards(cwd, ".yarnrc.yml"))
        berry = berry or version_in(node_project.pinned_version(cwd, self.name)) >= (2,)
        return op._replace(kind=Kind.INSTALL, targets=()) if berry else None

    def is_global(self, op: Operation) -> bool:
        return op.arguments.operand(0) == "global" or op.verb == "create"

    def _is_berry(self, op: Operation, machine: Machine) -> bool:
        return self.version(op, machine) >= (2,)

    def settings(self, op: Operation, machine: Machine) -> list[Setting]:
        folder = self.folder(op, machine)
        own = [*node_config.from_options(op), *node_config.from_env(machine, "yarn_")]
        if self._is_berry(op, machine):
            name = machine.env.get("YARN_RC_FILENAME", ".yarnrc.yml")
            paths = [*files.upwards(folder, name), machine.path("~/" + name)]
            return own + list(node_config.from_files(paths))
        older = node_config.from_files(self._yarnrc_files(op, machine))
        return [*own, *older, *super().settings(op, machine)]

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
        for path in () if self._is_berry(op, machine) else self._yarnrc_files(op, machine):
            for folder in _CACHE_ARGUMENT.findall(files.text(path)):  # it outranks the variable
                yield Fact(FactKind.SOURCE, f"the cache in {folder}", path)

    def cache_variable(self, op: Operation, machine: Machine) -> str:
        return "YARN_GLOBAL_FOLDER" if self._is_berry(op, machine) else "YARN_CACHE_FOLDER"

    def cache_users(self, op: Operation, machine: Machine) -> list[str]:
        return files.upwards(self.folder(op, machine), ".pnp.cjs", ".pnp.data.json")

    def reused(self, op: Operation, machine: Machine, output: str) -> str:
        settings = self.settings(op, machine)
        if node_config.first(settings, "yarnofflinemirror") not in ("", "false"):
            return "yarn's offline mirror"
        default = "false" if (2,) <= self.version(op, machine) < (4,) else "true"
        shared = node_config.first(settings, "enableglobalcache") or default
        return "the project's own yarn cache" if shared in ("false", "0") else ""

    def age(self, op: Operation, machine: Machine, gate: ReleaseAge) -> Switch:
        version = self.version(op, machine)
        if version < (4, 10):
            return too_old("yarn", version, (4, 10))

        def switch(hours: float) -> Switch:
            minutes = math.ceil(round(hours * 60, 6))
            return Switch(True, env={"YARN_NPM_MINIMAL_AGE_GATE": str(minutes)})

        return self.gated(op, machine, gate, switch, built_in=24 if version >= (4, 15) else 0)

    def no_scripts(self, op: Operation, machine: Machine) -> Switch:
        if not self._is_berry(op, machine):
            env = {"YARN_IGNORE_SCRIPTS": "true"}
            return Switch(True, env=env, conflict=self.scripts_conflict(op))
        env = {"YARN_ENABLE_SCRIPTS": "false"}
        if op.verb in ("install", "add", "remove", "up", "dedupe"):
            return Switch(
                True, "", env, () if op.arguments.has("--mode") else ("--mode=skip-build",)
            )
        return Switch(False, f"`yarn {op.verb}` still runs the project's own scripts", env)

    def roots(self, op: Operation, machine: Machine) -> list[str]:
        if self.is_global(op):
            return [machine.ask([*op.launcher, "global", "dir"]).strip() + "/node_modules"]
        return super().roots(op, machine)

    def inventory(self, op: Operation, machine: Machine) -> set[str]:
        maps = self.cache_users(op, machine)
        text = "".join(
            files.text(p) for p in maps if os.path.dirname(p) == os.path.dirname(maps[0])
        )
        mapped = {f"pnp {name} {version}" for name, version in _PNP_ENTRY.findall(text)}
        return mapped | super().inventory(op, machine)

    def identify(self, mark: str) -> Iterable[Package]:
        if mark.startswith("pnp "):
            _, name, version = mark.split()
            return [Package(name, version)]
        return super().identify(mark)

    def printed(self, output: str, removed: bool = False) -> Iterable[Package]:
        lines = () if removed else re.findall(r"(?m)(?:^[├└]─|YN0085: │ \+) (.*)", output)
        return [Package(m[1], m[2]) for line in lines for m in _LISTED.finditer(line)]


ECOSYSTEM = Yarn()
