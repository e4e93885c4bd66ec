"""One operation of a job, with the machine as that operation will find it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..ecosystems.model import Fact, Machine, Operation, Package


class Part(NamedTuple):
    """A job that is a script can have many parts, each in a directory of its own."""

    op: Operation
    machine: Machine
    script_facts: tuple[Fact, ...]  # from the variables that the script sets for it

    def facts(self, arrived: Sequence[Package] = ()) -> list[Fact]:
        """What the command line, the configuration and the project's files say."""
        ecosystem = self.op.ecosystem
        configured = ecosystem.configured_facts(self.op, self.machine, arrived)
        return [*ecosystem.command_facts(self.op), *configured]

    def is_public(self, url: str) -> bool:
        """Whether this is the registry that the manager uses by default."""
        return self.op.ecosystem.is_public(url, self.op, self.machine)
