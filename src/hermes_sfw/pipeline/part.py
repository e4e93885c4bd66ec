"""One operation of a job, with the machine as that operation will find it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..ecosystems.model import Fact, FactKind, Machine, Operation, Package
from ..policy.sources import host_of, with_mirror


class Part(NamedTuple):
    """A job that is a script can have many parts, each in a directory of its own."""

    op: Operation
    machine: Machine
    script_facts: tuple[Fact, ...] = ()  # from the variables that the script sets for it

    def facts(self, arrived: Sequence[Package] = ()) -> list[Fact]:
        """What the command line, the configuration and the project's files say that matters.

        A registry is dropped if it is the public one, and otherwise counts as a source.
        """
        facts = []
        for fact in self.stated_facts(arrived):
            if fact.kind is FactKind.REGISTRY:
                if not self.is_public(fact.value):
                    facts.append(fact._replace(kind=FactKind.SOURCE, is_guess=True))
            elif fact.kind is not FactKind.PROXY or not fact.partial or self._covers(fact.serves):
                facts.append(fact)
        return [with_mirror(fact, self.machine.mirrors) for fact in facts]

    def stated_facts(self, arrived: Sequence[Package] = ()) -> list[Fact]:
        """The facts as they are stated, which takes no question about the public registry."""
        ecosystem = self.op.ecosystem
        configured = ecosystem.configured_facts(self.op, self.machine, arrived)
        return list(
            dict.fromkeys([*ecosystem.command_facts(self.op), *configured, *self.script_facts])
        )

    def is_public(self, url: str) -> bool:
        """Whether this is the registry that the manager uses by default."""
        return self.op.ecosystem.registry.is_public(url, self.machine)

    def _covers(self, no_proxy: Iterable[str]) -> bool:
        """Whether a list of hosts to reach directly includes the public registry."""
        endings = [
            each.lower().partition(":")[0].lstrip("*.") for each in no_proxy if each[0] != ":"
        ]
        hosts = map(host_of, self.op.ecosystem.registry.addresses(self.machine))
        return any(host.endswith(ending) for host in hosts if host for ending in endings)
