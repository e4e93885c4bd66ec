"""A manager call: one command of one manager in one directory. The pipeline takes nothing else."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..managers import recognise
from ..managers.facts import Fact, distinct
from ..managers.installer import Installer
from ..managers.installers import INSTALLERS
from ..managers.model import Machine, Operation, Package
from ..policy.sources import classified


class ManagerCall(NamedTuple):
    """What is asked of the manager, and where."""

    op: Operation
    machine: Machine

    @property
    def manager(self) -> Installer:
        """The installer of the manager that is called."""
        return INSTALLERS[self.op.ecosystem]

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
