"""Readies this machine for a job: a view of it for each operation, switches and caches."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack

from ..ecosystems.model import Fact, FactKind, Kind, Machine, Operation, Package
from ..runtime import environment
from ..runtime.questions import Questions
from .caches import Caches
from .job import Job
from .part import Part
from .request import Request
from .switches import Switches


class Preparation:
    """What a job's steps share. Making one asks the managers questions, and installs nothing."""

    def __init__(self, request: Request, job: Job, scratch: str, cleanup: ExitStack) -> None:
        self._job, self.scratch = job, scratch
        self.parts = list(_parts(request, job, scratch))
        self.switches = Switches(request.config, self.parts, in_script=job.whole)
        cached = self.parts if request.config.isolated_cache else []
        self.caches = Caches(request.profile, cached, scratch, cleanup)
        # The variables that choose the cache and the versions. A program that follows gets these.
        self.controls = self.switches.age_variables | self.caches.env
        # All the variables that the manager gets from us.
        self.changes = self.switches.scripts_variables | self.controls
        attended = request.routed is not None
        for op, machine, _ in self.parts:
            self.changes |= op.ecosystem.environment(op, self._as_run(machine), attended)

    def facts(self, part: Part, arrived: Sequence[Package] = ()) -> list[Fact]:
        """Everything known about `part`. A registry is dropped if public, else made a source."""
        facts = []
        for fact in dict.fromkeys([*part.facts(arrived), *part.script_facts]):
            if fact.kind is not FactKind.REGISTRY:
                facts.append(fact)
            elif not part.is_public(fact.value):
                facts.append(fact._replace(kind=FactKind.SOURCE))
        return facts

    def with_args(self, argv: tuple[str, ...]) -> tuple[str, ...]:
        """The manager's command line with the options that the settings call for."""
        if not self.switches.args:
            return argv
        op = self.parts[0].op
        end = len(argv)
        if op.kind is not Kind.INSTALL and op.inner:
            end = op.inner
        elif "--" in argv:
            end = argv.index("--")
        return (*argv[:end], *self.switches.args, *argv[end:])

    def empty_caches(self) -> dict[str, str]:
        """Variables that leave the managers nothing to install from while they are offline."""
        variables = (op.ecosystem.cache_variable(op, machine) for op, machine, _ in self.parts)
        return {name: f"{self.scratch}/empty/{name}" for name in variables if name}

    def inventory(self) -> dict[str, Operation]:
        """A mark for each package that is on disk now, with the operation that it belongs to."""
        marks = {}
        for op, machine, _ in self.parts:
            marks.update(dict.fromkeys(op.ecosystem.inventory(op, self._as_run(machine)), op))
        return marks

    def _as_run(self, machine: Machine) -> Machine:
        return machine._replace(env=environment.override(machine.env, self.changes))


def _parts(request: Request, job: Job, scratch: str) -> Iterator[Part]:
    memory = request.profile.state("defaults.json")
    askers: dict[str, Questions] = {}
    for op, cwd, changed in job.tasks:
        if not os.path.isdir(cwd):
            cwd = job.place.cwd
        ask = askers.setdefault(cwd, Questions(cwd, job.place.env, scratch, memory))
        machine = Machine(cwd, environment.override(job.place.env, changed), ask, scratch)
        yield Part(op, machine, tuple(_script_facts(op, machine, changed)))


def _script_facts(op: Operation, machine: Machine, changed: Mapping[str, str]) -> Iterator[Fact]:
    """The ways around the firewall that a script opens by setting variables."""
    for name, value in changed.items():
        if environment.leaves_the_proxy(name, value):
            yield Fact(FactKind.PROXY, name, "the script")
        elif name.lower() == op.ecosystem.cache_variable(op, machine).lower():
            yield Fact(FactKind.SOURCE, f"the cache in {name}", "the script")
