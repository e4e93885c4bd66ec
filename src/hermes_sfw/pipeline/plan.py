"""Turns a job into steps: offline probes, downloads behind the firewall, and a program."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from ..ecosystems.model import Fact, Invocation, Operation, Phases
from ..policy import rules
from .job import Job
from .preparation import Preparation
from .request import Request


class Probe(NamedTuple):
    """Offline commands for one operation. If any of them succeeds, it has nothing to fetch."""

    cwd: str
    commands: Sequence[Invocation]


class Download(NamedTuple):
    """One start of sfw."""

    argv: tuple[str, ...]
    own_program: bool = False  # the user's own code runs too, and keeps its environment
    before_program: bool = False  # a program follows, so stdin and stdout are left to it


class Plan(NamedTuple):
    """The steps of a job. When every probe succeeds, `offline_program` is all that is left."""

    job: Job
    preparation: Preparation | None = None  # None unless a manager runs on this machine
    facts: Sequence[tuple[Operation, list[Fact]]] = ()
    probes: Sequence[Probe] = ()
    offline_program: Invocation | None = None
    downloads: Sequence[Download] = ()
    program: Invocation | None = None  # it runs outside the firewall, after the downloads
    rehearsal: Invocation | None = None  # if it fails, `program` cannot do without the network

    def all_facts(self) -> list[Fact]:
        """What is known about the operations before they run."""
        return [fact for _, facts in self.facts for fact in facts]


def make_plan(request: Request, job: Job, scratch: Callable[[], str], cleanup: ExitStack) -> Plan:
    """The plan for a job. Raises Refusal if the command would undo one of the user's settings."""
    if not job.downloads:
        return Plan(job, program=Invocation(job.argv))
    if request.caller.remote:
        return remote_plan(job)
    prepared = Preparation(request, job, scratch(), cleanup)
    plan = Plan(job, prepared, downloads=[Download(job.argv, job.own_program)])
    if request.routed:
        plan = _with_program_apart(plan, prepared)
    if not plan.downloads:
        return plan
    facts = [(p.op, rules.before_running(p.op, p.facts())) for p in prepared.parts]
    return plan._replace(facts=facts)


def remote_plan(job: Job) -> Plan:
    """The plan on another backend, where only the command line can be read."""
    ops = [task.op for task in job.tasks]
    facts = [(op, rules.taken_as_sources(op.ecosystem.command_facts(op))) for op in ops]
    return Plan(job, facts=facts, downloads=[Download(job.argv)])


def _with_program_apart(plan: Plan, prepared: Preparation) -> Plan:
    """sfw breaks servers and test suites, so a program runs behind it only when it has to."""
    job = plan.job
    phases = [p.op.ecosystem.phases(p.op, p.machine, prepared.controls) for p in prepared.parts]
    if not job.whole and (first := phases[0]):
        fetch = Download(first.fetch, before_program=True)
        if first.run_downloads:
            return plan._replace(downloads=[fetch, Download(first.run.argv, job.own_program)])
        plan = plan._replace(downloads=[fetch], program=first.run, rehearsal=first.rehearsal)
    return _with_probes(plan, prepared, phases)


def _with_probes(plan: Plan, prepared: Preparation, phases: Sequence[Phases | None]) -> Plan:
    """Where every operation can be tried offline, sfw is started only if one has to fetch."""
    job = plan.job
    probed = [each for each in phases if each and _can_be_probed(each)]
    # A script may make its own directory, where no probe can look beforehand.
    directories_exist = not job.whole or all(os.path.isdir(task.cwd) for task in job.tasks)
    if not (probed and len(probed) == len(phases) and directories_exist):
        return plan
    offline_program = _offline_script(job, prepared) if job.whole else probed[0].run
    probes = [
        Probe(part.machine.cwd, each.probes)
        for part, each in zip(prepared.parts, probed, strict=True)
        if each.fetch
    ]
    if not probes:
        return plan._replace(downloads=[], program=offline_program)
    return plan._replace(probes=probes, offline_program=offline_program)


def _can_be_probed(phases: Phases) -> bool:
    return not phases.run_downloads and (not phases.fetch or bool(phases.probes))


def _offline_script(job: Job, prepared: Preparation) -> Invocation:
    offline = {name: v for t in job.tasks for name, v in t.op.ecosystem.offline_env.items()}
    return Invocation(job.argv, offline | prepared.controls)
