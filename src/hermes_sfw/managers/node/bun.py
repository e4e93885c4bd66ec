"""bun and bunx. The guard routes them; the tool does not take them."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping

from .. import files
from ..model import UNKNOWN_VERB, Kind, Operation, known_verb
from ..names import without_version
from ..options import Arguments, OptionRules
from . import project
from .base import NodeGrammar
from .spec import initializer

_OPTIONS = OptionRules("""
    -F -e -p -r --backend --ca --cache-dir --cafile --cpu --cwd --env-file --eval --filter --linker
    --minimum-release-age --network-concurrency --omit --os --package --preload --registry
""")
_INLINE = ("-e", "--eval", "-p", "--print")
_INERT = "audit build completions help info list outdated unlink upgrade whoami why".split()
# The words after `bun pm` that download nothing.
_INERT_PM = """
    bin cache default-trusted hash hash-print hash-string licenses list ls migrate pkg scan
    untrusted view whoami why
""".split()
_IMPORT = r"""\b(?:from|import|require) ?\(?["']((?:@[\w.-]+/)?\w[\w.-]*)[/@"']"""
_BUILT_IN = """
    assert async_hooks buffer bun child_process cluster console crypto dgram dns events fs http
    http2 https module net os path perf_hooks process querystring readline stream string_decoder
    timers tls tty url util v8 vm worker_threads zlib
""".split()
_ALIASES = {"i": "install", "a": "add", "rm": "remove", "c": "create", "up": "update"}
_RUNS = ("x", "create", "run", "exec")
_INSTALLS = (
    "install",
    "add",
    "remove",
    "uninstall",
    "update",
    "ci",
    "patch",
    "link",
    "init",
    UNKNOWN_VERB,
)


class Bun(NodeGrammar):
    """bun, which is a runtime as well as a package manager."""

    name = "bun"
    example = "bun add"
    programs = ("bun", "bunx")
    cache_options = ("--cache-dir",)
    inert_verbs = _INERT
    fetches_imports = True
    closed_cache, fetched = "BUN_INSTALL_CACHE_DIR", "*@*"
    traces = (".bun/install/cache",)

    def parse(self, program: str, argv: tuple[str, ...], head: int) -> Operation | None:
        if program == "bunx":
            return self._parse_bunx(argv, head)
        word = _OPTIONS.read(argv, head, 1).operand(0)
        verb = known_verb(_ALIASES.get(word, word))
        arguments = _OPTIONS.read(argv, head, _own_operands(verb))
        if _asks_for_help(arguments, verb):
            return None
        if verb == "test" or arguments.has(*_INLINE):
            return Operation(self, Kind.CARRIER, program, verb, argv, head, arguments)
        second = _OPTIONS.read(argv, head, 2).operand(1)
        if verb == "pm" or (verb, second) == ("audit", "fix"):
            op = Operation(self, Kind.INSTALL, program, verb, argv, head, arguments)
            return _as_pm(op, second) if verb == "pm" else op
        if not arguments.operands or verb in _INERT:
            return None
        op = Operation(
            self,
            Kind.INSTALL,
            program,
            verb,
            argv,
            head,
            arguments,
            targets=arguments.operands[1:],
            directory=arguments.last("--cwd"),
            removes=verb in ("remove", "uninstall"),
        )
        return _as_install(op) if verb in _INSTALLS else _as_other(op)

    def _parse_bunx(self, argv: tuple[str, ...], head: int) -> Operation | None:
        arguments = _OPTIONS.read(argv, head, 1)
        if not arguments.operands or _asks_for_help(arguments, "x"):
            return None
        op = Operation(
            self,
            Kind.RUNNER,
            "bunx",
            "",
            argv,
            head,
            arguments,
            targets=arguments.operands,
            directory=arguments.last("--cwd"),
        )
        return _as_runner(op)

    def on_the_way(self, op: Operation, cwd: str) -> Operation | None:
        """Where there is no node_modules, bun fetches whatever the program imports."""
        folder = os.path.join(cwd, op.directory)
        if op.program != "bun" or op.arguments.has("--no-install"):
            return None
        code = op.arguments.last(*_INLINE) + files.text(os.path.join(folder, *op.targets[:1]))
        imports = set(re.findall(_IMPORT, code)) - set(_BUILT_IN)
        if not imports and not project.has_dependencies(folder):
            return None
        if files.upwards(folder, "node_modules") and not _installs_regardless(op, folder):
            return None
        return op._replace(kind=Kind.IMPLICIT, targets=tuple(sorted(imports)))

    def closed_env(self, door: str) -> Mapping[str, str]:
        return {**super().closed_env(door), "BUN_CONFIG_REGISTRY": door}


def _installs_regardless(op: Operation, folder: str) -> bool:
    """Whether an option or bunfig.toml has bun fetch imports even beside a node_modules."""
    settings = "".join(map(files.text, files.upwards(folder, "bunfig.toml")))
    is_configured = re.search(r"""\bauto\W+(?:force|fallback)["']""", settings)
    return op.arguments.has("-i", "--install") or bool(is_configured)


def _own_operands(verb: str) -> int | None:
    """How many operands bun reads before the rest belongs to a script; None for all."""
    if verb in _INSTALLS:
        return None
    return 2 if verb in _RUNS else 1


def _asks_for_help(arguments: Arguments, verb: str) -> bool:
    if arguments.has("-h", "--help", "-v"):
        return True
    return arguments.has("--version") and verb not in _INSTALLS


def _as_install(op: Operation) -> Operation | None:
    if op.verb == "link" and not op.targets:  # it only registers this folder
        return None
    return op._replace(targets=()) if op.verb == "init" else op


def _as_pm(op: Operation, word: str) -> Operation | None:
    """`bun pm WORD`. Two such commands run the project's hooks, as npm's of the same name do."""
    if word in ("pack", "version"):
        directory = _OPTIONS.read(op.argv, op.head).last("--cwd")
        return op._replace(kind=Kind.SCRIPT, verb=word, targets=(word,), directory=directory)
    return None if not word or word in _INERT_PM else op


def _as_runner(op: Operation) -> Operation:
    """`bunx COMMAND` or `bun x COMMAND`."""
    return op._replace(
        kind=Kind.CARRIER if op.arguments.has("--no-install") else Kind.RUNNER,
        targets=tuple(op.arguments.values("-p", "--package")) or op.targets,
        inner=op.arguments.places[-1],
        inner_as=without_version(op.targets[0]),
    )


def _as_other(op: Operation) -> Operation:
    """A verb that runs or publishes something, or else the name of a script or a file."""
    command = op.argv[op.arguments.places[-1] :]
    if op.verb == "x" and op.targets:
        return _as_runner(op)
    if op.verb == "exec" and op.targets:
        return op._replace(kind=Kind.CARRIER, code=" ".join(command))
    if op.verb == "create" and op.targets:
        return op._replace(kind=Kind.RUNNER, targets=(initializer(op.targets[0]),))
    if op.verb == "publish":
        return op._replace(kind=Kind.PUBLISH)
    return op._replace(kind=Kind.SCRIPT, targets=command)


GRAMMAR = Bun()
