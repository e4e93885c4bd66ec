"""How cargo is run, and which crates it has used."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from glob import glob

from . import cargo_files, files
from .cargo import BUILDS
from .cargo_registry import home
from .facts import Fact, OtherProxy, Source, Variable, only
from .installer import Additions, Aftermath, Compiler, Hook, Phases, Places, Setup
from .model import Invocation, Kind, Machine, Mark, Operation, Package

_PRINTED = re.compile(
    r"^ +(?:Downloaded|Adding|Compiling|(?:Installed|Ignored) package|Updating|Downgrading)"
    r" `?([\w-]+) (?:v\S+ -> )?v([\w.+-]+)(?![\w.+-]| \(/| to )(?: \((registry [^)]+|\w+://[^)]+)\))?",
    re.M,
)
# The version in this line is a requirement, and may be no release.
_REQUIRED = re.compile(r"(?m)^ +Adding ([\w-]+) v\S+ to ")
_CRATE = re.compile(r"(.+?)-(\d+\.\d+\.\d.*)\.crate")
_IN_ONE_STEP = ("install", "publish")  # these cannot fetch first, and then compile offline
_PARTS_OF_A_PROJECT = ("target", "src", "tests", "examples", "benches", "build.rs")
_DOWNLOAD_NO_CRATE = ("add", "remove", "update", "uninstall", "generate-lockfile")


class CargoInstaller(Compiler):
    """cargo, whose home holds the crates of all of the user's projects."""

    all_or_nothing = True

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
        paths += [f"{home(machine)}/{name}" for name in ("config.toml", "config")]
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
                if not isinstance(fact, OtherProxy) or path in given:
                    yield fact
        yield from _environment_facts(machine.env)
        for path in self._project_files(op, machine, "Cargo.toml"):
            yield from cargo_files.manifest_facts(path, op.removed_targets)
        yield from cargo_files.lock_facts(self._lock_file(op, machine))

    def inventory(self, op: Operation, machine: Machine) -> set[Mark]:
        """The crates in the lock file. One gets a second mark once it is in cargo's home."""
        indexes = files.children(f"{home(machine)}/registry/cache")
        marks = _marks(self._lock_file(op, machine))
        if op.verb == "install" and not _is_offline(op):  # its home is its own
            names = (name for index in indexes for name in files.names(index))
            found = filter(None, map(_CRATE.fullmatch, names))
            marks |= {Mark(name=each[1], version=each[2]) for each in found}
        archives = (
            m._replace(file=f"{i}/{m.name}-{m.version}.crate") for m in marks for i in indexes
        )
        return marks | {mark for mark in archives if os.path.exists(mark.file)}

    def places(self, op: Operation, machine: Machine) -> Places:
        manifests = self._project_files(op, machine, "Cargo.toml")
        paths = filter(None, [*manifests, self._lock_file(op, machine)])
        projects = list(map(os.path.dirname, paths))
        destinations = list(self._destinations(op, machine))
        # These are for a project that is a home, say, and so cannot be given whole.
        parts = [f"{folder}/{name}" for folder in projects for name in _PARTS_OF_A_PROJECT]
        crates = [f"{home(machine)}/{name}" for name in ("registry", "git", "bin")]
        return Places(
            target=[*projects, *destinations, machine.cwd][0],
            projects=projects,
            destinations=destinations,
            project_files=self._written_files(op, machine, manifests),
            lock_files=[self._lock_file(op, machine)],
            pin_files=[f"{self._root(op, machine)}/.crates.toml"],
            build_outputs=[*parts[:1], *filter(os.path.exists, parts)],
            local_sources=list(
                cargo_files.local_folders([*manifests, *self._patches(op, machine)])
            ),
            settings_files=[*(path for path, _ in self._configuration(op, machine)), *crates],
        )

    def _destinations(self, op: Operation, machine: Machine) -> Iterator[str]:
        for name in ("target-dir", "build-dir"):
            yield from self._folders(op, machine, "build", name)
        yield from map(machine.path, op.arguments.values("--target-dir", "--artifact-dir"))
        if op.verb == "install":
            yield f"{self._root(op, machine)}/bin"
        elif op.verb == "vendor":
            yield machine.path(op.arguments.operand(1) or "vendor", op.directory)
        elif op.verb == "uninstall":
            yield self._root(op, machine)

    def _folders(self, op: Operation, machine: Machine, *keys: str) -> Iterator[str]:
        """The folders that one setting names, the highest rank first."""
        variable = "_".join(("cargo", *keys)).upper().replace("-", "_")
        for name in (variable.replace("BUILD_TARGET", "TARGET"), variable):
            yield from map(machine.path, filter(None, [machine.env.get(name)]))
        for path, configuration in self._configuration(op, machine):
            if value := files.table(configuration, *keys[:-1]).get(keys[-1]):
                yield machine.path(str(value).partition("{")[0], f"{os.path.dirname(path)}/..")

    def _root(self, op: Operation, machine: Machine) -> str:
        """Where `cargo install` puts its programs."""
        chosen = [*op.arguments.values("--root"), *self._folders(op, machine, "install", "root")]
        return machine.path(chosen[0]) if chosen else home(machine)

    def _written_files(self, op: Operation, machine: Machine, manifests: list[str]) -> list[str]:
        if op.verb == "install":
            return [f"{self._root(op, machine)}/.crates{end}" for end in (".toml", "2.json")]
        lock_files = [f"{os.path.dirname(path)}/Cargo.lock" for path in manifests]
        members = cargo_files.local_folders(manifests) if op.verb == "add" else []
        return [*manifests, *lock_files, *(f"{folder}/Cargo.toml" for folder in members)]

    def _patches(self, op: Operation, machine: Machine) -> Iterator[str]:
        """The manifests of the folders that its configuration puts in a dependency's place."""
        for path, configuration in self._configuration(op, machine):
            above = os.path.dirname(os.path.dirname(path))
            for keys, value in files.leaves(configuration):
                if keys[-1] in ("path", "paths", "directory", "local-registry"):
                    yield machine.path(f"{value}/Cargo.toml", above)

    def compiles(self, op: Operation, machine: Machine) -> bool:
        if op.verb == "install":
            return not op.arguments.has("--list")
        aliases = (files.table(each, "alias") for _, each in self._configuration(op, machine))
        is_an_alias = f"CARGO_ALIAS_{op.verb.upper()}" in machine.env
        is_known = op.verb in BUILDS or is_an_alias or any(op.verb in each for each in aliases)
        return is_known and op.verb not in ("metadata", "tree")

    def with_install_code(self, op: Operation, machine: Machine) -> Iterable[Package]:
        indexes = files.children(f"{home(machine)}/registry/src")
        for name, version in {(mark.name, mark.version) for mark in self.inventory(op, machine)}:
            texts = (files.text(f"{index}/{name}-{version}/Cargo.toml") for index in indexes)
            scripts = (os.path.exists(f"{index}/{name}-{version}/build.rs") for index in indexes)
            if any(scripts) or re.search(r'(?m)^(?:build = "|proc.macro = true)', "".join(texts)):
                yield Package(name, version)

    def hooks(self, op: Operation, machine: Machine, hook: Hook) -> Additions:
        """cargo downloads all its crates before it compiles the first."""
        if op.verb not in _IN_ONE_STEP:
            return Additions()
        wrapper = machine.env.get("RUSTC_WRAPPER")
        return Additions({"RUSTC_WRAPPER": hook("rustc", [wrapper] if wrapper else [])})

    def program_hook(self, op: Operation, machine: Machine) -> tuple[str, Sequence[str]]:
        if op.verb in BUILDS and op.verb not in ("run", "t", "test", "bench"):
            return "", ()
        configurations = [each for _, each in self._configuration(op, machine)]
        chosen = [op.arguments.last("--target"), machine.env.get("CARGO_BUILD_TARGET")]
        chosen += (files.table(each, "build").get("target") for each in configurations)
        target = next((each for each in chosen if each and isinstance(each, str)), "")
        triple = target or "".join(re.findall(r"host: (\S+)", machine.ask(["rustc", "-vV"], "/")))
        variable = f"CARGO_TARGET_{re.sub('[-.]', '_', triple.upper())}_RUNNER"
        runners = [machine.env.get(variable)]
        for platform, table in (
            p for c in configurations for p in files.table(c, "target").items()
        ):
            # cargo alone can evaluate a `cfg`. One for another system goes with a chosen target.
            if platform in (triple, "cfg(all())", "cfg(unix)") or (target and "cfg(" in platform):
                runners.append(files.table(table).get("runner"))
        runner: str | list[str] = next(filter(None, runners), [])
        return variable, runner.split() if isinstance(runner, str) else runner

    def files_of(self, op: Operation, machine: Machine, mark: Mark) -> Iterable[str]:
        """A crate is in the home for all projects, so it counts only once it has come there."""
        crate = f"{mark.name}-{mark.version}"
        patterns = (f"cache/*/{crate}.crate", f"src/*/{crate}") if mark.file else ()
        registry = f"{home(machine)}/registry"
        return [f"{registry}/{name}" for each in patterns for name in glob(each, root_dir=registry)]

    def additions(self, op: Operation, machine: Machine, setup: Setup) -> Additions:
        """cargo's own git wants the ssh agent, which the sandbox hides. Real git does not."""
        facts = (*op.facts, *self.configured_facts(op, machine, ()))
        uses_ssh = any(each.name == "SSH_AUTH_SOCK" for each in only(Variable, facts))
        env = {"CARGO_NET_GIT_FETCH_WITH_CLI": "true"} if uses_ssh else {}
        if op.verb in _IN_ONE_STEP and not _is_offline(op):
            needs_login = any("git" not in source.where for source in only(Source, facts))
            env["CARGO_HOME"] = self._throwaway_home(machine, needs_login)
            env["CARGO_INSTALL_ROOT"] = self._root(op, machine)
        return Additions(env)

    def _throwaway_home(self, machine: Machine, needs_login: bool) -> str:
        """With it every crate passes the relay, and no build can change another project's."""
        folder = f"{machine.scratch}/tmp/cargo"
        os.makedirs(folder, exist_ok=True)
        for start in ("config", *["credentials"] * needs_login):
            for name in (start, f"{start}.toml"):
                with suppress(OSError):
                    shutil.copyfile(f"{home(machine)}/{name}", f"{folder}/{name}")
        return folder

    def stored(self, op: Operation, machine: Machine) -> set[Mark]:
        """Crates are built from cargo's home, which all of the user's projects fill."""
        return set() if op.verb in _DOWNLOAD_NO_CRATE else _marks(self._lock_file(op, machine))

    def installed_since(self, folder: str, moment: int) -> set[Mark]:
        if not moment:
            return _marks(f"{folder}/Cargo.lock")
        crates = cargo_files.compiled_since(folder, moment)
        return {Mark(name=crate.name, version=crate.version) for crate in crates}

    def possible_install(self, machine: Machine) -> str:
        return super().possible_install(machine) and "cargo fetch"

    def blind_spot(self, op: Operation, machine: Machine, aftermath: Aftermath) -> str:
        is_silent = not re.search(r"(?m)^ +(?:Installing|Ignored) ", aftermath.output)
        if _installs_a_download(op) and _is_offline(op) and is_silent:
            return (
                "`cargo install` was silenced, so the crates that it took from its home are unknown"
            )
        return ""

    def printed(self, output: str) -> Iterable[Package]:
        added = [_printed_crate(*found) for found in _PRINTED.findall(output)]
        return added + [Package(name) for name in _REQUIRED.findall(output)]

    def phases(self, op: Operation, machine: Machine, controls: Mapping[str, str]) -> Phases | None:
        if op.kind is not Kind.IMPLICIT or op.verb in _IN_ONE_STEP:
            return None
        run = Invocation(op.argv, op.grammar.offline_env)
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
        if _is_offline(op):  # nothing is fetched, but sfw is asked about the crates that it locks
            lock = ("tree" if word == "fetch" else word for word in fetch)
            fetch = (
                *lock,
                "--quiet",
                "--depth=0",
                "--frozen" if "--frozen" in op.argv else "--offline",
            )
        return Phases(fetch, run, probes)


