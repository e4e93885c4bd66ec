"""Rust's package manager, cargo."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from types import MappingProxyType

from . import cargo_files, files
from .cargo_registry import HELD_BACK, REGISTRY, index_path
from .model import (
    UNKNOWN_VERB,
    Aftermath,
    Ecosystem,
    Fact,
    FactKind,
    Invocation,
    Kind,
    Machine,
    Operation,
    Package,
    Phases,
    Release,
    known_verb,
    names_in_toml_lock,
)
from .options import Grammar

_GRAMMAR = Grammar("""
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
_BUILDS = """
    b bench build c check clippy d doc fix metadata package publish run rustc rustdoc t test tree
""".split()
_PRINTED = re.compile(
    r"^ +(?:Downloaded|Adding|Compiling|(?:Installed|Ignored) package|Updating|Downgrading)"
    r" `?([\w-]+) (?:v(\S+) -> )?v([\w.+-]+)(?![\w.+-]| \(/| to )(?: \((registry [^)]+|\w+://[^)]+)\))?",
    re.M,
)
# The version in this line is a requirement, and may be no release.
_REQUIRED = re.compile(r"(?m)^ +Adding ([\w-]+) v\S+ to ")
_CRATE = re.compile(r"(.+?)-(\d+\.\d+\.\d.*)\.crate")
_DOWNLOAD_NO_CRATE = ("add", "remove", "update", "uninstall", "generate-lockfile")


