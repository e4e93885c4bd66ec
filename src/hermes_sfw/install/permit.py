"""Decides whether a call may run, and whether it may download, before anything has been started."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..firewall import discovery
from ..firewall.authority import find_openssl
from ..managers import locks
from ..managers.facts import Fact, Unread, Wanted
from ..managers.installer import Phases
from ..managers.installers import INSTALLERS
from ..managers.model import Asker, Kind, Machine, Operation
from ..policy import rules
from ..policy.locks import Locks
from ..result import Refusal, Unusable
from .install import Install
from .request import Place, Request


class Permitted(NamedTuple):
    """What a call may do. Its probes may always run, to show that it has nothing to fetch."""

    from_cache: bool = False  # a probe may install what is in the cache
    sfw: str = ""  # the firewall's program, if it may download
    refusal: Refusal | None = None  # why it may not, which counts only if it has to


def command(request: Request, op: Operation, place: Place) -> None:
    """Raise Refusal over anything that can be known without asking a manager a question."""
    config, facts = request.config, op.facts
    if op.kind is Kind.INSTALL and config.problems:
        raise Refusal(config.complaint)
    if op.kind is Kind.INSTALL and config.denies_something and not request.caller.remote:
        machine = Machine(place.cwd, place.env, Asker(), "")
        configured = INSTALLERS[op.grammar].configured_facts(op, machine, ())
        facts += (fact for fact in configured if isinstance(fact, Wanted | Unread))
    if refusal := refusal_of(request, op, facts):
        raise refusal
    if request.caller.approve:
        request.caller.approve(request.command)


def downloads(install: Install, phases: Phases) -> Permitted:
    """Say what the call may do, now that the manager's files have been read."""
    if not (phases.fetch or phases.run_downloads):
        return Permitted()
    if refusal := _refusal_of_downloads(install, is_contained=bool(phases.fetch)):
        return Permitted(refusal=refusal)
    # Nothing tells beforehand whether a dependency's own dependencies are denied.
    from_cache = not install.config.denies_something
    try:
        return Permitted(from_cache, _firewall_for(install))
    except Refusal as refusal:
        return Permitted(from_cache, refusal=refusal)


def refusal_of(request: Request, op: Operation, facts: Sequence[Fact]) -> Refusal | None:
    """What the user's settings and locks say against a command with these facts."""
    return rules.objection(request.config, Locks(request.profile).names(), op, facts)


def _refusal_of_downloads(install: Install, is_contained: bool) -> Refusal | None:
    if install.config.problems:
        return Unusable(install.config.complaint)
    if refusal := refusal_of(install.request, install.op, install.facts):
        return refusal
    if is_contained and (refusal := rules.cannot_be_strict(install.config, is_local=True)):
        return refusal
    return _denied_in_lock_file(install) if install.config.denies_something else None


def _denied_in_lock_file(install: Install) -> Refusal | None:
    """A removal may always go ahead, since it is the way to get such a package out."""
    op = install.op
    paths = () if op.removes else install.places.lock_files
    locked = [each for path in paths for each in locks.named_in(path)]
    if op.verb in ("update", "upgrade", "up", "lock"):  # it may leave a denied version behind
        locked = [each._replace(version="") for each in locked]
    if refusal := rules.objection(install.config, (), op, [*locked, *op.wanted]):
        return Refusal(f"{refusal} To go on without it, remove the package that needs it.")
    return None


def _firewall_for(install: Install) -> str:
    """sfw's program. Raises Refusal if it, or the manager, is missing."""
    sfw = discovery.require(install.config.sfw_bin, install.profile)
    if install.config.relay:
        find_openssl(install.profile)
    program = install.op.argv[0]
    if not install.machine.which(program):
        raise Refusal(
            f"{program}: command not found on the terminal's PATH. Activate the environment"
            " that has it, use another manager, or ask the user to install it.",
            exit_code=127,
        )
    return sfw