def _marks(lock_file: str) -> set[Mark]:
    return {Mark(name=crate.name, version=crate.version) for crate in cargo_files.locked(lock_file)}


def _installs_a_download(op: Operation) -> bool:
    return op.verb == "install" and bool(op.targets) and not op.arguments.has("--list")


def _is_offline(op: Operation) -> bool:
    return op.arguments.has("--offline", "--frozen")


def _printed_crate(name: str, version: str, source: str) -> Package:
    origin = Source(source, f"by way of {name}", serves=(name,))
    return Package(name, version, (origin,) if source else ())


def _environment_facts(env: Mapping[str, str]) -> Iterator[Fact]:
    for name, value in env.items():
        if name.startswith("CARGO_REGISTRIES_"):
            yield Variable(name, name)
        elif name == "CARGO_REGISTRY_DEFAULT" and value != cargo_files.PUBLIC_REGISTRY:
            yield Source(value, name)


def _fetch_command(op: Operation) -> tuple[str, ...]:
    """The `cargo fetch` for the same project and configuration as `op`."""
    shared = ("-C", "-Z", "--config", "--manifest-path", "--lockfile-path", "--locked")
    words: list[str] = []
    for option in op.arguments.named(*shared):
        words += op.argv[option.start : option.end]
    if "--manifest-path" in "".join(words):  # cargo accepts it only after the subcommand
        return (*op.launcher, "fetch", *words)
    return (*op.launcher, *words, "fetch")
