"""Reads the command line of cargo."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from types import MappingProxyType

from . import cargo_files, files
from .cargo_registry import REGISTRY
from .facts import Fact, OtherProxy, Wanted
from .model import UNKNOWN_VERB, Grammar, Kind, Operation, known_verb
from .options import OptionRules

_OPTIONS = OptionRules("""
    -C -F -Z -j -p -s --artifact-dir --base --bench --bin --branch --color --config --example
    --exclude --explain --features --git --index --jobs --lockfile-path --manifest-path
    --message-format --package --path --precise --profile --registry --rename --rev --root --sync
    --tag --target --target-dir --test --vers --version
""")
_FOR_TOOL = ("add", "remove", "fetch", "update", "install", "uninstall", "vendor")
_INSTALLS = (*_FOR_TOOL, "generate-lockfile", "info", UNKNOWN_VERB)
_ALIASES = {"rm": "remove", "r": "run"}
# These never download. Any other subcommand, even an alias or an extension, may build.
_INERT = """
    audit clean config fmt help init locate-project login logout new owner pkgid read-manifest
    report search sort verify-project version yank
""".split()
_FETCHING_OPTIONS = {"clean": ("-p", "--package", "--workspace")}  # but for these options
# These answer `--help` themselves. An alias may first build the program that answers it.
BUILDS = """
    b bench build c check clippy d doc fix metadata package publish run rustc rustdoc t test tree
""".split()


class Cargo(Grammar):
    """cargo, where almost any subcommand may download the project's dependencies."""

    name = "cargo"
    example = "cargo install"
    programs = ("cargo",)
    tool_operations = "add, remove, fetch, update, install, uninstall, vendor"
    registry = REGISTRY
    proxy_variables = ("CARGO_HTTP_PROXY",)
    has_own_store = True
    rebuilds_for_new_path = True
    quick_verbs = ("fmt",)
    traces = (".cargo/registry/cache/*",)
    offline_env = MappingProxyType({"CARGO_NET_OFFLINE": "true"})

    def parse(self, program: str, argv: tuple[str, ...], head: int) -> Operation | None:
        if head < len(argv) and argv[head].startswith("+"):  # a toolchain, as in `cargo +nightly`
            head += 1
        word = _OPTIONS.read(argv, head, 1).operand(0)
        verb = known_verb(_ALIASES.get(word, word))
        arguments = _OPTIONS.read(argv, head, 2 if verb == "run" else None)
        if not verb or (verb in _INERT and not arguments.has(*_FETCHING_OPTIONS.get(verb, ()))):
            return None
        directory = arguments.last("-C")
        op = Operation(
            self, Kind.IMPLICIT, program, verb, argv, head, arguments, directory=directory
        )
        return None if _only_asks_for_help(op) else _classify(op)

    def command_facts(self, op: Operation) -> Iterator[Fact]:
        for option in op.arguments.options:
            if option.value:
                yield from _option_facts(option.name, option.value)
        for target in op.added_targets:
            name, _, wanted = target.partition("@")
            wanted = wanted or op.arguments.last("--version", "--vers")
            is_exact = op.verb == "install" or wanted.startswith("=")  # otherwise it is a minimum
            yield Wanted(name, version=wanted.lstrip("=") if is_exact else "")

    def closed_env(self, door: str) -> Mapping[str, str]:
        return {"CARGO_HTTP_PROXY": door, "CARGO_NET_RETRY": "0"}


def _only_asks_for_help(op: Operation) -> bool:
    """After `--` or a second operand, `--help` may be meant for the program that is built."""
    if op.verb not in (*_INSTALLS, *BUILDS, "binstall"):
        return False
    asks = op.arguments.has("-h", "--help", "-V", "--list") or op.argv[-1] == "--version"
    return asks and "--" not in op.argv and len(op.arguments.operands) < 2


def _classify(op: Operation) -> Operation | None:
    """`op` with the kind and the targets that its verb gives it."""
    verb, arguments = op.verb, op.arguments
    if verb in _INSTALLS:
        if arguments.has("-h", "--help"):
            return None
        return op._replace(
            kind=Kind.INSTALL,
            targets=() if verb == "vendor" else arguments.operands[1:],
            for_tool=verb in _FOR_TOOL,
            removes=verb in ("remove", "uninstall"),
        )
    if verb == "binstall":
        return op._replace(kind=Kind.UNCOVERED, targets=arguments.operands[1:])
    if verb == "publish" and not arguments.has("-n", "--dry-run"):
        return op._replace(kind=Kind.PUBLISH)
    return op


def _option_facts(name: str, value: str) -> Iterator[Fact]:
    if name == "--config" and re.match(r"\s*http\.proxy\s*=", value):
        yield OtherProxy("http.proxy", name)
    elif name == "--config":
        yield from cargo_files.configuration_facts(files.toml_table(value), name)
    elif name in ("--git", "--index", "--registry") and value != cargo_files.PUBLIC_REGISTRY:
        yield from cargo_files.source_facts(value, name)


GRAMMAR = Cargo()
