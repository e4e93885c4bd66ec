"""Watches one download on this machine: the disk before and after it, and the hosts meanwhile."""

from __future__ import annotations

import os
import time
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING

from ..audit.ledger import Ledger, Status
from ..ecosystems.model import Fact, FactKind, Registry, Release
from ..firewall.gateway import Gateway
from ..firewall.report import Report
from ..policy.sources import host_of
from ..result import Finding, Refusal
from ..runtime.process import Supervision
from . import arrivals
from .accounting import Accounting, Ask, Replies
from .evidence import Evidence, Sighting
from .hosts import Hosts
from .knowledge import admission_for
from .origins import Origins
from .part import Part
from .plan import Download, Plan
from .preparation import Preparation
from .request import Request

if TYPE_CHECKING:
    from ..firewall.ask import Question

_Known = list[tuple[Registry, Sequence[Fact]]]  # facts, with the registry whose names they use


class Observer:
    """Make it just before the download. After it, call `look`, and with sfw's report `conclude`."""

    def __init__(self, request: Request, plan: Plan, prepared: Preparation, step: Download) -> None:
        self._request, self._ledger = request, Ledger(request.profile)
        self._plan, self._prepared = plan, prepared
        self._inspection = arrivals.Inspection(prepared, step.own_program)
        self._accounting: Accounting | None = None
        self._killed: Collection[str] | None = None  # known once the disk has been looked at
        self.hosts = Hosts(request.config, prepared, step.own_program, lambda: self._source_hosts)
        self.admission = admission_for(
            request, prepared, step.own_program, self._inspection.installed_before
        )

    def look(self, evidence: Evidence, ask: Ask) -> None:
        """Add the packages on disk. sfw is asked about those that it did not see."""
        with _reported(evidence):
            for op, machine, _ in (*self._prepared.parts, *self._prepared.unseen_parts):
                holds = evidence.traffic.holds.items()
                own = (
                    hold.name
                    for (registry, _), hold in holds
                    if registry == op.ecosystem.registry.name
                )
                op.ecosystem.restore_index(machine, own)
            killed = self._killed_runs()
            succeeded = not (evidence.exit_code or self._inspection.is_dry_run)
            complete = self._plan.job.whole or succeeded
            self._inspection.add_to(evidence, complete, min(killed.values(), default=None))
            self._killed = killed
            self.trace(evidence, ask, self._inspection.folders)

    def trace(self, evidence: Evidence, ask: Ask, folders: set[str]) -> None:
        """Trace each package in the evidence. `folders` are those in which they were found."""
        origins = self._origins(evidence, folders)
        accounting = Accounting(
            self.admission, self._ledger, self._prepared, evidence, self.hosts, origins
        )
        accounting.trace(self._inspection.held, ask)
        self._accounting = accounting

    def conclude(self, evidence: Evidence) -> None:
        """Add what the packages and the hosts mean for the verdict."""
        with _reported(evidence):
            if self._killed is not None:
                evidence.arrived = self._inspection.arrived(evidence.output)
            if self._accounting:
                self._accounting.conclude()
                with suppress(OSError):
                    for directory in self._killed or ():
                        self._ledger.remove_unjudged(directory)
        sources = (fact.value for fact in evidence.facts if fact.kind is FactKind.SOURCE)
        evidence.findings += self.hosts.findings(already_named=set(map(host_of, sources)))
        evidence.hosts, evidence.refused_hosts = self.hosts.all, self.hosts.refused

    def asking_through(self, gateway: Gateway, report: Report, how: Supervision) -> Ask:
        """Asks the sfw that the download went through, before it ends."""

        def ask(sightings: Sequence[Sighting]) -> Replies:
            from ..firewall.ask import put

            public = gateway.checkpoint().public
            return Replies(_by_release(put(_questions(sightings), public, report, _anew(how))))

        return ask

    def asking_apart(self, sfw: str, how: Supervision) -> Ask:
        """Starts sfw for the questions alone, where there is no relay."""

        def ask(sightings: Sequence[Sighting]) -> Replies:
            from ..firewall.ask import ask

            program, machine = sightings[0].owner.programs[0], self._prepared.machine
            answers = ask(_questions(sightings), sfw, program, machine, self._request.profile, how)
            return Replies(_by_release(answers.unanswered), answers.report)

        return ask

    def _killed_runs(self) -> dict[str, int]:
        """The directories of this job in which a run was killed, each with that run's start."""
        machines = [self._prepared.machine, *(part.machine for part in self._prepared.parts)]
        here = {os.path.realpath(machine.cwd) for machine in machines}
        with suppress(OSError):  # the accounting reports it
            unjudged = self._ledger.unjudged().items()
            return {place: since for place, since in unjudged if os.path.realpath(place) in here}
        return {}

    def _origins(self, evidence: Evidence, folders: set[str]) -> Origins:
        """Read the managers' files again, now that the run has changed them."""
        packages = [each.package for each in evidence.used]
        known = self._known_before()
        known += [
            (part.op.ecosystem.registry, part.facts(packages)) for part in self._prepared.parts
        ]
        if evidence.traffic.deliveries and not self.hosts.foreign:  # it ignored other registries
            known = [(registry, [f for f in facts if not f.is_guess]) for registry, facts in known]
        evidence.facts = list(dict.fromkeys(fact for _, facts in known for fact in facts))

        origins = Origins()
        for owner, package in evidence.used:
            origins.add(owner.registry, package.facts)
            if package.name in owner.registry.built_in[:1]:
                origins.add_built_in(owner.registry)
        registries = {each.owner.registry for each in evidence.used}
        for part in self._possible_parts(folders):
            if part.op.ecosystem.registry in registries:
                known.append((part.op.ecosystem.registry, part.facts(packages)))
        for registry, facts in known:
            origins.add(registry, facts)
        return origins

    def _possible_parts(self, folders: set[str]) -> Iterator[Part]:
        """The installs that a script may have started: in its directory, or where packages came."""
        for folder in {self._prepared.machine.cwd, *folders}:
            for part in self._prepared.unseen_parts:
                yield part._replace(machine=part.machine._replace(cwd=folder))

    def _known_before(self) -> _Known:
        return [(op.ecosystem.registry, facts) for op, facts in self._plan.facts]

    @cached_property
    def _source_hosts(self) -> set[str]:
        """The hosts that any manager's command line or files name as a source."""
        facts = self._plan.all_facts()
        facts += (fact for part in self._prepared.unseen_parts for fact in part.facts())
        urls = [fact.value for fact in facts if fact.kind is FactKind.SOURCE]
        for op, machine, _ in self._prepared.parts:
            urls += op.ecosystem.source_urls(op, machine)
        return set(map(host_of, urls))


