"""Decides whether a job and each step of its plan may run, before anything has been started."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..ecosystems.model import Fact, FactKind, Kind, Machine, Operation
from ..firewall import discovery
from ..policy import rules
from ..policy.locks import Locks
from ..result import Refusal
from .job import Job
from .plan import Plan
from .request import Request


class Permit(NamedTuple):
    """The answer about a plan's downloads. A refusal counts only if they turn out to be needed."""

    sfw: str = ""  # the firewall's program
    refusal: Refusal | None = None


def authorize_job(request: Request, job: Job) -> None:
    """Raise Refusal over anything that can be known without asking a manager a question."""
    config = request.config
    if job.unchecked and config.unchecked == "block":
        raise rules.blocked_by_setting(job.unchecked[0])
    for task in job.tasks:
        op = task.op
        facts = list(op.ecosystem.command_facts(op))
        if op.kind is Kind.INSTALL and config.problems:
            raise Refusal(config.complaint)
        if op.kind is Kind.INSTALL and config.deny_packages and not request.caller.remote:
            machine = Machine(task.cwd or job.place.cwd, job.place.env, _no_answer, "")
            facts += _names(list(op.ecosystem.configured_facts(op, machine, ())))
        if refusal := _objection(request, op, facts):
            raise refusal
    if request.caller.approve:
        request.caller.approve(request.command)


def authorize_plan(request: Request, plan: Plan) -> Permit:
    """Raise Refusal if the probes may not run, and say whether the downloads may."""
    if plan.probes:  # they are offline, but they install what is in the cache
        for op, facts in plan.facts:
            if refusal := _objection(request, op, _names(facts)):
                raise refusal
    if not plan.downloads:
        return Permit()
    try:
        return Permit(sfw=_firewall_for(request, plan))
    except Refusal as refusal:
        return Permit(refusal=refusal)


def _firewall_for(request: Request, plan: Plan) -> str:
    """sfw's program, once nothing stands in the way of a download."""
    if request.config.problems:
        raise Refusal(request.config.complaint)
    for op, facts in plan.facts:
        if refusal := _objection(request, op, facts):
            raise refusal
    if plan.preparation is None:  # another backend has an sfw of its own
        return ""
    found = discovery.find(request.config.sfw_bin, request.profile)
    if found.cause:
        raise Refusal(f"{found.cause} {found.repair} Nothing is downloaded without it.")
    program = plan.job.argv[0]
    if not plan.job.whole and not plan.preparation.parts[0].machine.which(program):
        raise Refusal(
            f"{program}: command not found on the terminal's PATH. Activate the environment"
            " that has it, use another manager, or ask the user to install it.",
            exit_code=127,
        )
    return found.binary


def _objection(request: Request, op: Operation, facts: Sequence[Fact]) -> Refusal | None:
    return rules.objection(request.config, Locks(request.profile).names(), op, facts)


def _names(facts: Sequence[Fact]) -> list[Fact]:
    return [fact for fact in facts if fact.kind is FactKind.WANTED]


def _no_answer(argv: Sequence[str], *, pristine: bool = False, cwd: str = "") -> str:
    return ""
