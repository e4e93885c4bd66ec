"""Watches one download on this machine: the disk before and after it, and the hosts meanwhile."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING

from ..audit.ledger import Ledger, Status
from ..ecosystems.model import Fact, FactKind, Registry
from ..policy.sources import host_of
from ..result import Finding, Refusal
from ..runtime.process import Supervision
from . import arrivals
from .accounting import Accounting
from .evidence import Evidence, Sighting
from .hosts import Hosts
from .origins import Origins
from .part import Part
from .plan import Download, Plan
from .preparation import Preparation
from .request import Request

if TYPE_CHECKING:
    from ..firewall.ask import Answers

_Known = list[tuple[Registry, Sequence[Fact]]]  # facts, with the registry whose names they use


class Observer:
    """Make it just before the download, give `hosts` to the relay, and call `add_to` after it."""

    def __init__(self, request: Request, plan: Plan, prepared: Preparation, step: Download) -> None:
        self._config, self._ledger = request.config, Ledger(request.profile)
        self._profile = request.profile
        self._plan, self._prepared, self._own_program = plan, prepared, step.own_program
        self._inspection = arrivals.Inspection(request.config, prepared, step.own_program)
        self.hosts = Hosts(request.config, prepared, step.own_program, lambda: self._source_hosts)

    def add_to(self, evidence: Evidence, sfw: str, how: Supervision) -> None:
        """Add the packages and the hosts. sfw is asked about the packages that it did not see."""
        try:
            self._add_packages(evidence, sfw, how)
        except Exception as error:  # it has run, so sfw's own verdict must still get out
            reason = f"what arrived is unknown: {error!r}"
            evidence.findings.append(Finding("unchecked", reason=reason))
        sources = (fact.value for fact in evidence.facts if fact.kind is FactKind.SOURCE)
        evidence.findings += self.hosts.findings(already_named=set(map(host_of, sources)))
        evidence.hosts, evidence.refused_hosts = self.hosts.all, self.hosts.refused

    def _add_packages(self, evidence: Evidence, sfw: str, how: Supervision) -> None:
        killed = self._killed_runs()
        succeeded = not (evidence.exit_code or self._inspection.is_dry_run)
        complete = self._plan.job.whole or succeeded
        self._inspection.add_to(evidence, complete, min(killed.values(), default=None))
        self.account(evidence, sfw, how, self._inspection.folders)
        with suppress(OSError):
            for directory in killed:
                self._ledger.remove_unjudged(directory)

    def account(self, evidence: Evidence, sfw: str, how: Supervision, folders: set[str]) -> None:
        """Settle each package in the evidence. `folders` are those in which they were found."""

        def ask(sightings: Sequence[Sighting]) -> Answers:
            from ..firewall.ask import Question, ask

            questions = [Question(s.owner.registry, s.spelled) for s in sightings]
            program = sightings[0].owner.programs[0]
            return ask(questions, sfw, program, self._prepared.machine, self._profile, how)

        origins = self._origins(evidence, folders)
        books = Accounting(
            self._config, self._ledger, self._prepared, evidence, self.hosts, origins
        )
        books.settle(self._inspection.held, ask)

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
        if self._all_came_from_public_registries(evidence):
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

    def _all_came_from_public_registries(self, evidence: Evidence) -> bool:
        """If so, the manager ignored any other registry that we found in its files."""
        releases = {each.release for each in evidence.used if each.package.version}
        was_watched = self._config.relay and self.hosts.all == self.hosts.public
        return was_watched and evidence.output.report.fetched >= len(releases) > 0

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
