"""Judges packages that have appeared although no run of ours installed them."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, suppress
from itertools import takewhile

from ..audit import running
from ..audit.ledger import Ledger, Status
from ..audit.log import TIME_FORMAT
from ..audit.query import listed
from ..audit.record import log_of
from ..ecosystems import ECOSYSTEMS
from ..ecosystems.model import FactKind
from ..firewall import discovery
from ..policy.rules import denial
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
    afar = _not_accepted_before(request, _unexplained(request, distant, moment))
    newcomers = list(dict.fromkeys([*_unexplained(request, near, moment), *afar]))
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
        observer.trace(
            evidence, observer.asking_apart(sfw, Supervision(request.config.timeout)), folders
        )
        observer.conclude(evidence)

    # A run of ours that is still going may have brought them. It cannot have brought malware.
    if not evidence.malware_on_disk and _are_all_busy(request.profile, folders):
        return None
    names = ", ".join(str(each.release) for each in newcomers[:_MAX_NAMED])
    reason = f"{len(newcomers)} package(s) were installed outside the firewall: {names}"
    if afar:
        new = set(newcomers)
        holders = sorted(each for each in folders if new.intersection(_arrived([each], moment)))
        reason += f". They appeared in {', '.join(holders[:3])} while the command ran"
    evidence.findings.insert(0, Finding("unchecked", reason=reason))
    result = judge(request, evidence, redactor(request, plan))
    return record_run(request, Plan(job), evidence, result)


def _arrived(folders: Iterable[str], moment: int) -> list[Sighting]:
    marks = {
        mark: owner
        for folder in folders
        for owner in ECOSYSTEMS
        for mark in owner.installed_since(folder, moment)
    }
    return arrivals.identified(marks)


def _unexplained(request: Request, folders: set[str], moment: int) -> list[Sighting]:
    found = [each for each in _arrived(folders, moment) if not _is_the_users_own(each)]
    if any(each.package.name in each.owner.registry.built_in[:1] for each in found):
        found = [each for each in found if each.package.name not in each.owner.registry.built_in]
    if running.has_worked_since(request.profile, moment):
        return _not_accepted_before(request, _not_in_the_log(request.profile, found, moment))
    if not any(has_seen_a_manager(folder, moment) for folder in folders):
        return _not_accepted_before(request, found)
    return found


def _are_all_busy(profile: Profile, folders: set[str]) -> bool:
    busy = [os.path.realpath(place) for place in running.directories(profile)]
    return all(
        any(is_within(folder, place) or is_within(place, folder) for place in busy)
        for folder in map(os.path.realpath, folders)
    )


def _not_in_the_log(profile: Profile, found: Sequence[Sighting], moment: int) -> list[Sighting]:
    """Without the packages that a run of ours has reported since `moment`."""
    since = time.strftime(TIME_FORMAT, time.gmtime(moment / 1e9))
    reported: set[tuple[str, ...]] = set()
    with suppress(OSError):
        recent = takewhile(lambda r: str(r.get("time")) >= since, log_of(profile).newest_first())
        for package in (each for record in recent for each in listed(record, "packages")):
            if package.get("status") != "blocked":  # then it never reached the disk
                reported.add(tuple(str(package.get(k)) for k in ("ecosystem", "name", "version")))
    return [each for each in found if each.release._replace(name=each.package.name) not in reported]


def _not_accepted_before(request: Request, found: Sequence[Sighting]) -> list[Sighting]:
    """Without the packages that an earlier run has accepted, and that are not denied by now."""
    known = {}
    with suppress(OSError):
        known = Ledger(request.profile).entries(each.release for each in found)
    accepted = {r for r, entry in known.items() if entry.status in (Status.PASSED, Status.PRIVATE)}
    return [each for each in found if each.release not in accepted or _is_denied(request, each)]


def _is_denied(request: Request, sighting: Sighting) -> bool:
    return bool(denial(request.config, sighting.owner.registry, sighting.package))


def _is_the_users_own(sighting: Sighting) -> bool:
    return any(fact.kind is FactKind.LOCAL for fact in sighting.package.facts)
