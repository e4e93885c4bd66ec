"""The interface that every package manager implements, and the values it speaks in."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum
from types import MappingProxyType
from typing import NamedTuple, Protocol

from .options import Arguments

UNKNOWN = "\0"  # in an argument: text that is not known until run time
NO_ENV: Mapping[str, str] = MappingProxyType({})


class Kind(Enum):
    INSTALL = "a dependency operation"
    RUNNER = "downloads a package and runs it"
    IMPLICIT = "may download on the way"
    UNCOVERED = "installs with a manager that sfw cannot cover"
    FETCH = "fetches a repository or an archive"
    SCRIPT = "runs a script from the project's manifest"
    CARRIER = "runs another command"
    PUBLISH = "publishes"


class Operation(NamedTuple):
    ecosystem: Ecosystem
    kind: Kind
    program: str
    verb: str
    argv: tuple[str, ...]
    head: int  # argv[:head] starts the manager
    arguments: Arguments
    targets: tuple[str, ...] = ()  # the packages, paths or scripts that it names
    directory: str = ""
    for_tool: bool = False  # the `sfw` tool accepts this verb
    removes: bool = False
    inner: int = 0  # index of the command that it runs; 0 for none
    inner_as: str = ""  # what that command amounts to, when it cannot be prefixed in place
    code: str = ""  # shell text that it runs

    @property
    def launcher(self) -> tuple[str, ...]:
        return self.argv[: self.head]

    @property
    def title(self) -> str:
        return f"{self.program} {self.verb}".strip()


class Task(NamedTuple):
    """An operation inside a larger command, which may have changed directory or variables."""

    op: Operation
    cwd: str = ""
    env: Mapping[str, str] = NO_ENV


class FactKind(Enum):
    REGISTRY = "a registry, which may be the public one"
    SOURCE = "a source that sfw does not check"
    PROXY = "a proxy setting"
    NEEDED = "an environment variable that the manager needs"
    WANTED = "a package that is asked for by name"


class Fact(NamedTuple):
    kind: FactKind
    value: str
    where: str = "the command"
    partial: bool = False  # a registry that serves one scope, or what is already locked
    serves: tuple[str, ...] = ("*",)  # globs for the names that can come from this source


class Package(NamedTuple):
    name: str
    version: str = ""
    sources: tuple[str, ...] = ()  # unchecked places that it, or a dependency of it, came from


class ReleaseAge(NamedTuple):
    hours: float
    cutoff: str  # ISO 8601, UTC

    @classmethod
    def of(cls, hours: float) -> ReleaseAge:
        moment = time.gmtime(max(time.time() - hours * 3600, 0))
        return cls(hours, time.strftime("%Y-%m-%dT%H:%M:%SZ", moment))


class Switch(NamedTuple):
    """How a manager is told to enforce a setting, and what the result should say of it."""

    enforced: bool
    note: str = ""
    env: Mapping[str, str] = NO_ENV
    args: tuple[str, ...] = ()
    conflict: str = ""  # an option of the command that would undo it


class Invocation(NamedTuple):
    argv: tuple[str, ...]
    env: Mapping[str, str] = NO_ENV


class Phases(NamedTuple):
    """A download apart from the program that needs it."""

    fetch: tuple[str, ...]  # empty when there is nothing to fetch
    run: Invocation
    probes: tuple[Invocation, ...] = ()  # offline; when one succeeds, there is nothing to fetch
    run_downloads: bool = False  # the program itself installs, so it stays behind the firewall


class Asker(Protocol):
    def __call__(self, argv: Sequence[str], *, pristine: bool = False) -> str:
        """A program's output. `pristine` hides all configuration, to learn a default."""


class Machine(NamedTuple):
    cwd: str
    env: Mapping[str, str]
    ask: Asker
    scratch: str

    @property
    def home(self) -> str:
        return self.env.get("HOME") or os.path.expanduser("~")

    @property
    def config_home(self) -> str:
        return self.env.get("XDG_CONFIG_HOME") or os.path.join(self.home, ".config")

    def path(self, name: str, base: str = "") -> str:
        name = self.home + name[1:] if name.startswith("~/") else name
        return os.path.normpath(os.path.join(self.cwd, base, name))

    def which(self, program: str) -> str:
        folders = [""] if "/" in program else self.env.get("PATH", os.defpath).split(os.pathsep)
        paths = (self.path(program, folder) for folder in folders)
        return next((p for p in paths if os.path.isfile(p) and os.access(p, os.X_OK)), "")


