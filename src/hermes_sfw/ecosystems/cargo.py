"""cargo."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from types import MappingProxyType

from ..text.durations import age_in_hours
from . import files
from .model import (
    LOCKED,
    UNKNOWN,
    Ecosystem,
    Fact,
    FactKind,
    Invocation,
    Kind,
    Machine,
    Operation,
    Package,
    Phases,
    ReleaseAge,
    Switch,
    git_needs,
    label,
    too_old,
)
from .options import Grammar

_GRAMMAR = Grammar("""
    -C -F -Z -j -p -s --artifact-dir --base --bench --bin --branch --color --config --example
    --exclude --explain --features --git --index --jobs --lockfile-path --manifest-path
    --message-format --package --path --precise --profile --registry --rename --rev --root --sync
    --tag --target --target-dir --test --vers --version
""")
_FOR_TOOL = ("add", "remove", "fetch", "update", "install", "uninstall", "vendor")
# Any other subcommand, an alias or an extension included, may build and so download.
_INERT = """
    audit clean config fmt help init locate-project login logout new owner pkgid read-manifest
    report search sort verify-project version yank
""".split()
_PRINTED = re.compile(
    r"^ +(?:Downloaded|Adding|Compiling|Installed package|Updating|Downgrading) `?([\w-]+) "
    r"(?:v(\S+) -> )?v([\w.+-]+)(?![\w.+-]| \(/)",
    re.M,
)
_LOCKED = re.compile(r'name = "([^"]+)"\s+version = "([^"]+)"\s+source = "([^"]+)"')
_PUBLIC = "registry+https://github.com/rust-lang/"
_DEPENDENCIES = {"dependencies", "dev-dependencies", "build-dependencies", "patch", "unparsed"}


class Cargo(Ecosystem):
    name = "cargo"
    example = "cargo install"
    programs = ("cargo",)
    tool_operations = "add, remove, fetch, update, install, uninstall, vendor"
    all_or_nothing = True
    offline_env = MappingProxyType({"CARGO_NET_OFFLINE": "true"})

    def parse(self, program: str, argv: tuple[str, ...], head: int) -> Operation | None:
        head += "".join(argv[head : head + 1]).startswith("+")
        word = _GRAMMAR.read(argv, head, 1).operand(0)
        verb = "?" if UNKNOWN in word else {"rm": "remove", "r": "run"}.get(word, word)
        arguments = _GRAMMAR.read(argv, head, 2 if verb == "run" else None)
        asks = arguments.has("-h", "--help", "-V", "--list") or argv[-1] == "--version"
        if not verb or verb in _INERT or (asks and "--" not in argv and len(arguments.places) < 2):
            return None
        op = Operation(self, Kind.IMPLICIT, program, verb, argv, head, arguments)
        op = op._replace(directory=arguments.last("-C"))
        if verb in (*_FOR_TOOL, "generate-lockfile", "info", "?"):
            if arguments.has("-h", "--help"):
                return None
            return op._replace(
                kind=Kind.INSTALL,
                targets=arguments.operands[1:] if verb != "vendor" else (),
                for_tool=verb in _FOR_TOOL,
                removes=verb in ("remove", "uninstall"),
            )
        if verb == "binstall":
            return op._replace(kind=Kind.UNCOVERED, targets=arguments.operands[1:])
        if verb == "publish" and not arguments.has("-n", "--dry-run"):
            return op._replace(kind=Kind.PUBLISH)
        return None if arguments.has("--offline", "--frozen") else op

    def normalise(self, name: str) -> str:
        return name.lower().replace("_", "-")

    def command_facts(self, op: Operation) -> Iterator[Fact]:
        for name, value, *_ in op.arguments.options:
            if value and name == "--config" and re.match(r"\s*http\.proxy\s*=", value):
                yield Fact(FactKind.PROXY, "http.proxy", name)
            elif value and name == "--config":
                yield from _config_facts(files.toml_table(value), name)
            elif value and name in ("--git", "--index", "--registry") and value != "crates-io":
                yield from _source(value, name)
        for target in () if op.removes else op.targets:
            yield Fact(FactKind.WANTED, target.partition("@")[0])

    def _home(self, machine: Machine) -> str:
        return machine.path(machine.env.get("CARGO_HOME") or "~/.cargo")

    def _project(self, op: Operation, machine: Machine, name: str) -> list[str]:
        if op.verb in ("install", "uninstall", "info") and not op.arguments.has("--path"):
            return []
        folder = os.path.dirname(op.arguments.last("--manifest-path"))
        if op.verb == "install":
            folder = op.arguments.last("--path")
        return files.upwards(machine.path(folder, op.directory), name)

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
        for path, configuration in self._configuration(op, machine):
            given = path in map(machine.path, op.arguments.values("--config"))
            for fact in _config_facts(configuration, path):
                if given or fact.kind is not FactKind.PROXY:  # sfw's own variable outranks a file
                    yield fact
        for name, value in machine.env.items():
            if name.startswith("CARGO_REGISTRIES_"):
                yield Fact(FactKind.NEEDED, name)
            elif name == "CARGO_REGISTRY_DEFAULT" and value != "crates-io":
                yield Fact(FactKind.SOURCE, value, name)
        for path in self._project(op, machine, "Cargo.toml"):
            manifest = files.toml_table(files.text(path))
            for name, wanted in files.table(manifest, "dependencies").items():
                if not (op.removes and name in op.targets):
                    yield Fact(FactKind.WANTED, str(files.table(wanted).get("package", name)), path)
            for keys, value in files.leaves(manifest):
                foreign = keys[-1] in ("git", "registry", "registry-index") and value != "crates-io"
                if foreign and _DEPENDENCIES & set(keys[:-2] or keys[:1] * (keys[0] == "unparsed")):
                    yield from _source(value, path, keys[-2] if keys[0] != "unparsed" else "*")
        for path in self._project(op, machine, "Cargo.lock")[:1]:
            for name, _, source in _LOCKED.findall(files.text(path)):
                if not source.startswith(_PUBLIC):
                    yield from _source(source, path, name)

    def reused(self, op: Operation, machine: Machine, output: str) -> str:
        if op.verb in ("add", "remove", "update", "uninstall", "generate-lockfile"):
            return ""
        needed = {package.name for package in self.printed(output)}
        for path in self._project(op, machine, "Cargo.lock")[:1]:
            needed |= {name for name, _, _ in _LOCKED.findall(files.text(path))}
        fetched = set(re.findall(r"(?m)^ +Downloaded ([\w-]+) v", output))
        return "cargo's home" if needed - fetched else ""

    def age(self, op: Operation, machine: Machine, gate: ReleaseAge) -> Switch:
        version, variable = self.version(op, machine), "CARGO_REGISTRY_GLOBAL_MIN_PUBLISH_AGE"
        if version < (1, 100):
            return too_old("cargo", version, (1, 100))
        if op.arguments.has("--locked", "--frozen"):
            return LOCKED
        own = [(machine.env.get(variable, ""), variable)]
        for path, configuration in self._configuration(op, machine):
            own.append(
                (str(files.table(configuration, "registry").get("global-min-publish-age")), path)
            )
        for value, where in own:
            if age_in_hours(value, "d") >= gate.hours:
                return Switch(True, f"the stricter setting in {where}")
        return Switch(
            True, label("cargo", version), {variable: f"{round(gate.hours * 60)} minutes"}
        )

    def inventory(self, op: Operation, machine: Machine) -> set[str]:
        cache = f"{self._home(machine)}/registry/cache"
        crates = (name for index in files.names(cache) for name in files.names(f"{cache}/{index}"))
        marks = {re.sub(r"-(\d+\.\d+\.\d+.*)\.crate$", r" \1", crate) for crate in crates}
        for path in self._project(op, machine, "Cargo.lock")[:1]:
            marks |= {
                f"{name} {version} " for name, version, _ in _LOCKED.findall(files.text(path))
            }
        return marks

    def identify(self, mark: str) -> Iterable[Package]:
        return super().identify(mark.strip())

    def printed(self, output: str, removed: bool = False) -> Iterable[Package]:
        found = _PRINTED.findall(output)
        return [
            Package(name, old if removed else new) for name, old, new in found if old or not removed
        ]

    def phases(self, op: Operation, machine: Machine, controls: Mapping[str, str]) -> Phases | None:
        if op.kind is not Kind.IMPLICIT or op.verb == "publish":  # it cannot rehearse offline
            return None
        run = Invocation(op.argv, self.offline_env)
        if not self._project(op, machine, "Cargo.toml"):
            return Phases((), run)
        shared = ("-C", "-Z", "--config", "--manifest-path", "--lockfile-path", "--locked")
        options = [
            w for o in op.arguments.options if o.name in shared for w in op.argv[o.start : o.end]
        ]
        fetch = (*op.launcher, *options, "fetch")
        if "--manifest-path" in "".join(options):
            fetch = (*op.launcher, "fetch", *options)
        targets = [f"--target={target}" for target in op.arguments.values("--target")]
        probes = (
            Invocation((*fetch, "--frozen")),
            Invocation((*fetch, "--frozen", *(targets or ["--target=host-tuple"]))),
            # With an empty home, only a project without downloads can be locked offline.
            Invocation((*fetch, "--offline"), {"CARGO_HOME": f"{machine.scratch}/cargo"}),
        )
        return Phases(fetch, run, probes)


def _source(value: str, where: str, serves: str = "*") -> Iterator[Fact]:
    yield Fact(FactKind.SOURCE, value, where, serves=(serves,))
    yield from git_needs(where, ssh="ssh://" in value)


def _config_facts(configuration: files.Table, where: str) -> Iterator[Fact]:
    for keys, value in files.leaves(configuration):
        if keys in (("http", "proxy"), ("unparsed", "proxy")):
            yield Fact(FactKind.PROXY, "http.proxy", where)
        elif keys == ("registry", "default") and value != "crates-io":
            yield Fact(FactKind.SOURCE, value, where)
        elif keys[0] in ("source", "patch", "unparsed") and keys[-1] in ("registry", "git"):
            yield from _source(value, where)


ECOSYSTEM = Cargo()
