"""A manager's grammar, and the values that grammars and installers share."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from enum import Enum
from types import MappingProxyType
from typing import NamedTuple

from ..shell.syntax import HOLE
from . import files
from .facts import Fact, OtherProxy, Source, Wanted, only
from .options import Arguments

UNKNOWN_VERB = "?"  # the verb comes from an expansion, as in `npm $ACTION`
NO_ENV: Mapping[str, str] = MappingProxyType({})


class Kind(Enum):
    """What an operation does, which decides how the guard treats it."""

    INSTALL = "a dependency operation"
    RUNNER = "downloads a package and runs it"
    IMPLICIT = "may download on the way"
    TASK = "runs the project's tasks, which may install"
    RECIPE = "runs tasks from a file, and is a TASK if that file mentions a manager"
    FRONT = "is a front end that starts a manager"
    LOOK_UP = "asks the manager or the registry a question"
    UNCOVERED = "installs with a manager that sfw cannot cover"
    FETCH = "fetches a repository or an archive"
    SCRIPT = "runs a script from the project's manifest"
    CARRIER = "runs another command"
    PUBLISH = "publishes"


class Operation(NamedTuple):
    """What one command asks of a package manager."""

    grammar: Grammar  # the manager that read the command
    kind: Kind  # whether and how it downloads
    program: str  # the plain name: `pip` for `python3 -m pip`
    verb: str  # in its standard spelling: `install` for `npm i`
    argv: tuple[str, ...]  # the whole command
    head: int  # the index of the manager's first argument
    arguments: Arguments  # the manager's own options and operands
    targets: tuple[str, ...] = ()  # the packages, paths or scripts that it names
    directory: str = ""  # the folder that an option such as `--prefix` chooses
    for_tool: bool = False  # the `sfw` tool accepts this verb
    removes: bool = False  # the targets are uninstalled
    inner: int = 0  # the index of the command that it runs; 0 for none
    inner_as: str = ""  # what that command amounts to, when it cannot be prefixed in place
    code: str = ""  # shell text that it runs
    is_unlisted: bool = False  # the verb is in none of our tables, so it is taken for an install

    @property
    def launcher(self) -> tuple[str, ...]:
        """The words that start the manager, such as `python3 -m pip`."""
        return self.argv[: self.head]

    @property
    def added_targets(self) -> tuple[str, ...]:
        """The targets, unless the operation removes them."""
        return () if self.removes else self.targets

    @property
    def removed_targets(self) -> tuple[str, ...]:
        """The targets, if the operation removes them."""
        return self.targets if self.removes else ()

    @property
    def facts(self) -> list[Fact]:
        """What the command line alone says."""
        return list(self.grammar.command_facts(self))

    @property
    def wanted(self) -> list[Wanted]:
        """The packages that it asks for by name."""
        return only(Wanted, self.facts)

    @property
    def runs_a_program(self) -> bool:
        """Whether the manager goes on to run code that is the user's own choice."""
        is_implied = self.kind is Kind.IMPLICIT and (self.inner or self.grammar.fetches_imports)
        return self.kind is Kind.RUNNER or bool(is_implied)

    @property
    def title(self) -> str:
        """The operation's name in messages, such as `npm install`."""
        return f"{self.program} {self.verb}".strip()


class Package(NamedTuple):
    """A package that was installed or downloaded."""

    name: str  # as the manager reports it
    version: str = ""  # empty when it is not known
    facts: tuple[Fact, ...] = ()  # where it, or a dependency of it, came from, if not the registry


class Release(NamedTuple):
    """One version of one package, with the name spelled as its registry compares it."""

    registry: str
    name: str
    version: str

    def __str__(self) -> str:
        return f"{self.name}@{self.version}"


