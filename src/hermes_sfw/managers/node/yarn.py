"""Yarn 1, and Yarn 2 and later ("berry"), which share little but the name."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping, Sequence

from .. import files
from ..model import (
    UNKNOWN_VERB,
    Fact,
    FactKind,
    Kind,
    Machine,
    Operation,
    Package,
    Switch,
    known_verb,
    version_in,
)
from ..names import without_version
from ..options import Arguments, Grammar, verb_place
from . import config, project
from .base import NodeEcosystem
from .config import Setting
from .spec import initializer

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
_BEFORE_VERB = ("global", "workspace", "workspaces")
_VERBS = (*_INSTALLS, *_RUNS, *_BEFORE_VERB)
_OTHERS = ("test", "start", "config", "info", "why")
# The verbs of any version that download nothing, unless `on_the_way` says otherwise.
_INERT = """
    access audit autoclean bin cache check config constraints dir env explain generate-lock-entry
    help info link list login logout node npm outdated owner plugin rebuild search stage tag team
    unlink versions why
""".split()
_FETCH_IN_YARN_1 = ("check",)
_FETCH_IN_BERRY = ("rebuild", "version", "link", "unlink")
# These may fetch, and need the user's own files or /tmp.
_TASKS = ("init", "licenses", "patch-commit")
_FETCHING_OPTIONS = {"info": ("--manifest", "-X", "--extra"), "pack": ("--install-if-needed",)}
_CACHE_ARGUMENT = re.compile(r'(?m)^\s*"?--(?:[\w*]+\.)?cache-folder"?\s+"?([^"\r\n]+)')
_LISTED = re.compile(r"(?<!\S)(@?[\w./-]+)@(?:npm:)?(\d[\w.+-]*)")
_BUNDLED_VERSION = re.compile(r'name"?: ?"(?:yarn|@yarnpkg/cli)",[^{}]{0,80}version"?: ?"([\d.]+)')
_PNP_MAPS = (".pnp.cjs", ".pnp.data.json")
_PNP_ENTRY = re.compile(r'\["(@?[^"\s]+)", "(?:virtual:\w+#)?npm:([^"\s]+)"\]')


class Yarn(NodeEcosystem):
    """Every version of Yarn."""

    name = "yarn"
    example = "yarn add"
    # Its search for `@types` packages.
    look_up_hosts = ("ofcncog2cu-dsn.algolia.net", "ofcncog2cu-[1-3].algolianet.com")
    programs = ("yarn",)
    tool_operations = "bare `yarn`, install, add, remove, upgrade, up"
    cache_options = ("--cache-folder", "--preferred-cache-folder")
    proxy_variables = ("YARN_HTTP_PROXY", "YARN_HTTPS_PROXY")
    lock_files = ("yarn.lock",)
    inert_verbs = _INERT
    traces = (".yarn/berry/cache", ".cache/yarn/v6", "Library/Caches/Yarn/v6")

    def parse(self, program: str, argv: tuple[str, ...], head: int) -> Operation | None:
        arguments = _GRAMMAR.read(argv, head)
        place = verb_place(arguments, _VERBS, _OTHERS)
        word = arguments.operand(place)
        if word in _BEFORE_VERB:
            if arguments.operand(place + 1) == "foreach":
                return self._parse_foreach(program, argv, head, arguments, place + 1)
            place += 2 if word == "workspace" else 1  # `workspace` is followed by a name
            if place >= len(arguments.operands):
                return None
        return self._parse_verb(program, argv, head, arguments, place)

    def _parse_foreach(
        self, program: str, argv: tuple[str, ...], head: int, arguments: Arguments, place: int
    ) -> Operation | None:
        """The command that `yarn workspaces foreach` repeats. Operand `place` is `foreach`."""
        repeated = _FOREACH.read(argv, arguments.places[place] + 1, 1)
        if not repeated.operands:
            return None
        if repeated.operand(0) == "workspaces":  # the nesting has no bound, so assume an install
            return Operation(self, Kind.INSTALL, program, UNKNOWN_VERB, argv, head, arguments)
        op = self.parse(program, argv, repeated.places[0])
        return op._replace(head=head, for_tool=False) if op else None

    def _parse_verb(
        self, program: str, argv: tuple[str, ...], head: int, arguments: Arguments, place: int
    ) -> Operation | None:
        """The operation whose verb is operand `place`."""
        verb = known_verb(arguments.operand(place) or "install")
        rest = arguments.operands[place + 1 :]
        installs = verb in _INSTALLS or verb == UNKNOWN_VERB
        if not installs:  # options after the name of a script or a program are not yarn's
            own_operands = place + 2 if verb in _RUNS else place + 1
            arguments = _GRAMMAR.read(argv, head, own_operands)
        if arguments.has("-h", "--help", "-v", "--version"):
            return None
        op = Operation(
            self,
            Kind.INSTALL,
            program,
            verb,
            argv,
            head,
            arguments,
            targets=() if verb == "focus" else rest,
            directory=arguments.last("--cwd"),
            for_tool=place == 0 and verb in _FOR_TOOL,
            removes=verb == "remove",
        )
        if installs:
            return op
        return _as_run(op) if verb in _RUNS else _as_other(op)

    def on_the_way(self, op: Operation, cwd: str) -> Operation | None:
        """Some verbs first fetch the project's dependencies, in one kind of Yarn only."""
        if op.verb not in (*_FETCH_IN_YARN_1, *_FETCH_IN_BERRY):
            return None
        lock = files.text(files.nearest(os.path.join(cwd, op.directory), "yarn.lock"))
        is_berry = (
            "\n__metadata:" in lock
            or files.nearest(cwd, ".yarnrc.yml")
            or version_in(project.pinned_version(cwd, self.name)) >= (2,)
        )
        may_be_either = not (is_berry or lock) and project.has_dependencies(cwd)
        if not may_be_either and op.verb not in (_FETCH_IN_BERRY if is_berry else _FETCH_IN_YARN_1):
            return None
        return op._replace(kind=Kind.INSTALL if is_berry else Kind.TASK, targets=())

    def is_at_hand(self, machine: Machine) -> bool:
        """Its cache depends on its version, and asking for that is too slow for every script."""
        return super().is_at_hand(machine) and bool(files.nearest(machine.cwd, "yarn.lock"))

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
        if self._is_berry(op, machine):
            return
        for path in self._yarnrc_files(op, machine):
            for folder in _CACHE_ARGUMENT.findall(files.text(path)):  # it outranks the variable
                yield Fact(FactKind.SOURCE, f"the cache in {folder}", path)

    def cache_variable(self, op: Operation, machine: Machine) -> str:
        return "YARN_GLOBAL_FOLDER" if self._is_berry(op, machine) else "YARN_CACHE_FOLDER"

    def closed_env(self, door: str) -> Mapping[str, str]:
        """Yarn 1 takes each address from the lock file, so another registry would not stop it."""
        return {"YARN_HTTPS_PROXY": door, "YARN_ENABLE_TELEMETRY": "0"}

    def environment(self, op: Operation, machine: Machine, attended: bool) -> Mapping[str, str]:
        """Yarn's calls home would count as connections to another host."""
        if self._is_berry(op, machine):
            return {"YARN_ENABLE_TELEMETRY": "0"}
        return {"npm_config_disable_self_update_check": "true"}  # a later Yarn refuses `YARN_…`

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

    def inventory(self, op: Operation, machine: Machine) -> set[str]:
        """Also the packages in Plug'n'Play's map, which replaces node_modules."""
        maps = files.upwards(self.folder(op, machine), *_PNP_MAPS)
        nearest = [path for path in maps if os.path.dirname(path) == os.path.dirname(maps[0])]
        return _mapped(nearest) | super().inventory(op, machine)

    def installed_since(self, folder: str, moment: int) -> set[str]:
        maps = [f"{folder}/{name}" for name in _PNP_MAPS]
        return _mapped(path for path in maps if files.has_changed(path, moment))

    def identify(self, mark: str) -> Iterable[Package]:
        if mark.startswith("pnp "):
            _, name, version = mark.split()
            return [Package(name, version)]
        return super().identify(mark)

    def printed(self, output: str, removed: bool = False) -> Iterable[Package]:
        if removed:
            return []
        lines = re.findall(r"(?m)(?:^[├└]─|YN0085: │ \+) (.*)", output)
        return [Package(m[1], m[2]) for line in lines for m in _LISTED.finditer(line)]