class Cargo(Ecosystem):
    """cargo, where almost any subcommand may download the project's dependencies."""

    name = "cargo"
    example = "cargo install"
    programs = ("cargo",)
    tool_operations = "add, remove, fetch, update, install, uninstall, vendor"
    registry = REGISTRY
    proxy_variables = ("CARGO_HTTP_PROXY",)
    has_own_store = True
    all_or_nothing = True
    rebuilds_for_new_path = True
    quick_verbs = ("fmt",)
    traces = (".cargo/registry/cache/*",)
    offline_env = MappingProxyType({"CARGO_NET_OFFLINE": "true"})

    def parse(self, program: str, argv: tuple[str, ...], head: int) -> Operation | None:
        if head < len(argv) and argv[head].startswith("+"):  # a toolchain, as in `cargo +nightly`
            head += 1
        word = _GRAMMAR.read(argv, head, 1).operand(0)
        verb = known_verb(_ALIASES.get(word, word))
        arguments = _GRAMMAR.read(argv, head, 2 if verb == "run" else None)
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
            yield Fact(FactKind.WANTED, name, version=wanted.lstrip("=") if is_exact else "")

    def plain_install(self, machine: Machine) -> str:
        return "cargo fetch"

    def closed_env(self, door: str) -> Mapping[str, str]:
        return {"CARGO_HTTP_PROXY": door, "CARGO_NET_RETRY": "0"}

    def _home(self, machine: Machine) -> str:
        return machine.path(machine.env.get("CARGO_HOME") or "~/.cargo")

    def _project_files(self, op: Operation, machine: Machine, name: str) -> list[str]:
        """The files called `name` in the project that `op` works on, nearest first."""
        if op.verb in ("install", "uninstall", "info") and not op.arguments.has("--path"):
            return []
        if op.verb == "install":
            folder = op.arguments.last("--path")
        else:
            folder = os.path.dirname(op.arguments.last("--manifest-path"))
        return files.upwards(machine.path(folder, op.directory), name)

    def _lock_file(self, op: Operation, machine: Machine) -> str:
        paths = self._project_files(op, machine, "Cargo.lock")
        return paths[0] if paths else ""

    def _configuration(self, op: Operation, machine: Machine) -> Iterator[tuple[str, files.Table]]:
        paths = [machine.path(value) for value in op.arguments.values("--config")]
        paths += files.upwards(machine.path(op.directory), ".cargo/config.toml", ".cargo/config")
        paths += [f"{self._home(machine)}/{name}" for name in ("config.toml", "config")]
        return ((path, files.toml_table(files.text(path))) for path in dict.fromkeys(paths))

    def configured_facts(
        self, op: Operation, machine: Machine, arrived: Sequence[Package]
    ) -> Iterable[Fact]:
        if op.verb == "uninstall":
            return
        given = [machine.path(value) for value in op.arguments.values("--config")]
        for path, configuration in self._configuration(op, machine):
            for fact in cargo_files.configuration_facts(configuration, path):
                # sfw's proxy variable outranks a file, unless `--config` names the file.
                if fact.kind is not FactKind.PROXY or path in given:
                    yield fact
        yield from _environment_facts(machine.env)
        for path in self._project_files(op, machine, "Cargo.toml"):
            yield from cargo_files.manifest_facts(path, op.removed_targets)
        yield from cargo_files.lock_facts(self._lock_file(op, machine))

    def locked_names(self, op: Operation, machine: Machine) -> Iterable[Fact]:
        return names_in_toml_lock(self._lock_file(op, machine))

    def already_chosen(self, op: Operation, machine: Machine) -> Iterable[Release]:
        """The programs that `cargo install` has put in place."""
        root = op.arguments.last("--root") or machine.env.get("CARGO_INSTALL_ROOT")
        listed = files.text(f"{machine.path(root or self._home(machine))}/.crates.toml")
        return [
            REGISTRY.release(Package(*pair)) for pair in re.findall(r'(?m)^"(\S+) (\S+) ', listed)
        ]

    def restore_index(self, machine: Machine, names: Iterable[str]) -> None:
        indexes = files.children(f"{self._home(machine)}/registry/index")
        for path in (f"{index}/.cache{index_path(name)}" for name in names for index in indexes):
            with suppress(OSError), open(path, "r+b") as file:
                for mark in re.finditer(rb'(?<="yanked":) ?(' + HELD_BACK + b")", file.read()):
                    os.pwrite(file.fileno(), b"false", mark.start(1))

    def inventory(self, op: Operation, machine: Machine) -> set[str]:
        """The crates in the lock file. One gets a second mark once it is in cargo's home."""
        indexes = files.children(f"{self._home(machine)}/registry/cache")
        marks = self._locked(op, machine)
        if _installs_a_download(op) and op.arguments.has("-q", "--quiet"):  # only its home can tell
            names = (name for index in indexes for name in files.names(index))
            marks |= {" ".join(found.groups()) for found in map(_CRATE.fullmatch, names) if found}
        archives = {mark: "{}-{}.crate".format(*mark.split(" ", 1)) for mark in marks}
        for mark, archive in archives.items():
            if any(os.path.exists(f"{index}/{archive}") for index in indexes):
                marks.add(f"{mark} ")
        return marks

    def projects(self, op: Operation, machine: Machine) -> Iterable[str]:
        paths = [*self._project_files(op, machine, "Cargo.toml"), self._lock_file(op, machine)]
        return map(os.path.dirname, filter(None, paths))

    def destinations(self, op: Operation, machine: Machine) -> Iterable[str]:
        return map(machine.path, op.arguments.values("--root", "--target-dir"))

    def environment(self, op: Operation, machine: Machine, attended: bool) -> Mapping[str, str]:
        """cargo's own git wants the ssh agent, which the sandbox hides. Real git does not."""
        facts = (*self.command_facts(op), *self.configured_facts(op, machine, ()))
        uses_ssh = any(fact[:2] == (FactKind.NEEDED, "SSH_AUTH_SOCK") for fact in facts)
        return {"CARGO_NET_GIT_FETCH_WITH_CLI": "true"} if uses_ssh else {}

    def stored(self, op: Operation, machine: Machine) -> set[str]:
        """Crates are built from cargo's home, which all of the user's projects fill."""
        return set() if op.verb in _DOWNLOAD_NO_CRATE else self._locked(op, machine)

    def held_in(self, folder: str) -> set[str]:
        return {
            f"{each.name} {each.version}" for each in cargo_files.locked(f"{folder}/Cargo.lock")
        }

    def _locked(self, op: Operation, machine: Machine) -> set[str]:
        crates = cargo_files.locked(self._lock_file(op, machine))
        return {f"{crate.name} {crate.version}" for crate in crates}

    def blind_spot(self, op: Operation, machine: Machine, aftermath: Aftermath) -> str:
        output, old_marks, new_marks = aftermath
        is_silent = not re.search(r"(?m)^ +(?:Installing|Ignored) ", output)
        if _installs_a_download(op) and is_silent and (old_marks or not new_marks):
            return (
                "`cargo install` was silenced, so the crates that it took from its home are unknown"
            )
        return ""

    def identify(self, mark: str) -> Iterable[Package]:
        return super().identify(mark.strip())

    def printed(self, output: str, removed: bool = False) -> Iterable[Package]:
        changes = _PRINTED.findall(output)
        if removed:
            return [Package(name, old) for name, old, _, _ in changes if old]
        added = [_printed_crate(name, new, source) for name, _, new, source in changes]
        return added + [Package(name) for name in _REQUIRED.findall(output)]

    def phases(self, op: Operation, machine: Machine, controls: Mapping[str, str]) -> Phases | None:
        if op.kind is not Kind.IMPLICIT or op.verb == "publish":  # even a dry run needs the network
            return None
        run = Invocation(op.argv, self.offline_env)
        if not self._project_files(op, machine, "Cargo.toml"):
            return Phases((), run)
        fetch = _fetch_command(op)
        targets = [f"--target={target}" for target in op.arguments.values("--target")]
        probes = (
            Invocation((*fetch, "--frozen")),
            Invocation((*fetch, "--frozen", *(targets or ["--target=host-tuple"]))),
            # With an empty home, only a project without downloads can be locked offline.
            Invocation((*fetch, "--offline"), {"CARGO_HOME": f"{machine.scratch}/cargo"}),
        )
        return Phases(fetch, run, probes)


