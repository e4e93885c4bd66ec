"""The installer: what `install/` needs to know of a manager, to run one of its calls."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from .facts import Fact
from .model import (
    NO_ENV,
    Grammar,
    Invocation,
    Machine,
    Mark,
    Operation,
    Package,
    version_in,
)


class Aftermath(NamedTuple):
    """What a finished operation has left to look at."""

    output: str
    old_marks: int  # how many packages were on disk before it
    new_marks: int  # how many it has put there


class Switch(NamedTuple):
    """How a manager is told to enforce a setting, and what the result should say of it."""

    enforced: bool  # the manager will obey it
    note: str = ""  # for the result: what enforces it, or why nothing does
    env: Mapping[str, str] = NO_ENV  # variables to add
    args: tuple[str, ...] = ()  # arguments to add to the command
    conflict: str = ""  # an option of the command that would undo it


class Setup(NamedTuple):
    """What we have chosen for one run of a manager."""

    cache: str = ""  # the folder of its cache, if that is ours
    is_attended: bool = False  # someone can answer a prompt
    builds_apart: bool = False  # it runs in the inner ring


class Additions(NamedTuple):
    """What a manager gets from us."""

    env: Mapping[str, str] = NO_ENV
    args: tuple[str, ...] = ()

    def with_env(self, more: Mapping[str, str]) -> Additions:
        """The same, and more variables."""
        return self._replace(env={**self.env, **more})


class Phases(NamedTuple):
    """An operation as a download, and then the program that needs it."""

    fetch: tuple[str, ...]  # the command that downloads; empty when there is nothing to fetch
    run: Invocation | None = None  # the program itself, if there is one
    probes: tuple[Invocation, ...] = ()  # offline; when one succeeds, there is nothing to fetch
    run_downloads: bool = False  # the program itself installs, so it stays behind the firewall
    rehearsal: Invocation | None = None  # offline, after the fetch; if it fails, so would `run`


class Places(NamedTuple):
    """Where a call reads and writes. Some of it may not exist yet."""

    target: str  # the project or the environment that it changes
    projects: Sequence[str] = ()  # the folders directly in which it creates or replaces files
    destinations: Sequence[str] = ()  # the other folders that it installs into
    stores: Sequence[str] = ()  # the caches and stores that its settings name
    project_files: Sequence[str] = ()  # the manifests and lock files that it may write
    lock_files: Sequence[str] = ()  # from which it installs
    pin_files: Sequence[str] = ()  # the other files that may have chosen versions for it
    package_folders: Sequence[str] = ()  # they hold nothing but packages, as node_modules does
    build_outputs: Sequence[str] = ()  # what it writes in a project when it builds by itself
    local_sources: Sequence[str] = ()  # what it builds from, beyond its projects and its facts
    settings_files: Sequence[str] = ()  # from which it takes settings, and so maybe tokens
    saves_into: tuple[str, str] | None = (
        None  # an option, and the folder for archives that it names
    )


# Writes a program with this name, whose calls we get with these first words. Gives its path.
Hook = Callable[[str, Sequence[str]], str]


class Installer:
    """Every default here means "this manager has no such thing"."""

    needs_named_variables = False  # it ignores a whole settings file that names an unset one
    probe_builds = False  # its offline probe can build a package from the cache
    all_or_nothing = False  # after a failure, nothing in its inventory was installed
    builds_by_itself = False  # it cannot be made to start a dependency's code through us
    makes_hard_links = False  # from a cache or a store that other projects use too

    def __init__(self, grammar: Grammar) -> None:
        self.grammar, self.name, self.registry = grammar, grammar.name, grammar.registry

    # What the machine and the project say, before the run.

    def version(self, op: Operation, machine: Machine) -> tuple[int, ...]:
        """The manager's version; empty when it cannot be learned."""
        return version_in(machine.ask([*op.launcher, "--version"]))

    def configured_facts(
        self, op: Operation, machine: Machine, arrived: Sequence[Package]
    ) -> Iterable[Fact]:
        """What the environment, configuration, manifests and lock files add."""
        return ()

    def private_scopes(self, op: Operation, machine: Machine) -> Iterable[str]:
        """Globs for the names that its settings send to a registry of their own."""
        return ()

    def places(self, op: Operation, machine: Machine) -> Places:
        """What the sandbox opens for it, and what is put back if the install is undone."""
        return Places(machine.cwd)

    def possible_install(self, machine: Machine) -> str:
        """A command for whatever a script may have done with it; empty if it is not at hand."""
        return self.grammar.example if machine.which(self.name) else ""

    # How to run it.

    def cache_variable(self, op: Operation, machine: Machine) -> str:
        """The name of the variable that chooses the manager's cache folder."""
        return self.grammar.closed_cache

    def additions(self, op: Operation, machine: Machine, setup: Setup) -> Additions:
        """What it needs for that setup, beyond its cache's variable."""
        return Additions()

    def no_scripts(self, op: Operation, machine: Machine) -> Switch:
        """How to keep the manager from running install scripts."""
        return Switch(False, f"{self.name} has no such switch")

    def hooks(self, op: Operation, machine: Machine, hook: Hook) -> Additions:
        """How to have it start its packages' code through us."""
        return Additions()

    def may_build(self, op: Operation) -> bool:
        """Whether `op` builds by itself whatever source it gets."""
        return self.builds_by_itself and op.verb.partition(" ")[0] not in ("venv", "python")

    def own_tools(self, op: Operation, machine: Machine, places: Places) -> Iterable[str]:
        """The packages whose code it runs as soon as they arrive, such as a build's backend."""
        return ()

    def phases(self, op: Operation, machine: Machine, controls: Mapping[str, str]) -> Phases | None:
        """The operation as a download and a run; None when it cannot be split.

        `controls` holds the variables that choose the cache and the versions.
        """
        return None

    # What it has installed.

    def inventory(self, op: Operation, machine: Machine) -> set[Mark]:
        """A mark for each package that is where `op` installs."""
        return set()

    def leftovers(self, op: Operation, machine: Machine) -> set[Mark]:
        """The marks in `inventory` for packages that nothing can load any more."""
        return set()

    def stored(self, op: Operation, machine: Machine) -> set[Mark]:
        """Marks for the packages that `op` uses where they lie, so that they may predate it."""
        return set()

    def installed_since(self, folder: str, moment: int) -> set[Mark]:
        """Marks for what any program has put into `folder` since `moment`, in nanoseconds.

        With 0 it is all that the folder holds, also where the time cannot be told.
        """
        return set()

    def identify(self, mark: Mark) -> Iterable[Package]:
        """The packages that one mark from `inventory` stands for."""
        return [Package(mark.name, mark.version)] if mark.name else []

    def files_of(self, op: Operation, machine: Machine, mark: Mark) -> Iterable[str]:
        """The files and folders of one mark, unless they lie in `package_folders`."""
        return ()

    def printed(self, output: str) -> Iterable[Package]:
        """The packages that the manager's output says were added."""
        return ()

    def is_from_index(self, package: Package, output: str, targets: Sequence[str]) -> bool:
        """Whether nothing suggests that a printed package came from a path or another source."""
        return not package.facts

    def blind_spot(self, op: Operation, machine: Machine, aftermath: Aftermath) -> str:
        """Why a finished `op` may have used packages that neither the disk nor its output shows."""
        return ""


class Compiler(Installer):
    """A manager that hands its dependencies to a compiler, which runs their code."""

    def compiles(self, op: Operation, machine: Machine) -> bool:
        """Whether `op` does."""
        raise NotImplementedError

    def with_install_code(self, op: Operation, machine: Machine) -> Iterable[Package]:
        """The dependencies whose code the compiler would run."""
        raise NotImplementedError

    def program_hook(self, op: Operation, machine: Machine) -> tuple[str, Sequence[str]]:
        """The variable for a command that starts what was compiled, and the user's own command."""
        raise NotImplementedError
