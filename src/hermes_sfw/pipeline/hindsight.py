"""Judges packages that have appeared although no run of ours installed them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress

from ..audit import running
from ..audit.ledger import Ledger, Status
from ..ecosystems import ECOSYSTEMS
from ..ecosystems.model import FactKind
from ..firewall import discovery
from ..profile import Profile
from ..result import Finding, SFWResult
from ..runtime.process import Supervision
from ..runtime.sandbox.rules import is_within
from . import arrivals
from .evidence import Evidence, Output, Sighting
from .job import Job, place_of
from .judge import judge
from .observer import Observer
from .plan import Download, Plan
from .preparation import Preparation
from .request import Request
from .sentry import has_seen_a_manager
from .submit import record_run, redactor, scratch_folder

_MAX_NAMED = 5


def judge_newcomers(
    request: Request, near: set[str], distant: set[str], moment: int
) -> SFWResult | None:
    """Ask sfw about what has come into these folders since `moment`, and record the answer.

    In a `distant` folder, a package that has passed before is most likely a copy.
    """
    folders = near | distant
    afar = _unexplained(request.profile, distant, moment)
    afar = _not_in_the_ledger(request.profile, afar, [Status.PASSED, Status.PRIVATE])
    newcomers = list(dict.fromkeys([*_unexplained(request.profile, near, moment), *afar]))
    if not newcomers:
        return None
    evidence = Evidence(0, "", Output([each.owner for each in newcomers], [None]), [])
    evidence.arrived = evidence.used = newcomers
    evidence.folders = sorted(folders)

    job = Job((), place_of(request), whole=True, own_program=True)
    with ExitStack() as cleanup:
        scratch = scratch_folder(request, cleanup)()
        plan = Plan(job, Preparation(request, job, scratch, cleanup))
        assert plan.preparation
        observer = Observer(request, plan, plan.preparation, Download((), own_program=True))
        sfw = discovery.find(request.config.sfw_bin, request.profile).binary or "sfw"
        observer.account(evidence, sfw, Supervision(request.config.timeout), folders)

    # A run of ours that is still going may have brought them. It cannot have brought malware.
    if not evidence.malware_on_disk and _are_all_busy(request.profile, folders):
        return None
    names = ", ".join(str(each.release) for each in newcomers[:_MAX_NAMED])
    reason = f"{len(newcomers)} package(s) were installed outside the firewall: {names}"
    if afar:
        reason += f". They appeared in {', '.join(sorted(folders)[:3])} while the command ran"
    evidence.findings.insert(0, Finding("unchecked", reason=reason))
    result = judge(request, evidence, redactor(request, job))
    return record_run(request, Plan(job), evidence, result)


def _unexplained(profile: Profile, folders: set[str], moment: int) -> list[Sighting]:
    marks = {
        mark: owner
        for folder in folders
        for owner in ECOSYSTEMS
        for mark in owner.installed_since(folder, moment)
    }
    found = [each for each in arrivals.identified(marks) if not _is_the_users_own(each)]
    if any(each.package.name in each.owner.registry.built_in[:1] for each in found):
        found = [each for each in found if each.package.name not in each.owner.registry.built_in]
    if running.has_worked_since(profile, moment):
        return _not_in_the_ledger(profile, found, Status)
    if not any(has_seen_a_manager(folder, moment) for folder in folders):
        return _not_in_the_ledger(profile, found, [Status.PASSED, Status.PRIVATE])
    return found


def _are_all_busy(profile: Profile, folders: set[str]) -> bool:
    busy = [os.path.realpath(place) for place in running.directories(profile)]
    return all(
        any(is_within(folder, place) or is_within(place, folder) for place in busy)
        for folder in map(os.path.realpath, folders)
    )


def _not_in_the_ledger(
    profile: Profile, found: Sequence[Sighting], statuses: Iterable[Status]
) -> list[Sighting]:
    known = {}
    with suppress(OSError):
        known = Ledger(profile).entries(each.release for each in found)
    excused = {release for release, entry in known.items() if entry.status in list(statuses)}
    return [each for each in found if each.release not in excused]


def _is_the_users_own(sighting: Sighting) -> bool:
    return any(fact.kind is FactKind.LOCAL for fact in sighting.package.facts)
