"""Readies this machine for a job: a view of it for each operation, switches and caches."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack

from ..ecosystems import ECOSYSTEMS, recognise
from ..ecosystems.model import Fact, FactKind, Kind, Machine, Task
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
        self._place, self.scratch = job.place, scratch
        os.makedirs(f"{scratch}/tmp", exist_ok=True)  # the part that a contained manager can write
        self._memory = request.profile.state("defaults.json")
        self._mirrors = request.config.mirrors
        self._askers: dict[str, Questions] = {}
        self.machine = self._machine(job.place.cwd)
        self.parts = [self._part(task) for task in job.tasks]
        # A script may start any manager, whatever its text shows.
        self.unseen_parts = list(self._unseen_parts()) if job.whole and job.own_program else []
        self.switches = Switches(request.config, self.parts, self.unseen_parts, job.whole)
        cached = [*self.parts, *self.unseen_parts] if request.config.isolated_cache else []
        self.caches = Caches(request, cached, job.whole and job.own_program, scratch, cleanup)
        self.controls = self.caches.env  # a program that follows gets these too
        # All the variables that the manager gets from us.
        self.changes = self.switches.variables | self.controls
        attended = request.routed is not None
        for part in self.parts:
            self.changes |= part.op.ecosystem.environment(part.op, self.as_run(part), attended)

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

    def as_run(self, part: Part) -> Machine:
        """The machine of a part, with the variables that the manager gets from us."""
        return part.machine._replace(env=environment.override(part.machine.env, self.changes))

    def cached_by_us(self, part: Part) -> bool:
        """Whether this part's cache, which holds its indexes, is one of ours."""
        return part.op.ecosystem.cache_variable(part.op, part.machine) in self.caches.env

    def has_isolated_cache(self, part: Part) -> bool:
        """Whether all that this part can take from a cache or store was put there behind sfw."""
        return self.cached_by_us(part) and not part.op.ecosystem.has_own_store

    def _part(self, task: Task) -> Part:
        cwd = task.cwd if os.path.isdir(task.cwd) else self._place.cwd
        machine = self._machine(cwd)
        machine = machine._replace(env=environment.override(machine.env, task.env))
        return Part(task.op, machine, tuple(_script_facts(task, machine)))

    def _machine(self, cwd: str) -> Machine:
        if cwd not in self._askers:
            self._askers[cwd] = Questions(cwd, self._place.env, self.scratch, self._memory)
        return Machine(cwd, self._place.env, self._askers[cwd], self.scratch, self._mirrors)

    def _unseen_parts(self) -> Iterator[Part]:
        """A plain install for each manager on the machine that the job is not known to start."""
        known = {part.op.ecosystem for part in self.parts}
        for ecosystem in ECOSYSTEMS:
            if ecosystem not in known and ecosystem.is_at_hand(self.machine):
                if op := recognise(ecosystem.plain_install(self.machine).split()):
                    yield Part(op, self.machine)


def _script_facts(task: Task, machine: Machine) -> Iterator[Fact]:
    """The ways around the firewall that a script opens by setting variables."""
    yield from environment.proxy_facts(task.env, "the script")
    for name in task.env:
        if name.lower() == task.op.ecosystem.cache_variable(task.op, machine).lower():
            yield Fact(FactKind.SOURCE, f"the cache in {name}", "the script")