def _installs_a_download(op: Operation) -> bool:
    return op.verb == "install" and bool(op.targets) and not op.arguments.has("--list")


def _printed_crate(name: str, version: str, source: str) -> Package:
    origin = Fact(FactKind.SOURCE, source, f"by way of {name}", serves=(name,))
    return Package(name, version, (origin,) if source else ())


def _only_asks_for_help(op: Operation) -> bool:
    """After `--` or a second operand, `--help` may be meant for the program that is built."""
    if op.verb not in (*_INSTALLS, *_BUILDS, "binstall"):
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
    return None if arguments.has("--offline", "--frozen") else op


def _option_facts(name: str, value: str) -> Iterator[Fact]:
    if name == "--config" and re.match(r"\s*http\.proxy\s*=", value):
        yield Fact(FactKind.PROXY, "http.proxy", name)
    elif name == "--config":
        yield from cargo_files.configuration_facts(files.toml_table(value), name)
    elif name in ("--git", "--index", "--registry") and value != cargo_files.PUBLIC_REGISTRY:
        yield from cargo_files.source_facts(value, name)


def _environment_facts(env: Mapping[str, str]) -> Iterator[Fact]:
    for name, value in env.items():
        if name.startswith("CARGO_REGISTRIES_"):
            yield Fact(FactKind.NEEDED, name, name)
        elif name == "CARGO_REGISTRY_DEFAULT" and value != cargo_files.PUBLIC_REGISTRY:
            yield Fact(FactKind.SOURCE, value, name)


def _fetch_command(op: Operation) -> tuple[str, ...]:
    """The `cargo fetch` for the same project and configuration as `op`."""
    shared = ("-C", "-Z", "--config", "--manifest-path", "--lockfile-path", "--locked")
    words: list[str] = []
    for option in op.arguments.named(*shared):
        words += op.argv[option.start : option.end]
    if "--manifest-path" in "".join(words):  # cargo accepts it only after the subcommand
        return (*op.launcher, "fetch", *words)
    return (*op.launcher, *words, "fetch")


ECOSYSTEM = Cargo()
