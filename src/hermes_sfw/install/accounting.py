"""Finds out how each package of a run came, and has sfw asked about those that it has not seen.

The first row that fits settles a package:

    was blocked or flagged before            that verdict again, until `/sfw unlock`
    passed the relay just now                checked
    is local, bundled, or part of Python     nothing: it is the user's
    is from an unlisted mirror, URL or git   `unchecked`; its name is not sent
    passed sfw within a week                 checked, unless the run contacted only other hosts
    came after another host was contacted    `unchecked`; its name is not sent
    is any other                             sfw is asked, by a request for its first byte

What arrived during a failed or killed run is asked about on the next install there.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence

from ..config import SFWConfig
from ..firewall.traffic import Delivery, Traffic
from ..history.ledger import Entry, Ledger, Status
from ..managers.facts import Fact, Source
from ..managers.model import Kind, Package, Release
from ..managers.names import plain_version
from ..policy import origins
from ..policy.admission import Admission
from ..policy.origins import Origins
from ..policy.sources import is_trusted
from ..result import Finding
from .call import ManagerCall
from .evidence import Account, Evidence, OnDisk
from .hosts import Hosts
from .install import Install
from .output import Sighting
from .questions import Ask, Replies
from .settlement import KINDS, Check, Seen, Use, settle


class Accounting:
    """Call `trace`, then `ask` while sfw still runs, and `conclude` when its report is in.

    `install` is the call that brought the packages, unless nobody saw one.
    """

    def __init__(
        self,
        admission: Admission,
        ledger: Ledger,
        hosts: Hosts,
        known: Origins,
        traffic: Traffic,
        disk: OnDisk,
        install: Install | None = None,
    ) -> None:
        self._admission, self._ledger, self._hosts, self._origins = admission, ledger, hosts, known
        self._traffic, self._times, self._install = traffic, disk.times, install
        self._sightings = {each.release: each for each in disk.used if each.package.version}
        self._earlier: dict[Release, Entry] = {}
        self._uses: dict[Release, Use] = {}
        self._asked: list[Release] = []
        self._replies = Replies({})
        self._facts: list[Fact] = []
        self._findings: list[Finding] = []
        self.account = Account()

    def trace(self, held: Callable[[], list[Sighting]] = list, has_failed: bool = False) -> None:
        """`held` gives all that the project holds, and is called only if that can matter."""
        self._read_ledger(held, has_failed)
        deliveries = self._traffic.deliveries
        delivered = {_identity(release): each for release, each in deliveries.items()}
        refused = set(map(_identity, self._traffic.refused))
        for release, sighting in self._sightings.items():
            if delivery := delivered.pop(_identity(release), None):
                self._uses[release] = self._delivered(release, delivery, sighting.spelled)
            else:
                use = self._undelivered(release, sighting.spelled)
                self._uses[release] = use._replace(is_here=_identity(release) not in refused)
        for release, delivery in deliveries.items():
            if _identity(release) in delivered:
                self._uses[release] = self._delivered(release, delivery, delivery.package)

    def ask(self, ask: Ask) -> None:
        """Put to sfw each public release that it has no answer for."""
        unseen = (release for release, use in self._uses.items() if use.check is Check.UNSEEN)
        unknown = Entry(Status.UNVERIFIED)
        self._asked = [r for r in unseen if self._earlier.get(r, unknown).status < Status.PASSED]
        if self._asked:
            self._replies = ask([self._sightings[release] for release in self._asked])
        for release in self._asked:
            use = self._uses[release]
            if problem := self._replies.problems.get(release):
                self._uses[release] = use._replace(doubt=f"{use.doubt}, and {problem}")
                self.account.sources[release] = origins.UNKNOWN
            else:
                self._uses[release] = use._replace(check=Check.SEEN)

    def objection(self, ask: Ask) -> Finding | None:
        """For a run that goes on: what is known against a package of it, or sfw says now."""
        for release, use in self._uses.items():
            if found := self._admission.objection(release, use.package):
                return found
        self.ask(ask)
        if self._admission.config.unchecked != "block":
            return None
        unanswered = map(self._uses.__getitem__, self._replies.problems)
        return next((Finding("unchecked", *u.package[:2], u.doubt) for u in unanswered), None)

    @property
    def releases(self) -> Collection[Release]:
        """All that it has traced."""
        return self._uses.keys()

    def conclude(self, evidence: Evidence) -> None:
        """Add what comes of it all to the evidence, and tell the ledger."""
        report, account = evidence.output.report, self.account
        evidence.facts += self._facts
        evidence.findings += self._findings
        findings = [*report.findings(), *evidence.findings, *evidence.traffic.stops]
        has_failed = any(each.kind in ("blocked", "firewall_error") for each in findings)
        if own := self._replies.report:
            named = [f for f in own.findings() if f.kind in KINDS.values() and f.package]
            evidence.findings += named
            findings += named
            report.registries.update(own.registries)
        bad_news = self._bad_news(findings, evidence)
        for release in bad_news.keys() & self._uses.keys():
            if release not in self._asked and self._uses[release].check is not Check.SEEN:
                self._uses[release] = self._uses[release]._replace(is_here=False)
        has_failed |= bool(evidence.interruption or evidence.traffic.stops)

        seen = Seen(
            self._uses, bad_news, self._earlier, evidence.gap, self._traffic.unnamed, has_failed
        )
        settled = settle(seen)
        evidence.findings += settled.findings
        account.unaccounted, account.malware_on_disk = settled.unaccounted, settled.malware_on_disk
        if not has_failed and (call := self._call_with_a_store):
            evidence.findings += [*self._reuse(), *self._unknown_program(call, evidence.exit_code)]
        try:
            self._ledger.add(settled.entries)
        except OSError as error:
            reason = f"what sfw said was not remembered: {error}"
            evidence.findings.append(Finding("not_remembered", reason=reason))

    @property
    def _call_with_a_store(self) -> ManagerCall | None:
        """The call, if it can take packages from where we have not put them."""
        install = self._install
        return install.call if install and not install.has_isolated_cache else None

    def _delivered(self, release: Release, delivery: Delivery, package: Package) -> Use:
        self.account.sources[release] = delivery.mirror or origins.PUBLIC
        self.account.downloaded[release] = package
        if delivery.is_private and delivery.mirror:
            doubt = f"sfw is not asked about a private package from {delivery.mirror}"
            return Use(package, Check.PRIVATE, delivery.mirror, doubt, is_trusted=True)
        if delivery.mirror:
            self.account.mirrored.add(release)
        if delivery.doubt:
            doubt = f"it is from {delivery.mirror}, and sfw has no answer: {delivery.doubt}"
            return Use(package, Check.BYPASSED, delivery.mirror, doubt)
        return Use(package, Check.SEEN)

    def _undelivered(self, release: Release, package: Package) -> Use:
        """It is from a cache or a store, from the user's own folders, or from another host."""
        sources, config = self.account.sources, self._admission.config
        if origin := self._origins.of(release):
            sources[release] = name = origins.in_words(origin)
            if isinstance(origin, Source) and origin not in self._sightings[release].package.facts:
                self._facts.append(origin)
            return Use(package, Check.EXEMPT, name if name in self._origins.hosts else "")

        earlier = self._earlier.get(release, Entry(Status.UNVERIFIED))
        has_passed = earlier.status is Status.PASSED
        # With no public registry in the run, even a name that has passed may be a mirror's.
        if (others := self._other_sources(release)) and not (has_passed and self._hosts.public):
            sources[release] = origins.UNKNOWN
            if self._hosts.are_a_programs:  # they may have brought nothing: the next install asks
                return _maybe_from(others, package, Check.BYPASSED, config)
            return Use(package, Check.PRIVATE, others[0])  # each such host has its finding
        if earlier.status is Status.PRIVATE:
            sources[release] = earlier.detail
            return _maybe_from([earlier.detail], package, Check.PRIVATE, config)
        if not has_passed and self._admission.is_private(release):
            sources[release] = origins.UNKNOWN
            doubt = "sfw is not asked about a private package"
            return Use(package, Check.EXEMPT, "", doubt, is_trusted=True)
        sources[release] = origins.PUBLIC
        return Use(package, Check.UNSEEN, doubt="sfw did not see it")

    def _other_sources(self, release: Release) -> list[str]:
        """What was on disk before the first connection to another host did not come from one."""
        arrival = self._times.get(release)
        hosts = () if arrival and arrival <= self._hosts.foreign_since else self._hosts.foreign
        return [
            *(each for each in hosts if each not in self._origins.hosts),
            *self._origins.nameless,
        ]

    def _bad_news(self, findings: Iterable[Finding], evidence: Evidence) -> dict[Release, Entry]:
        found: dict[Release, Entry] = {}
        statuses = {kind: status for status, kind in KINDS.items()}
        for finding in findings:
            if finding.verdict in statuses and finding.package:
                entry = Entry(statuses[finding.verdict], finding.reason or "")
                for release in evidence.releases_in(finding):
                    is_a_repeat = finding in self._traffic.stops and release in self._earlier
                    if release.version:
                        new = self._earlier[release] if is_a_repeat else entry
                        found[release] = max(new, found.get(release, new))
        return found

    def _read_ledger(self, held: Callable[[], list[Sighting]], has_failed: bool) -> None:
        """Also add the doubtful packages that earlier runs left in this project."""
        traffic = self._traffic
        try:
            self._earlier = self._ledger.entries(
                {*self._sightings, *traffic.deliveries, *traffic.refused}
            )
            doubts = self._ledger.doubts()
            here = held() if doubts else []
            for sighting in here + ([] if has_failed else self._without_a_trace(here, doubts)):
                release = sighting.release
                # An entry in lower case may have been made for this package, so sfw is asked.
                if release in doubts or release._replace(name=release.name.lower()) in doubts:
                    self._sightings.setdefault(release, sighting)
                    self._earlier |= self._ledger.entries([release])
                    self._origins.add(sighting.owner.registry, sighting.package.facts)
            self._ledger.check_writable()
        except OSError as error:
            reason = f"earlier verdicts are unknown, because {error}"
            self._findings.append(Finding("unchecked", reason=reason))

    def _without_a_trace(self, held: list[Sighting], doubts: Iterable[Release]) -> list[Sighting]:
        """The doubtful packages that a command asked for, and that are not `held`.

        A second `pnpm store add x`, for example, finds x in the store and prints nothing.
        """
        call = self._call_with_a_store
        if not call or self._sightings or self._traffic.deliveries:
            return []
        manager, found = call.manager, {each.release[:2] for each in held}
        wanted = {manager.registry.release(Package(w.name))[:2]: w.name for w in call.op.wanted}
        unfound = (each for each in doubts if each[:2] in wanted and each[:2] not in found)
        return [Sighting(manager, Package(wanted[r[:2]], r.version)) for r in unfound]

    def _reuse(self) -> Iterable[Finding]:
        config, traffic = self._admission.config, self._traffic
        delivered = set(map(_identity, traffic.deliveries))
        public = (r for r, use in self._uses.items() if use.check in (Check.SEEN, Check.UNSEEN))
        if config.relay and not delivered.issuperset(map(_identity, public)):
            reason = "packages in the manager's own cache or store were not downloaded again"
            reason += "" if config.isolated_cache else " (`isolated_cache` is off)"
            yield Finding("reused", reason=reason)

    def _unknown_program(self, call: ManagerCall, exit_code: int) -> Iterable[Finding]:
        """A runner's program is a package too, even if we cannot find where the manager put it."""
        if call.op.kind is Kind.RUNNER and not (self._uses or exit_code):
            reason = f"`{call.op.title}` may have taken its program from a cache that is not ours"
            yield Finding("unchecked", reason=reason)


def _identity(release: Release) -> tuple[str, ...]:
    """An archive's name may spell a version another way. In Python, `+cpu` is another release."""
    build = release.version.partition("+")[2] if release.registry == "pypi" else ""
    return *release[:2], plain_version(release.version), build


def _maybe_from(sources: Sequence[str], package: Package, check: Check, config: SFWConfig) -> Use:
    doubt = f"sfw did not see it, and it may be from {', '.join(sources[:5])}"
    trusted = all(is_trusted(config, each) for each in sources)
    return Use(package, check, sources[0], doubt, is_trusted=trusted)