class Ecosystem:
    """One package manager. Every default here means "this manager has no such thing"."""

    name = ""
    programs: tuple[str, ...] = ()
    tool_operations = ""  # for messages
    example = ""  # an install, less the package's name
    cache_options: tuple[str, ...] = ()
    offline_env: Mapping[str, str] = NO_ENV
    naming_env: Mapping[str, str] = NO_ENV  # makes it print names, where files cannot be seen
    all_or_nothing = False  # its inventory shows a plan, which a failure leaves undone

    def parse(self, program: str, argv: tuple[str, ...], head: int) -> Operation | None:
        raise NotImplementedError

    def normalise(self, name: str) -> str:
        return name.lower()

    def command_facts(self, op: Operation) -> Iterator[Fact]:
        """What the command line alone says."""
        for option in op.arguments.options:
            if "proxy" in option.name.lower():
                yield Fact(FactKind.PROXY, option.name)
            elif option.name in self.cache_options:
                yield Fact(FactKind.SOURCE, f"the cache in {option.value}", option.name)

    def configured_facts(
        self, op: Operation, machine: Machine, arrived: Sequence[Package]
    ) -> Iterable[Fact]:
        """What the environment, configuration, manifests and lock files add."""
        return ()

    def is_public(self, url: str, op: Operation, machine: Machine) -> bool:
        return False

    def version(self, op: Operation, machine: Machine) -> tuple[int, ...]:
        return version_in(machine.ask([*op.launcher, "--version"]))

    def environment(self, op: Operation, machine: Machine, attended: bool) -> Mapping[str, str]:
        return NO_ENV

    def cache_variable(self, op: Operation, machine: Machine) -> str:
        return ""

    def cache_users(self, op: Operation, machine: Machine) -> list[str]:
        """Files that may point into the cache after the run."""
        return []

    def reused(self, op: Operation, machine: Machine, output: str) -> str:
        """The store that packages came from without a request, if any."""
        return ""

    def age(self, op: Operation, machine: Machine, gate: ReleaseAge) -> Switch:
        return Switch(False, f"{self.name} has no such switch")

    def no_scripts(self, op: Operation, machine: Machine) -> Switch:
        return Switch(False, f"{self.name} has no such switch")

    def inventory(self, op: Operation, machine: Machine) -> set[str]:
        """A mark for each package on disk, which changes when it is installed again."""
        return set()

    def identify(self, mark: str) -> Iterable[Package]:
        name, _, version = mark.partition(" ")
        return [Package(name, version)]

    def printed(self, output: str, removed: bool = False) -> Iterable[Package]:
        """The packages that the manager's output says were added, or removed."""
        return ()

    def printed_sources(self, output: str) -> Iterable[str]:
        """The URLs and repositories that the manager's output says it fetched from."""
        return ()

    def scripts(self, op: Operation, manifest: str) -> list[str]:
        """The shell text that a SCRIPT operation runs, given package.json."""
        return []

    def on_the_way(self, op: Operation, cwd: str) -> Operation | None:
        """The download that a SCRIPT or CARRIER operation starts in this project, by its files."""
        return None

    def is_local(self, op: Operation, cwd: str) -> bool:
        """True when a runner will find its program in the project."""
        return False

    def phases(self, op: Operation, machine: Machine, controls: Mapping[str, str]) -> Phases | None:
        """`controls` holds the variables that choose the cache and the versions."""
        return None


def git_needs(where: str, ssh: bool) -> Iterator[Fact]:
    yield Fact(FactKind.NEEDED, "GIT_CONFIG_*", where)
    if ssh:
        yield Fact(FactKind.NEEDED, "SSH_AUTH_SOCK", where)


def version_in(text: str) -> tuple[int, ...]:
    found = re.search(r"\d+(?:\.\d+)+", text)
    return tuple(map(int, found[0].split("."))) if found else ()


def label(name: str, version: tuple[int, ...]) -> str:
    return f"{name} {'.'.join(map(str, version)) or '(version unknown)'}"


def too_old(name: str, version: tuple[int, ...], since: tuple[int, ...]) -> Switch:
    return Switch(False, f"{label(name, version)} has no such switch; {label(name, since)} has")


LOCKED = Switch(False, "the versions come from a lock file")