class Mark(NamedTuple):
    """A sign that a package is on this machine. Installing the package again gives another."""

    time: int = 0  # when `folder` came, in nanoseconds
    folder: str = ""  # the package's own, such as its `.dist-info`
    file: str = ""  # without one: an archive of it, or a file that lists it
    name: str = ""  # without one, too
    version: str = ""


class Invocation(NamedTuple):
    """A command to start."""

    argv: tuple[str, ...]  # the program and its arguments
    env: Mapping[str, str] = NO_ENV  # variables to add


class Asker:
    """Runs a program to learn something. This base class runs none, and so learns nothing."""

    def __call__(self, argv: Sequence[str], cwd: str = "") -> str:
        """A program's output. `cwd` keeps it out of the project, whose plugins must not run."""
        return ""

    def default(self, argv: Sequence[str]) -> str:
        """The addresses that a program prints when all configuration is hidden from it."""
        return ""

    def first_address(self, argv: Sequence[str]) -> str:
        """Where a program first tries to connect when all configuration is hidden from it."""
        return ""


class Machine(NamedTuple):
    """The place where an operation runs."""

    cwd: str  # the command's working directory
    env: Mapping[str, str]  # the command's variables
    ask: Asker  # runs a program and returns its output
    scratch: str  # a temporary folder for this run
    mirrors: Sequence[str] = ()  # the user's setting

    @property
    def home(self) -> str:
        """The user's home folder."""
        return self.env.get("HOME") or os.path.expanduser("~")

    @property
    def config_home(self) -> str:
        """The folder for the user's configuration files."""
        return self.env.get("XDG_CONFIG_HOME") or os.path.join(self.home, ".config")

    @property
    def cache_home(self) -> str:
        """The folder for the user's caches."""
        return self.env.get("XDG_CACHE_HOME") or os.path.join(self.home, ".cache")

    def path(self, name: str, base: str = "") -> str:
        """The absolute path for `name`, which may start with `~/` or be relative to `base`."""
        if name == "~" or name.startswith("~/"):
            name = self.home + name.removeprefix("~")
        return os.path.normpath(os.path.join(self.cwd, base, name))

    def which(self, program: str) -> str:
        """The path of `program` on the command's PATH; empty when it is not there."""
        folders = [""] if "/" in program else self.env.get("PATH", os.defpath).split(os.pathsep)
        paths = (self.path(program, folder) for folder in folders)
        return next((p for p in paths if os.path.isfile(p) and os.access(p, os.X_OK)), "")


class Registry:
    """A public registry, whose downloads sfw checks. The managers tell us its addresses."""

    name = ""  # as package URLs, the log and the ledger spell it
    built_in: tuple[str, ...] = ()  # what a new environment has; the first marks one as new

    def normalise(self, name: str) -> str:
        """The spelling under which it compares package names. It is never one to ask with."""
        return name

    def addresses(self, machine: Machine) -> Iterator[str]:
        """Its URLs, the index first. Each may cost a question to a manager."""
        return iter(())

    def index(self, machine: Machine) -> str:
        """The URL of its index; empty if no manager tells."""
        return next(filter(None, self.addresses(machine)), "").rstrip("/")

    def is_public(self, url: str, machine: Machine) -> bool:
        """Whether `url` belongs to it."""
        wanted = files.origin(url)
        return wanted.startswith("https://") and wanted in map(
            files.origin, self.addresses(machine)
        )

    def restore_index(self, machine: Machine, names: Iterable[str]) -> None:
        """Undo what the relay changed in these packages' indexes, if the user's cache has them."""

    def release(self, package: Package) -> Release:
        """The key under which one of its packages is compared and remembered."""
        return Release(self.name, self.normalise(package.name), package.version)


