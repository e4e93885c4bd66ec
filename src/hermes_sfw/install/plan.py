"""Turns a manager call into steps: offline probes, downloads behind the firewall, and a program."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from typing import NamedTuple

from ..managers import recognise
from ..managers.facts import Fact, Source, only
from ..managers.model import Asker, Invocation, Kind, Machine, Operation
from ..policy import rules
from ..sandbox import proof
from .call import ManagerCall
from .preparation import Preparation
from .request import Place, Request

_DESCRIPTOR = re.compile(r"(.*?)(/(?:dev|proc/\d+)/fd/(\d+))")

# A packed source on this machine, or input that a second run of the manager would not get.
_UNSEEN_SOURCE = re.compile(r"\.(?:tar\.\w+|tgz|zip)\b|^-$|/dev/stdin$")


class Download(NamedTuple):
    """One start of sfw."""

    argv: tuple[str, ...]
    before_program: bool = False  # a program follows, so stdin and stdout are left to it
    # The manager cannot fetch without running its program, which keeps its secrets and its hosts.
    runs_a_program: bool = False


class Plan(NamedTuple):
    """The steps of a call. If one of the probes succeeds, there is nothing to download."""

    call: ManagerCall
    facts: list[Fact]  # what is known before it runs
    downloads: Sequence[Download]
    preparation: Preparation | None = None  # None on another backend
    probes: Sequence[Invocation] = ()
    program: Invocation | None = None  # it runs outside the firewall, after the downloads
    rehearsal: Invocation | None = None  # if it fails, `program` cannot do without the network


def make_plan(
    request: Request, op: Operation, place: Place, scratch: Callable[[], str], cleanup: ExitStack
) -> Plan:
    """The plan for a call. Raises Refusal if the command would undo one of the user's settings."""
    if request.caller.remote:
        return remote_plan(op, place.cwd)
    if request.is_routed and op.kind is Kind.INSTALL:
        argv = tuple(_saved_as_file(word, scratch) for word in op.argv)
        op = op if argv == op.argv else recognise(argv) or op
    prepared = Preparation(request, op, place, scratch(), cleanup)
    plan = Plan(prepared.call, [], [Download(op.argv)], prepared)
    if request.is_routed:
        plan = with_program_apart(plan)
    if not plan.downloads:
        return plan
    plan = plan._replace(facts=rules.before_running(op, plan.call.facts()))
    if _has_to_build_apart(request, plan, prepared):
        prepared.build_apart()
        return with_program_apart(plan) if request.is_routed else plan
    return plan


def _has_to_build_apart(request: Request, plan: Plan, prepared: Preparation) -> bool:
    """Whether a source may reach the manager where the relay cannot keep it back."""
    config, op = request.config, plan.call.op
    if not (plan.call.manager.builds_by_itself and config.relay and config.sandbox != "off"):
        return False
    if op.removes and op.ecosystem.name == "pip" or plan.downloads[0].runs_a_program:
        return False
    if proof.why_it_is_off(request.profile, config.sandbox == "strict"):
        return False
    named = (*op.argv, *(fact[0] for fact in plan.facts))
    return (
        not config.isolated_cache
        or bool(only(Source, plan.facts))
        or any(map(_UNSEEN_SOURCE.search, named))
        or (op.kind is Kind.RUNNER and prepared.cache.has_built_before)
    )


def remote_plan(op: Operation, directory: str) -> Plan:
    """The plan on another backend, where only the command line can be read."""
    facts = rules.taken_as_sources(op.facts)
    return Plan(ManagerCall(op, Machine(directory, {}, Asker(), "")), facts, [Download(op.argv)])


def with_program_apart(plan: Plan) -> Plan:
    """sfw breaks servers and test suites, so a program runs behind it only when it has to."""
    (op, machine), prepared = plan.call, plan.preparation
    assert prepared
    phases = plan.call.manager.phases(op, machine, prepared.cache.env)
    if phases is None:
        return plan._replace(downloads=[Download(op.argv, runs_a_program=op.runs_a_program)])
    fetch = [Download(phases.fetch, before_program=True)] if phases.fetch else []
    if phases.run_downloads:
        return plan._replace(downloads=[*fetch, Download(phases.run.argv, runs_a_program=True)])
    return plan._replace(
        downloads=fetch, probes=phases.probes, program=phases.run, rehearsal=phases.rehearsal
    )


def _saved_as_file(word: str, scratch: Callable[[], str]) -> str:
    """The pipe in `-r <(…)` becomes a file, which we can read too."""
    found = _DESCRIPTOR.fullmatch(word)
    if not found or int(found[3]) <= 2:
        return word
    with suppress(OSError), open(os.open(found[2], os.O_RDONLY | os.O_NONBLOCK), "rb") as source:
        os.set_blocking(source.fileno(), True)
        path = os.path.join(scratch(), f"input-{found[3]}")
        with open(path, "wb") as copy:
            copy.write(source.read())
        return found[1] + path
    return word
