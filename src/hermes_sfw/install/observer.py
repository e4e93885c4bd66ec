"""Watches one download on this machine: the disk before and after it, and the hosts meanwhile."""

from __future__ import annotations

import os
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from ..firewall.gateway import Gateway
from ..firewall.traffic import Traffic
from ..history.ledger import Ledger
from ..managers.facts import Fact, Source, distinct, only
from ..managers.model import Grammar
from ..policy.origins import Origins
from ..policy.sources import host_of
from ..result import Finding
from . import arrivals
from .accounting import Accounting
from .call import possible_calls
from .causes import explain_failure
from .evidence import Evidence, OnDisk
from .first_scan import FirstScan
from .hosts import Hosts
from .install import Install
from .knowledge import admission_for
from .questions import Ask


class Observer:
    """Make it just before the download. After it, call `look`, and with sfw's report `conclude`.

    Without the `grammar` of a manager, a program is at work too: the connections may be its own,
    and what it gets may run at once.
    """

    def __init__(self, install: Install, grammar: Grammar | None) -> None:
        self._ledger, self._install = Ledger(install.profile), install
        self._call, self._facts = install.call, install.facts
        self.inspection, self.first_scan = arrivals.Inspection(install), FirstScan(install)
        self._accounting: Accounting | None = None
        self._killed: Collection[str] | None = None  # known once the disk has been looked at
        self.admission = admission_for(install, self.inspection.installed_before)
        self.admission.runs_at_once = grammar is None
        sources = {host_of(source.address) for source in only(Source, install.facts)}
        allowed = self.admission.allowed
        self.hosts = Hosts(install.config, install.machine, grammar, lambda: sources, allowed)
        self._gate, self._objection = threading.Lock(), list[Finding]()
        self._deliveries_judged = -1

    def objection(self, gateway: Gateway, ask: Ask, folder: str) -> Finding | None:
        """The gate before any script: why none may run. `folder` is that of a dependency's.

        It returns only when sfw has answered for all that the run has brought so far.
        """
        with self._gate:
            traffic = gateway.traffic.snapshot()
            is_stale = len(traffic.deliveries) != self._deliveries_judged
            used = self.inspection.so_far() if is_stale else None
            if folder and self.inspection.add_scripted(folder):
                used = self.inspection.so_far()
            if used is not None and not self._objection:
                self._deliveries_judged = len(traffic.deliveries)
                disk = OnDisk(used=used)
                accounting = self._accounting_of(traffic, disk, self._facts_now(traffic, disk))
                accounting.trace(self.inspection.held)
                known = accounting.objection(ask)
                earlier = self.first_scan.ask(ask, {*traffic.deliveries, *traffic.refused})
                known = known or next(filter(self.admission.stops_code, earlier), None)
                found = next(iter(traffic.stops), None) or known or gateway.wait_for_objection()
                self._objection += filter(None, [found])
            return next(iter(self._objection), None)

    def environments(self) -> set[str]:
        """The folders that held Python's packages when the run began."""
        return {os.path.dirname(mark.folder) for mark in self.inspection.before if mark.folder}

    def look(self, evidence: Evidence, ask: Ask) -> None:
        """Add the packages on disk. sfw is asked about those that it did not see."""
        registry = self._call.manager.registry
        with _reported(evidence):
            holds = evidence.traffic.holds.items()
            held = (hold.name for (name, _), hold in holds if name == registry.name)
            registry.restore_index(self._call.machine, held)
            killed = self._killed_runs()
            self.inspection.add_to(evidence, min(killed.values(), default=None))
            self._killed = killed
            traffic, disk, report = evidence.traffic, evidence.disk, evidence.output.report
            facts = self._facts_now(traffic, disk)
            accounting = self._accounting_of(traffic, disk, facts)
            evidence.facts, evidence.account = distinct(facts), accounting.account
            accounting.trace(self.inspection.held, has_failed=bool(evidence.exit_code))
            # After a block or a fault, asking can wait for the next run.
            can_ask = not (evidence.interruption or report.faults)
            if can_ask and not (traffic.refused or report.blocked):
                accounting.ask(ask)
            self._accounting = accounting
            if can_ask:
                self.first_scan.ask(ask, {*traffic.refused, *accounting.releases})

    def conclude(self, evidence: Evidence) -> None:
        """Add what the packages and the hosts mean for the verdict."""
        evidence.findings += (
            each for each in self._objection if each not in evidence.traffic.stops
        )
        evidence.allowed = self.admission.allowed
        with _reported(evidence):
            if self._killed is not None:
                arrived = self.inspection.arrived(evidence.output)
                evidence.disk = evidence.disk._replace(arrived=arrived)
            self.first_scan.conclude(evidence)
            if self._accounting:
                self._accounting.conclude(evidence)
                with suppress(OSError):
                    for directory in self._killed or ():
                        self._ledger.remove_unjudged(directory)
        sources = (source.address for source in only(Source, evidence.facts))
        evidence.findings += self.hosts.findings(already_named=set(map(host_of, sources)))
        evidence.hosts, evidence.refused_hosts = self.hosts.all, self.hosts.refused
        explain_failure(evidence)

    def _killed_runs(self) -> dict[str, int]:
        """The runs that were killed in this directory, each with its start."""
        here = os.path.realpath(self._call.machine.cwd)
        with suppress(OSError):  # the accounting reports it
            unjudged = self._ledger.unjudged().items()
            return {place: since for place, since in unjudged if os.path.realpath(place) == here}
        return {}

    def _facts_now(self, traffic: Traffic, disk: OnDisk) -> list[Fact]:
        """Read the manager's files again, now that the run has changed them."""
        facts = [*self._facts, *self._call.facts([each.package for each in disk.used])]
        if traffic.deliveries and not self.hosts.foreign:  # it ignored other registries
            return [fact for fact in facts if not (isinstance(fact, Source) and fact.is_index)]
        return facts

    def _accounting_of(self, traffic: Traffic, disk: OnDisk, facts: list[Fact]) -> Accounting:
        origins, packages = Origins(), [each.package for each in disk.used]
        for owner, package in disk.used:
            origins.add_package(owner.registry, package)
        origins.add(self._call.manager.registry, facts)
        for folder in self.inspection.nested_projects:
            for call in possible_calls(self._call.machine._replace(cwd=folder)):
                if call.manager.name in ("pnpm", "yarn"):
                    origins.add(call.manager.registry, call.facts(packages))
        return Accounting(
            self.admission, self._ledger, self.hosts, origins, traffic, disk, self._install
        )


@contextmanager
def _reported(evidence: Evidence) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # it has run, so sfw's own verdict must still get out
        evidence.findings.append(Finding("unchecked", reason=f"what arrived is unknown: {error!r}"))
