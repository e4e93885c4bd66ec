"""Judges packages that have appeared although no run of ours installed them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from itertools import takewhile

from ..firewall import discovery
from ..history import projects, running
from ..history.ledger import Ledger, Status
from ..history.log import timestamp
from ..history.query import listed
from ..history.record import log_of
from ..install import arrivals
from ..install.accounting import Accounting
from ..install.call import machine_at, possible_calls, scratch_folder
from ..install.evidence import Evidence, OnDisk
from ..install.hosts import Hosts
from ..install.knowledge import admission_in
from ..install.output import Output, Sighting
from ..install.questions import asking_alone
from ..install.recording import judge_and_record
from ..install.request import Request, place_of
from ..managers.facts import Local, only
from ..managers.model import Machine
from ..policy.origins import Origins
from ..policy.rules import denial
from ..profile import Profile
from ..result import Finding, SFWResult
from ..runtime.process import Supervision
from ..sandbox.rules import is_within
from .sentry import a_manager_has_downloaded

_MAX_NAMED = 5


def judge_newcomers(request: Request, folders: set[str], moment: int) -> SFWResult | None:
    """Ask sfw about what has come into these folders since `moment`, and record the answer."""
    newcomers = _unexplained(request, folders, moment)
    if not newcomers:
        return None
    evidence = Evidence(0, "", Output([each.owner for each in newcomers], [None]), [])
    evidence.disk = disk = OnDisk(newcomers, used=newcomers, folders=sorted(folders))

    config, profile, place = request.config, request.profile, place_of(request)
    with ExitStack() as cleanup:
        machine = machine_at(place, request, scratch_folder(request, cleanup))
        admission, hosts = admission_in(request, machine), Hosts(config, machine, None)
        origins = _origins(newcomers, machine, folders)
        accounting = Accounting(admission, Ledger(profile), hosts, origins, evidence.traffic, disk)
        evidence.account = accounting.account
        sfw = discovery.find(config.sfw_bin, profile).binary or "sfw"
        accounting.trace()
        accounting.ask(asking_alone(sfw, machine, profile, Supervision(config.timeout)))
        accounting.conclude(evidence)

    # A run of ours that is still going may have brought them. It cannot have brought malware.
    if not evidence.account.malware_on_disk and _are_all_busy(profile, folders):
        return None
    names = ", ".join(str(each.release) for each in newcomers[:_MAX_NAMED])
    reason = f"{len(newcomers)} package(s) were installed outside the firewall: {names}"
    evidence.findings.insert(0, Finding("unchecked", reason=reason))
    project = projects.project_of(min(folders, key=len))
    project = project if projects.is_project(project) else projects.project_of(place.cwd)
    return judge_and_record(request, evidence, project, place.env, evidence.facts)


def _origins(newcomers: Sequence[Sighting], machine: Machine, folders: set[str]) -> Origins:
    """What the managers' files say of other sources, whose names must stay on the machine."""
    origins, packages = Origins(), [each.package for each in newcomers]
    for owner, package in newcomers:
        origins.add_package(owner.registry, package)
    registries = {each.owner.registry for each in newcomers}
    for folder in {machine.cwd, *folders}:
        for call in possible_calls(machine._replace(cwd=folder)):
            if call.manager.registry in registries:
                origins.add(call.manager.registry, call.facts(packages))
    return origins


def _unexplained(request: Request, folders: set[str], moment: int) -> list[Sighting]:
    """A package that has passed before is a copy, unless a manager has just used its own cache."""
    arrived = arrivals.identified(arrivals.installed_in(folders, moment))
    found = [each for each in arrived if not _is_the_users_own(each)]
    if any(each.package.name in each.owner.registry.built_in[:1] for each in found):
        found = [each for each in found if each.package.name not in each.owner.registry.built_in]
    if running.has_worked_since(request.profile, moment):
        return _not_accepted_before(request, _not_in_the_log(request.profile, found, moment))
    return found if a_manager_has_downloaded(moment) else _not_accepted_before(request, found)


def _are_all_busy(profile: Profile, folders: set[str]) -> bool:
    busy = [os.path.realpath(place) for place in running.directories(profile)]
    return all(
        any(is_within(folder, place) or is_within(place, folder) for place in busy)
        for folder in map(os.path.realpath, folders)
    )


def _not_in_the_log(profile: Profile, found: Sequence[Sighting], moment: int) -> list[Sighting]:
    """Without the packages that a run of ours has reported since `moment`."""
    since = timestamp(moment / 1e9)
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
    return bool(only(Local, sighting.package.facts))
