"""bun and bunx. The guard routes them; the tool does not take them."""

from __future__ import annotations

import math
import os
import re

from .. import files
from ..model import UNKNOWN, Kind, Machine, Operation, ReleaseAge, Switch, too_old
from ..options import Grammar
from . import config as node_config
from . import project as node_project
from .base import NodeEcosystem
from .config import Setting
from .spec import initializer, without_version

_GRAMMAR = Grammar("""
    -F -e -p -r --backend --ca --cache-dir --cafile --cpu --cwd --env-file --eval --filter --linker
    --minimum-release-age --network-concurrency --omit --os --package --preload --registry
""")
_INLINE = ("-e", "--eval", "-p", "--print")
_INERT = "audit build info outdated pm upgrade why".split()
_IMPORT = re.compile(r"""\b(?:from|import|require) ?\(?["']((?:@[\w.-]+/)?\w[\w.-]*)[/@"']""")
_BUILT_IN = """
    assert async_hooks buffer bun child_process cluster console crypto dgram dns events fs http
    http2 https module net os path perf_hooks process querystring readline stream string_decoder
    timers tls tty url util v8 vm worker_threads zlib
""".split()
_MODES = ("", ".development", ".production", ".test")
_ALIASES = (("i", "install"), ("a", "add"), ("rm", "remove"), ("c", "create"), ("up", "update"))
_INSTALLS = ("install", "add", "remove", "uninstall", "update", "ci", "patch", "link", "init", "?")
# bun loads .env files, where these names get past the variables that sfw sets.
_DOTENV = re.compile(
    r"""(?m)^\s*(?:export\s+)?(https?_proxy|(?i:(?:npm|bun)_config_registry))"""
    r"""\s*[=:] *["']?([^\s"']+)"""
)


class Bun(NodeEcosystem):
    name = "bun"
    example = "bun add"
    programs = ("bun", "bunx")
    cache_options = ("--cache-dir",)
    lock_files = ("bun.lock",)
    age_keys = ("minimumreleaseage",)
    age_unit = "s"

    def parse(self, program: str, argv: tuple[str, ...], head: int) -> Operation | None:
        word = "x" if program == "bunx" else _GRAMMAR.read(argv, head, 1).operand(0)
        verb = "?" if UNKNOWN in word else dict(_ALIASES).get(word, word)
        skipped = program == "bun"
        limit = None if verb in _INSTALLS else skipped + (verb in ("x", "create", "run", "exec"))
        arguments = _GRAMMAR.read(argv, head, limit)
        if arguments.has("-h", "--help", "-v", *(() if verb in _INSTALLS else ["--version"])):
            return None
        if verb == "test" or (program == "bun" and arguments.has(*_INLINE)):
            return Operation(self, Kind.CARRIER, program, verb, argv, head, arguments)
        if not arguments.operands:
            return None
        rest, inner = arguments.operands[skipped:], arguments.places[-1]
        op = Operation(self, Kind.INSTALL, program, verb * skipped, argv, head, arguments, rest)
        op = op._replace(directory=arguments.last("--cwd"), removes=verb in ("remove", "uninstall"))
        if verb == "exec" and rest:
            return op._replace(kind=Kind.CARRIER, code=" ".join(argv[inner:]))
        if verb == "link" and not rest:
            return None
        if verb in _INSTALLS:
            return op._replace(targets=() if verb == "init" else rest)
        if verb == "create" and rest:
            return op._replace(kind=Kind.RUNNER, targets=(initializer(rest[0]),))
        if verb == "x" and rest:
            return op._replace(
                kind=Kind.CARRIER if arguments.has("--no-install") else Kind.RUNNER,
                targets=tuple(arguments.values("-p", "--package")) or rest,
                inner=inner,
                inner_as=without_version(rest[0]),
            )
        if verb == "publish":
            return op._replace(kind=Kind.PUBLISH)
        return None if verb in _INERT else op._replace(kind=Kind.SCRIPT, targets=argv[inner:])

    def on_the_way(self, op: Operation, cwd: str) -> Operation | None:
        """Where there is no node_modules, bun fetches whatever the program imports."""
        folder = os.path.join(cwd, op.directory)
        if op.program != "bun" or op.arguments.has("--no-install"):
            return None
        code = op.arguments.last(*_INLINE) + files.text(os.path.join(folder, *op.targets[:1]))
        imports = set(_IMPORT.findall(code)) - set(_BUILT_IN)
        projects = node_project.manifests(folder).values()
        if not (imports or any(map(node_project.declared, projects))):
            return None
        if files.upwards(folder, "node_modules"):
            return None
        return op._replace(kind=Kind.IMPLICIT, targets=tuple(sorted(imports)))

    def settings(self, op: Operation, machine: Machine) -> list[Setting]:
        paths = files.upwards(self.folder(op, machine), "bunfig.toml")
        paths += [machine.path("~/.bunfig.toml"), f"{machine.config_home}/.bunfig.toml"]
        paths += map(machine.path, op.arguments.values("-c", "--config"))
        own = [*node_config.from_env(machine, "bun_config_"), *node_config.from_files(paths)]
        folder = self.folder(op, machine)
        loaded = list(map(machine.path, op.arguments.values("--env-file")))
        for root in {folder, *map(os.path.dirname, files.upwards(folder, "package.json"))}:
            loaded += [f"{root}/.env{mode}{end}" for mode in _MODES for end in ("", ".local")]
        for path in loaded:
            for name, value in _DOTENV.findall(files.text(path)):
                key = node_config.key_of(name) if name.endswith("proxy") else "registry"
                own.append(Setting(key, value, path))
        return [*node_config.from_options(op), *own, *super().settings(op, machine)]

    def cache_variable(self, op: Operation, machine: Machine) -> str:
        return "BUN_INSTALL_CACHE_DIR"

    def reused(self, op: Operation, machine: Machine, output: str) -> str:
        return "bunx's own folder" if op.kind is Kind.RUNNER and "Resolv" not in output else ""

    def age(self, op: Operation, machine: Machine, gate: ReleaseAge) -> Switch:
        version = self.version(op, machine)
        if version < (1, 3):
            return too_old("bun", version, (1, 3))
        if op.kind is not Kind.INSTALL:
            return Switch(False, f"`{op.title}` has no such switch")

        def switch(hours: float) -> Switch:
            return Switch(
                True, args=(f"--minimum-release-age={math.ceil(round(hours * 3600, 6))}",)
            )

        return self.gated(op, machine, gate, switch)

    def no_scripts(self, op: Operation, machine: Machine) -> Switch:
        if op.kind is not Kind.INSTALL:
            return Switch(False, f"`{op.title}` has no such switch")
        return Switch(True, args=("--ignore-scripts",))

    def roots(self, op: Operation, machine: Machine) -> list[str]:
        if self.is_global(op):
            home = machine.path(machine.env.get("BUN_INSTALL", "~/.bun"))
            return [f"{home}/install/global/node_modules"]
        return super().roots(op, machine)


ECOSYSTEM = Bun()
