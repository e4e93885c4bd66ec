"""Watches one download on this machine: the disk before and after it, and the hosts meanwhile."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

from ..history.ledger import Ledger, Status
from ..managers.model import FactKind
from ..policy.sources import host_of
from ..result import Finding, Refusal
from . import arrivals
from .accounting import Accounting
from .evidence import Evidence
from .hosts import Hosts
from .knowledge import admission_for
from .origins import Origins
from .plan import Download, Plan
from .preparation import Preparation
from .questions import Ask
from .request import Request


class Observer:
    """Make it just before the download. After it, call `look`, and with sfw's report `conclude`."""

    def __init__(self, request: Request, plan: Plan, prepared: Preparation, step: Download) -> None:
        self._ledger, self._prepared = Ledger(request.profile), prepared
        self._call, self._facts = plan.call, plan.facts
        self._inspection = arrivals.Inspection(prepared)
        self._accounting: Accounting | None = None
        self._killed: Collection[str] | None = None  # known once the disk has been looked at
        manager = None if step.runs_a_program else plan.call.op.ecosystem
        self.hosts = Hosts(request.config, plan.call.machine, manager, lambda: self._source_hosts)
        self.admission = admission_for(request, prepared, self._inspection.installed_before)

    def look(self, evidence: Evidence, ask: Ask) -> None:
        """Add the packages on disk. sfw is asked about those that it did not see."""
        manager = self._call.manager
        with _reported(evidence):
            holds = evidence.traffic.holds.items()
            held = (hold.name for (registry, _), hold in holds if registry == manager.registry.name)
            manager.restore_index(self._call.machine, held)
            killed = self._killed_runs()
            self._inspection.add_to(evidence, min(killed.values(), default=None))
            self._killed = killed
            origins = self._origins(evidence)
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

    def _killed_runs(self) -> dict[str, int]:
        """The runs that were killed in this directory, each with its start."""
        here = os.path.realpath(self._call.machine.cwd)
        with suppress(OSError):  # the accounting reports it
            unjudged = self._ledger.unjudged().items()
            return {place: since for place, since in unjudged if os.path.realpath(place) == here}
        return {}

    def _origins(self, evidence: Evidence) -> Origins:
        """Read the manager's files again, now that the run has changed them."""
        facts = [*self._facts, *self._call.facts([each.package for each in evidence.used])]
        if evidence.traffic.deliveries and not self.hosts.foreign:  # it ignored other registries
            facts = [fact for fact in facts if not fact.is_guess]
        evidence.facts = list(dict.fromkeys(facts))
        origins = Origins()
        for owner, package in evidence.used:
            origins.add_package(owner.registry, package)
        origins.add(self._call.manager.registry, facts)
        return origins

    @cached_property
    def _source_hosts(self) -> set[str]:
        """The hosts that the manager's command line or files name as a source."""
        urls = [fact.value for fact in self._facts if fact.kind is FactKind.SOURCE]
        return set(map(host_of, urls))


@contextmanager
def _reported(evidence: Evidence) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # it has run, so sfw's own verdict must still get out
        evidence.findings.append(Finding("unchecked", reason=f"what arrived is unknown: {error!r}"))


def stored_packages_have_passed(request: Request, plan: Plan, can_ask: bool) -> bool:
    """Whether a call that has nothing to fetch may go ahead without sfw. Raises Refusal.

    cargo builds from its home, for example, which holds crates that sfw has never seen.
    """
    assert plan.preparation
    origins = Origins()
    origins.add(plan.call.manager.registry, plan.facts)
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
