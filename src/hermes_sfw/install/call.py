"""A manager call: one command of one manager in one directory. The pipeline takes nothing else."""

from __future__ import annotations

import os
import re
import stat
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import NamedTuple

from ..firewall.ask_manager import Questions
from ..managers import recognise
from ..managers.facts import Fact, distinct
from ..managers.installer import Compiler, Installer
from ..managers.installers import INSTALLERS
from ..managers.model import Kind, Machine, Operation, Package
from ..policy.sources import classified
from ..runtime.temporary import Folder
from .request import Place, Request


class ManagerCall(NamedTuple):
    """What is asked of the manager, and where."""

    op: Operation
    machine: Machine

    @property
    def manager(self) -> Installer:
        """The installer of the manager that is called."""
        return INSTALLERS[self.op.grammar]

    @property
    def compiler(self) -> Compiler | None:
        """That installer, if this call compiles."""
        manager = self.manager
        return manager if isinstance(manager, Compiler) and manager.compiles(*self) else None

    def facts(self, arrived: Sequence[Package] = ()) -> list[Fact]:
        """What the command line, the configuration and the project's files say that matters."""
        return list(classified(self.stated_facts(arrived), self.manager.registry, self.machine))

    def stated_facts(self, arrived: Sequence[Package] = ()) -> list[Fact]:
        """The facts as they are stated, which takes no question about the public registry."""
        configured = self.manager.configured_facts(self.op, self.machine, arrived)
        return distinct([*self.op.facts, *configured])


def possible_calls(machine: Machine) -> list[ManagerCall]:
    """A plain install for each manager at hand. They stand for a call that nobody has seen."""
    commands = (each.possible_install(machine) for each in INSTALLERS.values())
    return [ManagerCall(op, machine) for each in commands if (op := recognise(each.split()))]


def call_at(request: Request, op: Operation, place: Place, cleanup: ExitStack) -> ManagerCall:
    """The call for a command in a place, with a temporary folder until `cleanup` ends."""
    scratch = scratch_folder(request, cleanup)
    os.mkdir(f"{scratch}/tmp")  # the part that a contained manager can write
    if request.is_routed and op.kind is Kind.INSTALL:
        argv = tuple(_as_file(word, scratch, cleanup) for word in op.argv)
        op = op if argv == op.argv else recognise(argv) or op
    return ManagerCall(op, machine_at(place, request, scratch))


def machine_at(place: Place, request: Request, scratch: str) -> Machine:
    """A place, with a way to ask the managers there."""
    ask = Questions(place.cwd, place.env, scratch, request.profile.state("defaults.json"))
    return Machine(place.cwd, place.env, ask, scratch, request.config.mirrors)


def scratch_folder(request: Request, cleanup: ExitStack) -> str:
    """A private folder in which programs can run."""
    parent = tempfile.gettempdir()
    if os.statvfs(parent).f_flag & getattr(os, "ST_NOEXEC", 0):
        parent = request.profile.state("tmp")
        os.makedirs(parent, mode=0o700, exist_ok=True)
    return cleanup.enter_context(Folder.make("run", parent))


def _as_file(word: str, scratch: str, cleanup: ExitStack) -> str:
    """The pipe in `-r <(…)` or `--report >(…)` becomes a file, which a ring can reach."""
    found = re.fullmatch(r"(.*?)(/(?:dev|proc/\d+)/fd/(\d+))", word)
    if not found or int(found[3]) <= 2:
        return word
    with suppress(OSError):
        if not os.lstat(found[2]).st_mode & stat.S_IRUSR:
            path = f"{scratch}/tmp/output-{found[3]}"
            cleanup.callback(_pass_on, path, found[2])
            return found[1] + path
        with open(os.open(found[2], os.O_RDONLY | os.O_NONBLOCK), "rb") as source:
            os.set_blocking(source.fileno(), True)
            with open(path := f"{scratch}/input-{found[3]}", "wb") as copy:
                copy.write(source.read())
        return found[1] + path
    return word


def _pass_on(path: str, descriptor: str) -> None:
    """A build could have left a link in the file's place."""
    if os.path.isfile(path) and not os.path.islink(path):
        with suppress(OSError), open(path, "rb") as source, open(descriptor, "ab") as destination:
            destination.write(source.read())