class Grammar:
    """A manager's grammar: what its commands mean. It starts no process.

    Every default here means "this manager has no such thing".
    """

    name = ""  # for messages and the log
    programs: tuple[str, ...] = ()  # the plain names that start it
    registry = Registry()  # the public one that it uses by default
    tool_operations = ""  # the verbs that the `sfw` tool accepts, for messages
    example = ""  # an install command, without the package's name
    cache_options: tuple[str, ...] = ()  # options that choose another cache

    # How a task leads it to the net or the door, and sees that it has downloaded.
    proxy_variables: tuple[str, ...] = ()  # its own, which outrank a proxy in its files
    no_proxy_variables: tuple[str, ...] = ()  # the same for the hosts that it reaches directly
    offline_env: Mapping[str, str] = NO_ENV  # variables that stop it from downloading
    closed_cache = ""  # its cache's variable, if it would install from there with no network
    fetched = ""  # a glob for what only a download puts into that cache
    traces: tuple[str, ...] = ()  # globs, below the home, of folders that change when it downloads
    look_up_hosts: tuple[str, ...] = ()  # globs for hosts that it asks, and that serve no package
    naming_env: Mapping[str, str] = NO_ENV  # makes it print each package, for remote runs
    can_link_to_cache = True  # false where the cache holds only what has to be unpacked
    has_own_store = False  # it keeps archives for all of the user's projects, whatever its cache
    quick_verbs: Sequence[str] = ()  # a shim passes these on unread: they never reach a registry
    fetches_imports = False  # it downloads while a program runs, whatever that program imports
    rebuilds_for_new_path = False  # it builds the project again whenever PATH has changed

    @property
    def variable_prefix(self) -> str:
        """How the names of the manager's own variables start, in lower case."""
        return f"{self.name}_"

    @property
    def is_covered_manager(self) -> bool:
        """False for task runners, front ends and what sfw cannot cover, which have no example."""
        return bool(self.example)

    def parse(self, program: str, argv: tuple[str, ...], head: int) -> Operation | None:
        """The operation in `argv`, whose arguments start at `head`; None if it is no concern."""
        raise NotImplementedError

    def command_facts(self, op: Operation) -> Iterator[Fact]:
        """What the command line alone says."""
        for option in op.arguments.options:
            if "proxy" in option.name.lower():
                yield OtherProxy(option.name)
            elif option.name in self.cache_options:
                yield Source(f"the cache in {option.value}", option.name)

    def closed_env(self, door: str) -> Mapping[str, str]:
        """Variables that make each download fail at once. `door` is a URL that answers 403."""
        return NO_ENV

    def scripts(self, op: Operation, manifest: files.Table) -> list[str]:
        """The shell text that a SCRIPT or PUBLISH operation runs, given package.json."""
        return []

    def resolved(self, op: Operation, cwd: str) -> Operation:
        """`op` as the files in this project make it: `yarn x` may be a script or a verb."""
        return op

    def stands_for(self, op: Operation, cwd: str) -> Iterable[Sequence[str]]:
        """The commands that a FRONT operation starts in this project."""
        return ()

    def on_the_way(self, op: Operation, cwd: str) -> Operation | None:
        """The download that a SCRIPT or CARRIER operation starts in this project, by its files."""
        return None

    def is_local(self, op: Operation, cwd: str) -> bool:
        """True when a runner will find its program in the project."""
        return False


def known_verb(word: str) -> str:
    """`word`, or UNKNOWN_VERB when part of it is not known until run time."""
    return UNKNOWN_VERB if HOLE in word else word


def unlisted(op: Operation) -> Operation:
    """`op` as an install, since its verb is not known to download nothing."""
    return op._replace(kind=Kind.INSTALL, targets=(), is_unlisted=True)


def version_in(text: str) -> tuple[int, ...]:
    """The first dotted number in `text`; empty when there is none."""
    found = re.search(r"\d+(?:\.\d+)+", text)
    return tuple(map(int, found[0].split("."))) if found else ()


def label(name: str, version: tuple[int, ...]) -> str:
    """A manager and its version for messages, such as `npm 11.2.0`."""
    return f"{name} {'.'.join(map(str, version)) or '(version unknown)'}"
