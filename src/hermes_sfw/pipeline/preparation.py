"""Turns the settings into each manager's own switches, and gathers what the policy needs."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from ..config import SFWConfig
from ..ecosystems.model import Fact, FactKind, Kind, Machine, Operation, Package, ReleaseAge, Switch
from ..profile import Profile
from ..result import Finding, Refusal
from ..runtime import environment
from ..runtime.cache import Lease
from ..runtime.questions import Questions
from .request import Job


class Part(NamedTuple):
    op: Operation
    machine: Machine
    tampering: tuple[Fact, ...]


class Preparation:
    def __init__(self, job: Job, config: SFWConfig, profile: Profile, stack: ExitStack) -> None:
        self._job = job
        self.scratch = stack.enter_context(
            tempfile.TemporaryDirectory(prefix="firewalled-", ignore_cleanup_errors=True)
        )
        self.controls: dict[str, str] = {}  # the cache and the versions: a run phase needs these
        self.changes: dict[str, str] = {}
        self.args: list[str] = []
        self.findings: list[Finding] = []
        self.leases: dict[str, Lease] = {}
        self.gate: ReleaseAge | None = None
        self.parts = self._parts(profile)
        if config.min_release_age:
            self._wait_out(ReleaseAge.of(config.min_release_age))
        if not config.install_scripts:
            self._stop_scripts()
        for op, machine, _ in self.parts if config.isolated_cache else ():
            variable = op.ecosystem.cache_variable(op, machine)
            if variable and variable not in self.controls:
                self.controls[variable] = self._cache(variable, profile, stack)
        self.changes |= self.controls
        for op, machine, _ in self.parts:
            self.changes |= op.ecosystem.environment(op, self.as_run(machine), job.attached)

    def _cache(self, variable: str, profile: Profile, stack: ExitStack) -> str:
        try:
            lease = self.leases[variable] = Lease(profile.state(".cache", _folder(variable)))
        except OSError:  # a throwaway cache is isolated too
            return os.path.join(self.scratch, _folder(variable))
        stack.callback(lease.release)
        return lease.path

    def _parts(self, profile: Profile) -> list[Part]:
        place, parts = self._job.place, []
        askers: dict[str, Questions] = {}
        for op, cwd, changed in self._job.tasks:
            cwd = cwd if os.path.isdir(cwd) else place.cwd
            memory = profile.state("defaults.json")
            ask = askers.setdefault(cwd, Questions(cwd, place.env, self.scratch, memory))
            machine = Machine(cwd, environment.override(place.env, changed), ask, self.scratch)
            cache = op.ecosystem.cache_variable(op, machine).lower() if changed else ""
            tampering = [
                Fact(FactKind.PROXY, name, "the script")
                for name, value in changed.items()
                if environment.leaves_the_proxy(name, value)
            ]
            tampering += [
                Fact(FactKind.SOURCE, f"the cache in {name}", "the script")
                for name in changed
                if name.lower() == cache
            ]
            parts.append(Part(op, machine, tuple(tampering)))
        return parts

    def as_run(self, machine: Machine) -> Machine:
        return machine._replace(env=environment.override(machine.env, self.changes))

    def facts(self, part: Part, arrived: Sequence[Package] = ()) -> list[Fact]:
        """Everything known about `part`, with each registry either dropped or made a source."""
        op, machine, tampering = part
        found = [
            *op.ecosystem.command_facts(op),
            *op.ecosystem.configured_facts(op, machine, arrived),
            *tampering,
        ]
        return [
            fact._replace(kind=FactKind.SOURCE) if fact.kind is FactKind.REGISTRY else fact
            for fact in dict.fromkeys(found)
            if fact.kind is not FactKind.REGISTRY
            or not op.ecosystem.is_public(fact.value, op, machine)
        ]

    def _switches(
        self, setting: str, choose: Callable[[Part], Switch]
    ) -> list[tuple[Part, Switch]]:
        switches = [(part, choose(part)) for part in self.parts]
        for _, switch in switches:
            if switch.conflict:
                raise Refusal(
                    f"`{switch.conflict}` would weaken the user's `{setting}` setting."
                    " Leave it out, or ask the user."
                )
        unreachable = Switch(False, "its switch cannot be added to a command inside a script")
        return [
            (
                part,
                unreachable._replace(env=switch.env) if switch.args and self._job.whole else switch,
            )
            for part, switch in switches
        ]

    def _wait_out(self, gate: ReleaseAge) -> None:
        def choose(part: Part) -> Switch:
            op = part.op
            listed = [
                *op.ecosystem.command_facts(op),
                *op.ecosystem.configured_facts(op, part.machine, ()),
            ]
            for fact in listed:
                replaces = fact.kind is FactKind.REGISTRY and not fact.partial
                if replaces and not op.ecosystem.is_public(fact.value, op, part.machine):
                    return Switch(False, "it applies to the public registry only")
            return op.ecosystem.age(op, part.machine, gate)

        switches = self._switches("min_release_age", choose)
        # One environment serves a whole script, so a lock-file install in it must not be gated.
        exempt = {part.op.ecosystem for part, s in switches if not (s.env or part.op.removes)}
        for part, switch in switches:
            if switch.env and part.op.ecosystem in exempt:
                switch = Switch(False, "the script also has a command that it would break")
            self.controls |= switch.env
            self.args += switch.args
            self.gate = gate if switch.enforced else self.gate
            how = (
                f"enforced by {switch.note}" if switch.enforced else f"not enforced: {switch.note}"
            )
            if not part.op.removes:
                self.findings.append(Finding("release_age", reason=f"cutoff {gate.cutoff}, {how}"))

    def _stop_scripts(self) -> None:
        def choose(part: Part) -> Switch:
            return part.op.ecosystem.no_scripts(part.op, part.machine)

        for part, switch in self._switches("install_scripts: false", choose):
            self.changes |= switch.env
            self.args += switch.args
            if not switch.enforced and not part.op.removes:
                reason = f"`install_scripts: false` is not enforced: {switch.note}"
                self.findings.append(Finding("install_scripts", reason=reason))

    def with_args(self, argv: tuple[str, ...]) -> tuple[str, ...]:
        if not self.args or self._job.whole:
            return argv
        op = self.parts[0].op
        end = argv.index("--") if "--" in argv else len(argv)
        end = op.inner if op.kind is not Kind.INSTALL and op.inner else end
        return (*argv[:end], *self.args, *argv[end:])

    def inventory(self) -> dict[str, Operation]:
        return {
            mark: op
            for op, machine, _ in self.parts
            for mark in op.ecosystem.inventory(op, self.as_run(machine))
        }

    def settle(self, spoiled: bool) -> None:
        for op, machine, _ in self.parts:
            if lease := self.leases.get(op.ecosystem.cache_variable(op, machine)):
                lease.pin(op.ecosystem.cache_users(op, machine))
        for lease in self.leases.values():
            if spoiled:
                lease.retire()
            lease.settle()


def _folder(variable: str) -> str:
    return variable.lower().replace("_", "-").replace("-config", "").removesuffix("-dir")
