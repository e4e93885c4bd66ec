"""How cargo is run, and which crates it has used."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from . import cargo_files, files, locks
from .cargo_registry import HELD_BACK, REGISTRY, index_path
from .installer import Aftermath, Installer, Phases
from .model import Fact, FactKind, Invocation, Kind, Machine, Operation, Package, Release

_PRINTED = re.compile(
    r"^ +(?:Downloaded|Adding|Compiling|(?:Installed|Ignored) package|Updating|Downgrading)"
    r" `?([\w-]+) (?:v\S+ -> )?v([\w.+-]+)(?![\w.+-]| \(/| to )(?: \((registry [^)]+|\w+://[^)]+)\))?",
    re.M,
)
# The version in this line is a requirement, and may be no release.
_REQUIRED = re.compile(r"(?m)^ +Adding ([\w-]+) v\S+ to ")
_CRATE = re.compile(r"(.+?)-(\d+\.\d+\.\d.*)\.crate")
_DOWNLOAD_NO_CRATE = ("add", "remove", "update", "uninstall", "generate-lockfile")


class CargoInstaller(Installer):
    """cargo, whose home holds the crates of all of the user's projects."""

    all_or_nothing = True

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
        return locks.named_in(self._lock_file(op, machine))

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
        marks = _marks(self._lock_file(op, machine))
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
        facts = (*op.ecosystem.command_facts(op), *self.configured_facts(op, machine, ()))
        uses_ssh = any(fact[:2] == (FactKind.NEEDED, "SSH_AUTH_SOCK") for fact in facts)
        return {"CARGO_NET_GIT_FETCH_WITH_CLI": "true"} if uses_ssh else {}

    def stored(self, op: Operation, machine: Machine) -> set[str]:
        """Crates are built from cargo's home, which all of the user's projects fill."""
        return set() if op.verb in _DOWNLOAD_NO_CRATE else _marks(self._lock_file(op, machine))

    def installed_since(self, folder: str, moment: int) -> set[str]:
        return set() if moment else _marks(f"{folder}/Cargo.lock")

    def possible_install(self, machine: Machine) -> str:
        return super().possible_install(machine) and "cargo fetch"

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

    def printed(self, output: str) -> Iterable[Package]:
        added = [_printed_crate(*found) for found in _PRINTED.findall(output)]
        return added + [Package(name) for name in _REQUIRED.findall(output)]

    def phases(self, op: Operation, machine: Machine, controls: Mapping[str, str]) -> Phases | None:
        if op.kind is not Kind.IMPLICIT or op.verb == "publish":  # even a dry run needs the network
            return None
        run = Invocation(op.argv, op.ecosystem.offline_env)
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


def _marks(lock_file: str) -> set[str]:
    return {f"{crate.name} {crate.version}" for crate in cargo_files.locked(lock_file)}


def _installs_a_download(op: Operation) -> bool:
    return op.verb == "install" and bool(op.targets) and not op.arguments.has("--list")


def _printed_crate(name: str, version: str, source: str) -> Package:
    origin = Fact(FactKind.SOURCE, source, f"by way of {name}", serves=(name,))
    return Package(name, version, (origin,) if source else ())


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
