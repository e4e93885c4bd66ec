"""Accounts for each package of a run: sfw saw it now, the ledger knows it, or sfw is asked."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from ..audit.ledger import Entry, Ledger, Release, Status
from ..config import SFWConfig
from ..ecosystems.model import FactKind, Kind, Package
from ..firewall.report import Report
from ..policy.sources import is_trusted
from ..result import TRUSTED, Finding
from . import origins
from .evidence import Evidence, Sighting
from .hosts import Hosts
from .origins import Origins
from .preparation import Preparation

if TYPE_CHECKING:
    from ..firewall.ask import Answers

Asker = Callable[[Sequence[Sighting]], "Answers"]

_BAD = {Status.BLOCKED: "blocked", Status.FLAGGED: "flagged"}
_MAX_NAMED = 10  # packages that get a finding each for one cause


class Accounting:
    """The books of one download. `settle` adds what comes of them to the evidence."""

    def __init__(
        self,
        config: SFWConfig,
        ledger: Ledger,
        prepared: Preparation,
        evidence: Evidence,
        hosts: Hosts,
        known: Origins,
    ) -> None:
        self._config, self._ledger, self._prepared = config, ledger, prepared
        self._evidence, self._hosts, self._origins = evidence, hosts, known
        self._report = evidence.output.report
        self._sightings = {each.release: each for each in evidence.used if each.package.version}
        self._entries: dict[Release, Entry] = {}  # what the ledger knew
        self._new: dict[Release, Entry] = {}  # what it is about to be told

    def settle(self, held: Callable[[], list[Sighting]], ask: Asker) -> None:
        """`held` gives all that the project holds, and is called only if that can matter."""
        public = self._sort_by_source()
        self._take_verdicts(self._report, self._evidence.findings)
        left_over = self._read_ledger(held)
        self._repeat_bad_news()

        if self._evidence.interruption or self._went_badly():
            self._enter(self._set_private_aside(public), Status.UNVERIFIED)
        else:
            if self._count_proves(public):
                self._enter(public, Status.PASSED)
            else:
                left_over += self._set_private_aside(public)
                self._note_reuse(public)
            self._ask(list(dict.fromkeys(left_over)), ask)
            self._note_unknown_program()
        self._write_ledger()

    def _status(self, release: Release) -> Status:
        known = (entries[release] for entries in (self._entries, self._new) if release in entries)
        return max((entry.status for entry in known), default=Status.UNVERIFIED)

    def _enter(self, releases: Iterable[Release], status: Status, detail: str = "") -> None:
        for release in releases:
            if self._status(release) <= status:
                self._new[release] = Entry(status, detail)

    def _sort_by_source(self) -> list[Release]:
        """Note where each package came from, and return those that sfw has to answer for."""
        public, serving = [], {}
        for release in self._sightings:
            origin = self._origins.of(release)
            source = origins.in_words(origin) if origin else origins.PUBLIC
            self._evidence.sources[release] = source
            if origin is None:
                public.append(release)
            elif origin.kind is FactKind.SOURCE:
                if origin not in self._sightings[release].package.facts:  # those are reported
                    serving[id(origin)] = origin
                if source in self._origins.hosts:
                    self._enter([release], Status.PRIVATE, source)
        self._evidence.facts += serving.values()
        return public

    def _take_verdicts(self, report: Report, own: Sequence[Finding] = ()) -> None:
        for status, kind in _BAD.items():
            for finding in (*report.findings(), *own):
                if finding.verdict == kind and finding.package:
                    releases = self._evidence.releases_in(finding, report)
                    self._enter((r for r in releases if r.version), status, finding.reason or "")

    def _read_ledger(self, held: Callable[[], list[Sighting]]) -> list[Release]:
        """Returns the unverified packages that earlier runs left in this project."""
        doubts = {}
        try:
            self._entries = self._ledger.entries(self._sightings)
            doubts = self._ledger.doubts()
            self._ledger.check_writable()
        except OSError as error:
            reason = f"earlier verdicts are unknown, because {error}"
            self._evidence.findings.append(Finding("unchecked", reason=reason))
        left_over = []
        for sighting in self._still_here(held(), doubts) if doubts else ():
            release = sighting.release
            # An entry in lower case may have been made for this package, so sfw is asked.
            if release not in doubts and release._replace(name=release.name.lower()) in doubts:
                if not self._ledger.entries([release]):
                    doubts[release] = Entry(Status.UNVERIFIED)
            if release in doubts and release not in self._sightings:
                self._sightings[release], self._entries[release] = sighting, doubts[release]
                self._origins.add(sighting.owner.registry, sighting.package.facts)
                origin = self._origins.of(release)
                self._evidence.sources[release] = (
                    origins.in_words(origin) if origin else origins.PUBLIC
                )
                if doubts[release].status is Status.UNVERIFIED and not origin:
                    left_over.append(release)
        return left_over

    def _still_here(self, held: list[Sighting], doubts: Iterable[Release]) -> list[Sighting]:
        """`held`, and the doubtful packages that a command asked for and brought no trace of.

        A second `pnpm store add x`, for example, finds x in the store and prints nothing.
        """
        if self._sightings or self._evidence.exit_code:
            return held
        found = {each.release[:2] for each in held}
        from_stores = (
            p.op for p in self._prepared.parts if not self._prepared.has_isolated_cache(p)
        )
        wanted = {
            (op.ecosystem.registry.name, op.ecosystem.normalise(fact.value)): (
                op.ecosystem,
                fact.value,
            )
            for op in from_stores
            for fact in op.ecosystem.command_facts(op)
            if fact.kind is FactKind.WANTED
        }
        unfound = (each for each in doubts if each[:2] in wanted and each[:2] not in found)
        named = ((*wanted[each[:2]], each.version) for each in unfound)
        return held + [Sighting(owner, Package(name, version)) for owner, name, version in named]

    def _repeat_bad_news(self) -> None:
        """Report the packages that are here although sfw objected to them in an earlier run."""
        for release, entry in self._entries.items():
            is_news = release in self._new and self._new[release].status >= entry.status
            if entry.status in _BAD and not is_news:
                reason = f"{entry.detail or 'malware'}, as an earlier run found"
                package = self._sightings[release].spelled
                self._evidence.findings.append(Finding(_BAD[entry.status], *package[:2], reason))
                if entry.status is Status.BLOCKED:
                    self._evidence.malware_on_disk[release] = package

    def _went_badly(self) -> bool:
        """Whether the verdict is bad already, so that asking can wait for the next run."""
        return any(each.kind != "flagged" or not each.package for each in self._report.findings())

    def _count_proves(self, public: Sequence[Release]) -> bool:
        """sfw gives a count and no names. It will do if no package can have come another way."""
        fetched = self._report.fetched
        if fetched != len(public) or self._hosts.own_program:
            return False
        isolated = {
            p.op.ecosystem for p in self._prepared.parts if self._prepared.has_isolated_cache(p)
        }
        owners = {self._sightings[release].owner for release in public}
        text = self._evidence.output.text
        return owners <= isolated or all(owner.downloads(text) == fetched for owner in owners)

    def _set_private_aside(self, public: Sequence[Release]) -> list[Release]:
        """Report the packages whose names must stay on the machine. Returns those to ask about."""
        pending = [release for release in public if self._status(release) < Status.PASSED]
        if self._report.fetched >= len(public):  # sfw saw enough downloads for all of them
            return pending
        unexplained = [host for host in self._hosts.foreign if host not in self._origins.hosts]
        others = [*unexplained, *self._origins.nameless]
        # With no public registry in the run, even a name that has passed may be a mirror's.
        unsure = pending if self._hosts.public else public
        doubtful = {release for release in unsure if others and self._may_be_foreign(release)}
        self._leave_unasked([release for release in public if release in doubtful], others)

        rest = [release for release in pending if release not in doubtful]
        for release in rest:
            if self._status(release) is Status.PRIVATE:
                source = self._evidence.sources[release] = self._entries[release].detail
                start = TRUSTED if is_trusted(self._config, source) else ""
                self._unchecked(release, f"{start}sfw did not see it, and it may be from {source}")
        return [release for release in rest if self._status(release) is not Status.PRIVATE]

    def _may_be_foreign(self, release: Release) -> bool:
        """What was on disk before the first connection to another host did not come from one."""
        arrival = self._evidence.times.get(release)
        return not arrival or arrival > self._hosts.foreign_since or bool(self._origins.nameless)

    def _leave_unasked(self, releases: Sequence[Release], others: list[str]) -> None:
        is_the_only_source = len(others) == 1 and others[0] in self._hosts.foreign
        source = others[0] if is_the_only_source and not self._hosts.public else origins.UNKNOWN
        self._evidence.sources.update(dict.fromkeys(releases, source))
        if releases and not self._hosts.own_program:  # each such host has its finding already
            self._enter(releases, Status.PRIVATE, others[0])
        elif releases:  # the hosts may be the program's own business, so the next install asks
            self._enter(releases, Status.UNVERIFIED)
            start = TRUSTED if all(is_trusted(self._config, each) for each in others) else ""
            reason = f"{start}sfw did not see it, and it may be from {', '.join(others[:5])}"
            for release in releases:
                self._unchecked(release, reason)

    def _ask(self, releases: Sequence[Release], ask: Asker) -> None:
        if not releases:
            return
        report, unanswered = ask([self._sightings[release] for release in releases])
        self._take_verdicts(report)
        named = [f for f in report.findings() if f.kind in _BAD.values() and f.package]
        self._evidence.findings += named
        self._report.registries.update(report.registries)
        problems = {
            (r.name, r.normalise(p.name), p.version): why for (r, p), why in unanswered.items()
        }
        for release in releases:
            if self._status(release) is Status.BLOCKED:
                self._evidence.malware_on_disk[release] = self._sightings[release].spelled
            elif release not in problems:
                self._enter([release], Status.PASSED)
            elif self._status(release) is not Status.FLAGGED:
                self._enter([release], Status.UNVERIFIED)
                self._evidence.sources[release] = origins.UNKNOWN
                self._unchecked(release, f"sfw did not see it, and {problems[release]}")

    def _unchecked(self, release: Release, reason: str) -> None:
        unaccounted = self._evidence.unaccounted
        if not reason.startswith(TRUSTED):
            unaccounted.append(release)
        if len(unaccounted) <= _MAX_NAMED:
            package = self._sightings[release].spelled
            self._evidence.findings.append(Finding("unchecked", *package[:2], reason))

    def _note_reuse(self, public: Sequence[Release]) -> None:
        all_isolated = all(map(self._prepared.has_isolated_cache, self._prepared.parts))
        if not all_isolated and len(public) > self._report.fetched:
            reason = "packages in the manager's own cache or store were not downloaded again"
            reason += "" if self._config.isolated_cache else " (`isolated_cache` is off)"
            self._evidence.findings.append(Finding("reused", reason=reason))

    def _note_unknown_program(self) -> None:
        """A runner's program is a package too, even if we cannot find where the manager put it."""
        if self._sightings or self._report.fetched or self._evidence.exit_code:
            return
        for part in self._prepared.parts:
            is_fetched = part.op.kind is Kind.RUNNER and not part.op.ecosystem.is_local(
                part.op, part.machine.cwd
            )
            if is_fetched and not self._prepared.has_isolated_cache(part):
                reason = (
                    f"`{part.op.title}` may have taken its program from a cache that is not ours"
                )
                self._evidence.findings.append(Finding("unchecked", reason=reason))

    def _write_ledger(self) -> None:
        try:
            self._ledger.add(self._new)
        except OSError as error:
            reason = f"what sfw said was not remembered: {error}"
            self._evidence.findings.append(Finding("not_remembered", reason=reason))
