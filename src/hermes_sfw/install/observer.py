"""Watches one download on this machine: the disk before and after it, and the hosts meanwhile."""

from __future__ import annotations

import os
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from functools import cached_property

from ..firewall.gateway import Gateway
from ..history.ledger import Ledger, Status
from ..managers.facts import Source, distinct, only
from ..policy.origins import Origins
from ..policy.sources import host_of
from ..result import Finding, Refusal
from . import arrivals
from .accounting import Accounting
from .call import possible_calls
from .evidence import Evidence, Output
from .first_look import FirstLook
from .hosts import Hosts
from .knowledge import admission_for
from .plan import Download, Plan
from .preparation import Preparation
from .questions import Ask
from .request import Request
from .undo import Undo


class Observer:
    """Make it just before the download. After it, call `look`, and with sfw's report `conclude`."""

    def __init__(self, request: Request, plan: Plan, prepared: Preparation, step: Download) -> None:
        self._ledger, self._prepared = Ledger(request.profile), prepared
        self._call, self._facts = plan.call, plan.facts
        self._inspection = arrivals.Inspection(prepared)
        self._first_look = FirstLook(request, plan.call)
        self._accounting: Accounting | None = None
        self._killed: Collection[str] | None = None  # known once the disk has been looked at
        manager = None if step.runs_a_program else plan.call.op.ecosystem
        self.admission = admission_for(request, prepared, self._inspection.installed_before)
        self.admission.runs_at_once = step.runs_a_program
        config, machine, allowed = request.config, plan.call.machine, self.admission.allowed
        self.hosts = Hosts(config, machine, manager, lambda: self._source_hosts, allowed)
        self._may_undo = config.flagged == "block" and not step.runs_a_program
        self.undo = Undo(prepared, self._inspection.before, request.profile, self._may_undo)
        self._gate, self._objection = threading.Lock(), list[Finding]()
        self._deliveries_judged = -1

    def objection(self, gateway: Gateway, ask: Ask, folder: str) -> Finding | None:
        """The gate before any script: why none may run. `folder` is that of a dependency's.

        It returns only when sfw has answered for all that the run has brought so far.
        """
        with self._gate:
            traffic = gateway.traffic.snapshot()
            is_stale = len(traffic.deliveries) != self._deliveries_judged
            used = self._inspection.so_far() if is_stale else None
            if folder and self._inspection.add_scripted(folder):
                used = self._inspection.so_far()
            if used is not None and not self._objection:
                self._deliveries_judged = len(traffic.deliveries)
                output = Output([self._call.manager], [])
                evidence = Evidence(0, "", output, list(self._facts), used=used, traffic=traffic)
                known = self._accounting_of(evidence).objection(self._inspection.held, ask)
                earlier = self._first_look.ask(ask, {*traffic.deliveries, *traffic.refused})
                known = known or next(filter(self.admission.stops_code, earlier), None)
                found = next(iter(traffic.stops), None) or known or gateway.objection()
                self._objection += filter(None, [found])
            return next(iter(self._objection), None)

    def environments(self) -> set[str]:
        """The folders that held Python's packages when the run began."""
        return {os.path.dirname(m.partition(" ")[2]) for m in self._inspection.before if " /" in m}

    def _accounting_of(self, evidence: Evidence) -> Accounting:
        origins = self._origins(evidence)
        return Accounting(
            self.admission, self._ledger, self._prepared, evidence, self.hosts, origins
        )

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
            accounting = self._accounting_of(evidence)
            accounting.trace(self._inspection.held, ask)
            self._accounting = accounting
            if not (evidence.interruption or evidence.output.report.faults):
                self._first_look.ask(ask, {*evidence.traffic.refused, *accounting.releases})

    def conclude(self, evidence: Evidence) -> None:
        """Add what the packages and the hosts mean for the verdict."""
        evidence.findings += (
            each for each in self._objection if each not in evidence.traffic.stops
        )
        evidence.allowed = self.admission.allowed
        with _reported(evidence):
            if self._killed is not None:
                evidence.arrived = self._inspection.arrived(evidence.output)
            self._first_look.conclude(evidence)
            if self._accounting:
                self._accounting.conclude()
                with suppress(OSError):
                    for directory in self._killed or ():
                        self._ledger.remove_unjudged(directory)
        sources = (source.address for source in only(Source, evidence.facts))
        evidence.findings += self.hosts.findings(already_named=set(map(host_of, sources)))
        evidence.hosts, evidence.refused_hosts = self.hosts.all, self.hosts.refused

    def undo_if_suspect(self, evidence: Evidence, is_alone: bool) -> None:
        """Take the install back, if it has brought a package that must not stay.

        Where another install has been at work too, only that package can go.
        """
        findings = [*evidence.output.report.findings(), *evidence.findings, *evidence.stops]
        bad = [f for f in findings if f.verdict in ("blocked", "flagged")]
        if not (bad or evidence.exit_code):
            self.undo.note_success()
        bad = list(filter(self.admission.stops_code, bad))
        had = {each.package[:2] for each in self._inspection.installed_before()} if bad else set()
        came = {each.package.name for each in evidence.used}
        came.update(each.name for each in evidence.downloaded.values())
        came.update(str(each.package) for each in evidence.stops)
        # What is only in a lock file, or another manager's, was not brought by this install.
        had.update(each for each in self._first_look.had if each[0] not in came)
        if not self._may_undo or all((f.package, f.version) in had for f in bad):
            return
        names = {each.name for each in self._call.op.wanted}
        names.update(each.package.name for each in evidence.used)
        names.update(each.name for each in evidence.downloaded.values())
        gone, nested = {(f.package, f.version) for f in bad}, self._inspection.nested
        staying = set(arrivals.identified(nested) if is_alone else evidence.arrived)
        suspects = self._inspection.new_marks_of(gone)
        try:
            if is_alone:
                self.undo.undo(self._inspection.new, names.union(self._call.op.targets))
            self.undo.remove(
                {m: owner for m, owner in suspects.items() if m in nested or not is_alone}
            )
        except OSError as error:
            evidence.findings.append(Finding("not_undone", reason=str(error)))
            return
        evidence.arrived = [
            e for e in evidence.arrived if e in staying and e.package[:2] not in gone
        ]
        evidence.undone = "whole" if self.undo.is_whole else "partly"
        if nested or not is_alone:
            evidence.undone = "but for its scripts' installs" if is_alone else "only the suspect"
        if any(finding.kind == "decoy" for finding in bad):
            evidence.undone = "after its code ran"
        if self._prepared.has_isolated_cache:
            evidence.malware_on_disk = {}

    def _killed_runs(self) -> dict[str, int]:
        """The runs that were killed in this directory, each with its start."""
        here = os.path.realpath(self._call.machine.cwd)
        with suppress(OSError):  # the accounting reports it
            unjudged = self._ledger.unjudged().items()
            return {place: since for place, since in unjudged if os.path.realpath(place) == here}
        return {}

    def _origins(self, evidence: Evidence) -> Origins:
        """Read the manager's files again, now that the run has changed them."""
        packages = [each.package for each in evidence.used]
        facts = [*self._facts, *self._call.facts(packages)]
        if evidence.traffic.deliveries and not self.hosts.foreign:  # it ignored other registries
            facts = [fact for fact in facts if not (isinstance(fact, Source) and fact.is_index)]
        evidence.facts = distinct(facts)
        origins = Origins()
        for owner, package in evidence.used:
            origins.add_package(owner.registry, package)
        origins.add(self._call.manager.registry, facts)
        for folder in self._inspection.nested_projects:
            for call in possible_calls(self._call.machine._replace(cwd=folder)):
                if call.manager.name in ("pnpm", "yarn"):
                    origins.add(call.manager.registry, call.facts(packages))
        return origins

    @cached_property
    def _source_hosts(self) -> set[str]:
        """The hosts that the manager's command line or files name as a source."""
        return {host_of(source.address) for source in only(Source, self._facts)}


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