def _mapped(maps: Iterable[str]) -> set[str]:
    """A mark for each package in these files of Plug'n'Play."""
    text = "".join(map(files.text, maps))
    return {f"pnp {name} {version}" for name, version in _PNP_ENTRY.findall(text)}


def _version_of(path: str) -> tuple[int, ...]:
    """The version of a copy of Yarn, from its file's name or from the manifest bundled in it."""
    if named := version_in(os.path.basename(path)):
        return named
    bundled = _BUNDLED_VERSION.search(files.text(path))
    return version_in(bundled[1]) if bundled else ()


def _as_run(op: Operation) -> Operation | None:
    """`yarn create`, `dlx`, `exec` or `run`, whose first target is the thing to run."""
    if not op.targets:
        return None
    name = op.targets[0]
    inner = op.arguments.places[-1]
    if op.verb == "create":
        return op._replace(kind=Kind.RUNNER, targets=(initializer(name),))
    if op.verb == "dlx":
        packages = tuple(op.arguments.values("-p", "--package")) or (name,)
        inner_as = without_version(name)
        return op._replace(kind=Kind.RUNNER, targets=packages, inner=inner, inner_as=inner_as)
    if op.verb == "exec":
        return op._replace(kind=Kind.CARRIER, inner=inner, inner_as=name)
    return op._replace(kind=Kind.SCRIPT, targets=op.argv[inner:])


def _as_other(op: Operation) -> Operation:
    """A verb that publishes, one that downloads Yarn itself, or else the name of a script."""
    words = (op.verb, *op.targets[:1])
    if op.verb == "publish" or words == ("npm", "publish"):
        return op._replace(kind=Kind.PUBLISH)
    if words == ("set", "resolution"):
        return op._replace(targets=())
    if words in _FETCH_YARN or (op.verb == "init" and "-2" in op.argv):
        return op._replace(kind=Kind.UNCOVERED, verb=" ".join(words), targets=())
    if op.verb in _TASKS or any(each in op.argv for each in _FETCHING_OPTIONS.get(op.verb, ())):
        return op._replace(kind=Kind.TASK, targets=())
    return op._replace(kind=Kind.SCRIPT, targets=op.argv[op.arguments.places[-1] :])


ECOSYSTEM = Yarn()
