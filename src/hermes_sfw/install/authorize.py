"""Decides whether a call and each step of its plan may run, before anything has been started."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..config import SFWConfig
from ..firewall import discovery
from ..firewall.authority import find_openssl
from ..managers.facts import Fact, Unread, Wanted
from ..managers.installers import INSTALLERS
from ..managers.model import Asker, Kind, Machine, Operation
from ..policy import rules
from ..policy.locks import Locks
from ..result import Refusal, Unusable
from .call import ManagerCall
from .plan import Plan
from .request import Place, Request


class Authorization(NamedTuple):
    """What a plan may do. Its probes may always run, to show that it has nothing to fetch."""

    may_install: bool = False  # a probe may install what is in the cache
    sfw: str = ""  # the firewall's program
    against_downloads: Refusal | None = None  # it counts only if a download is needed


def authorize_command(request: Request, op: Operation, place: Place) -> None:
    """Raise Refusal over anything that can be known without asking a manager a question."""
    config, facts = request.config, op.facts
    if op.kind is Kind.INSTALL and config.problems:
        raise Refusal(config.complaint)
    if op.kind is Kind.INSTALL and config.denies_something and not request.caller.remote:
        machine = Machine(place.cwd, place.env, Asker(), "")
        facts += _names(list(INSTALLERS[op.ecosystem].configured_facts(op, machine, ())))
    if refusal := _objection(request, op, facts):
        raise refusal
    if request.caller.approve:
        request.caller.approve(request.command)


def authorize_plan(request: Request, plan: Plan) -> Authorization:
    """Say what the plan may do, now that the managers' files have been read."""
    if not plan.downloads:
        return Authorization()
    if refusal := _objection_to_plan(request, plan):
        return Authorization(against_downloads=refusal)
    # Nothing tells beforehand whether a dependency's own dependencies are denied.
    may_install = not request.config.denies_something
    try:
        return Authorization(may_install, _firewall_for(request, plan))
    except Refusal as refusal:
        return Authorization(may_install, against_downloads=refusal)


def _objection_to_plan(request: Request, plan: Plan) -> Refusal | None:
    if request.config.problems:
        return Unusable(request.config.complaint)
    if refusal := _objection(request, plan.call.op, plan.facts):
        return refusal
    is_contained = any(not step.runs_a_program for step in plan.downloads)
    if is_contained and (refusal := rules.cannot_be_strict(request.config, bool(plan.preparation))):
        return refusal
    if request.config.denies_something and plan.preparation:
        return _denied_in_lock_file(request.config, plan.call)
    return None


def _denied_in_lock_file(config: SFWConfig, call: ManagerCall) -> Refusal | None:
    """A removal may always go ahead, since it is the way to get such a package out."""
    op = call.op
    locked = [] if op.removes else list(call.manager.locked_names(*call))
    if op.verb in ("update", "upgrade", "up", "lock"):  # it may leave a denied version behind
        locked = [fact._replace(version="") for fact in locked]
    locked += op.wanted
    if refusal := rules.objection(config, (), op, locked):
        return Refusal(f"{refusal} To go on without it, remove the package that needs it.")
    return None


def _firewall_for(request: Request, plan: Plan) -> str:
    """sfw's program. Raises Refusal if it, or the manager, is missing."""
    if plan.preparation is None:  # another backend has an sfw of its own
        return ""
    sfw = discovery.require(request.config.sfw_bin, request.profile)
    if request.config.relay:
        find_openssl(request.profile)
    program = plan.call.op.argv[0]
    if not plan.call.machine.which(program):
        raise Refusal(
            f"{program}: command not found on the terminal's PATH. Activate the environment"
            " that has it, use another manager, or ask the user to install it.",
            exit_code=127,
        )
    return sfw


def _objection(request: Request, op: Operation, facts: Sequence[Fact]) -> Refusal | None:
    return rules.objection(request.config, Locks(request.profile).names(), op, facts)


def _names(facts: Sequence[Fact]) -> list[Fact]:
    return [fact for fact in facts if isinstance(fact, Wanted | Unread)]