@contextmanager
def _reported(evidence: Evidence) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # it has run, so sfw's own verdict must still get out
        evidence.findings.append(Finding("unchecked", reason=f"what arrived is unknown: {error!r}"))


def _anew(how: Supervision) -> Supervision:
    return how._replace(since=time.monotonic())


def _questions(sightings: Sequence[Sighting]) -> list[Question]:
    from ..firewall.ask import Question

    return [Question(each.owner.registry, each.spelled) for each in sightings]


def _by_release(problems: Mapping[Question, str]) -> dict[Release, str]:
    return {registry.release(package): why for (registry, package), why in problems.items()}


def stored_packages_have_passed(request: Request, plan: Plan, can_ask: bool) -> bool:
    """Whether a job that has nothing to fetch may go ahead without sfw. Raises Refusal.

    cargo builds from its home, for example, which holds crates that sfw has never seen.
    """
    assert plan.preparation
    origins = Origins()
    for op, facts in plan.facts:
        origins.add(op.ecosystem.registry, facts)
    stored = arrivals.identified(arrivals.stored(plan.preparation))
    for owner, package in stored:
        origins.add(owner.registry, package.facts)
    releases = [each.release for each in stored]
    entries = {}
    with suppress(OSError):  # then nothing has passed, and the download's verdict says why
        entries = Ledger(request.profile).entries(releases) if releases else {}
    statuses = {release: entry.status for release, entry in entries.items()}
    blocked = [release for release, status in statuses.items() if status is Status.BLOCKED]
    if blocked and not can_ask:
        raise Refusal(
            f"{blocked[0]} was blocked as malware, and this would use the copy on this machine."
            " Tell the user, and remove it from the project."
        )
    public = (release for release in releases if release in blocked or not origins.of(release))
    return not can_ask or all(statuses.get(release) is Status.PASSED for release in public)
