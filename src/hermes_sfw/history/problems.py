"""The one list of open problems. `report`, `doctor`, alerts and the tab all read it.

The disk decides: a problem is there for as long as its package or source is in its project.
"""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from ..config import SFWConfig
from ..managers import REGISTRIES
from ..managers.lock_entry import LOCAL
from ..managers.model import Package, Release
from ..managers.names import plain_version
from ..policy import rules
from ..policy.admission import matches, overrules
from ..policy.allowances import Allowances
from ..policy.locks import key
from ..policy.sources import host_of, is_trusted
from ..profile import Profile
from ..result import Finding
from . import contents, projects, running
from .contents import Contents, State
from .digest import Alarm, Digest, LoggedInstall
from .known import Known
from .ledger import BAD_STATUSES, Entry, Ledger, Status
from .log import timestamp
from .notes import Infections, ScanNote, Scans
from .repair import repairs

STOPPED, SEEN_ONCE = "stopped", "seen once"  # states, beside those of a holding
# From the most urgent to the least.
_ORDER = [
    *(("blocked", "installed"), ("flagged", "installed"), ("unprotected", "")),
    *(("blocked", "locked"), ("flagged", "locked"), ("denied", "installed"), ("denied", "locked")),
    *(("blocked", SEEN_ONCE), ("flagged", SEEN_ONCE), ("blocked", STOPPED), ("flagged", STOPPED)),
    *(("removed", "installed"), ("damaged", ""), ("firewall_error", ""), ("killed", "")),
    *(("unread", ""), ("unchecked", "installed"), ("unchecked", "")),
]
_MAX_NAMED = 3


class Problem(NamedTuple):
    """One package or source in one project, or one fault of the protection."""

    kind: str
    state: str
    directory: str
    subject: str
    next_step: str
    time: str | None = None  # when it was last met
    times: int = 1
    command: str | None = None
    steps: Sequence[str] = ()  # what led to it


def ordered(problems: Sequence[Problem]) -> list[Problem]:
    """The most urgent first, and of those the latest."""
    latest = sorted(problems, key=lambda each: each.time or "", reverse=True)
    return sorted(latest, key=lambda each: _ORDER.index(each[:2]))


def bad_releases(profile: Profile, digest: Digest) -> dict[Release, Entry]:
    """All that is blocked or flagged. The log knows of what came before the ledger did."""
    bad: dict[Release, Entry] = {}
    for alarm in digest.alarms():
        if alarm.kind in BAD_STATUSES and alarm.version and alarm.registry in REGISTRIES:
            entry, release = Entry(BAD_STATUSES[alarm.kind]), _release(alarm)
            bad[release] = max(entry, bad.get(release, entry))
    with suppress(OSError):  # that is a problem of its own
        for release, entry in Ledger(profile).doubts().items():
            if entry.status >= Status.FLAGGED:
                bad[release] = max(entry, bad.get(release, entry))
    return bad


def _release(each: Alarm | LoggedInstall) -> Release:
    return REGISTRIES[each.registry].release(Package(each.name, each.version))


def _foreign_in(scan: ScanNote) -> Iterator[LoggedInstall]:
    when = timestamp(scan.time)
    for registry, name, version, source in scan.private:
        if source:
            yield LoggedInstall(
                scan.directory, registry, name, version, when, when, False, False, False, source
            )


def _label(name: str, version: str) -> str:
    return "@".join(filter(None, (name, version))) or "a package"


class Problems:
    """`program` is how the user calls us. Without `keep`, nothing is written."""

    def __init__(
        self, config: SFWConfig, profile: Profile, program: str = "hermes sfw", keep: bool = True
    ) -> None:
        self._config, self._profile, self._program, self._keep = config, profile, program, keep
        self._faults: list[Problem] = []
        self.digest, self.scans = Digest(), Scans(profile).all()
        self._unanswered: list[Release] = []
        self._killed: list[str] = []
        try:
            self.digest = Digest.of(profile, keep)
            doubts = Ledger(profile).doubts()
            self._unanswered = [r for r, each in doubts.items() if each.status is Status.UNVERIFIED]
            self._killed = list(Ledger(profile).unjudged())
        except OSError as error:
            self._faults.append(Problem("damaged", "", "", str(error), "Repair that file."))
        self._allowed = Allowances(profile).entries()
        self._bad = {
            release: entry
            for release, entry in bad_releases(profile, self.digest).items()
            if entry.status is Status.BLOCKED or not self._is_allowed(*release[1:])
        }
        self._alarms: dict[str, list[Alarm]] = {}
        for alarm in self.digest.alarms():
            self._alarms.setdefault(alarm.directory, []).append(alarm)
        self._foreign: dict[str, list[LoggedInstall]] = {}
        for each in self.digest.installs():
            if each.source not in ("public", "local", "unknown") and each.registry in REGISTRIES:
                self._foreign.setdefault(each.directory, []).append(each)
        self.known = Known(self.digest, self.scans)

    def open(self, since: str) -> list[Problem]:
        """All of them. A stopped download leaves nothing to settle, so it is one only `since`."""
        found, held = [*self._faults, *self._of_the_plugin()], set[tuple[str, ...]]()
        scans = {scan.directory: scan for scan in self.scans}
        for project, folders in sorted(self.known.places.items()):
            directories = self.known.logged_as[project]
            alarms = [each for d in directories for each in self._alarms.get(d, ())]
            foreign = [each for d in directories for each in self._foreign.get(d, ())]
            may_hold = self._bad or self._unanswered or self._config.denies_something
            if scan := scans.get(project):
                foreign += _foreign_in(scan)
            now = contents.read(project, folders, bool(may_hold or alarms or foreign))
            for release, problem in self._of_packages(now, alarms):
                held.update((d, key(release.name), release.version) for d in directories)
                found.append(problem)
            found += self._of_sources(now, foreign, scan)
        return ordered([*found, *self._of_downloads(since, held)])

    def _is_allowed(self, name: str, version: str) -> bool:
        return overrules(self._allowed, Finding("flagged", name, version))

    def _run(self, *words: str) -> str:
        return f"`{self._program} {shlex.join(words)}`"

    def _of_the_plugin(self) -> Iterator[Problem]:
        if self.digest.unreadable or self.digest.edited:
            step = f"{self._run('log', '--verify')} names the first. Then move the log aside, and"
            step += f" run {self._run('scan')} in your projects."
            yield Problem("damaged", "", "", "unreadable, edited or missing lines in the log", step)
        if self.digest.fault:
            when, directory, cause = self.digest.fault
            step = f"Run {self._run('doctor', '--live')}, and then {self._run('recheck')}."
            yield Problem("firewall_error", "", directory, cause.partition(". ")[0], step, when)
        unlogged = (str(each.get("place", "")) for each in running.killed(self._profile, False))
        places = filter(os.path.isdir, (*self._killed, *unlogged))
        for project in dict.fromkeys(map(projects.project_of, places)):
            step = f"Run the install again, or {self._run('scan', project)}."
            yield Problem("killed", "", project, "an install was killed before its verdict", step)

    def _of_packages(self, now: Contents, alarms: list[Alarm]) -> Iterator[tuple[Release, Problem]]:
        kinds = dict.fromkeys(self._denied(now), "denied")
        kinds |= {r: self._bad[r].status.name.lower() for r in now.of(self._bad)}
        kinds = dict.fromkeys(self._removed(now, alarms), "removed") | kinds
        holdings = now.of(kinds)
        ways = repairs(now, [r for r, kind in kinds.items() if kind == "removed"])
        ways |= repairs(now, [r for r, kind in kinds.items() if kind != "removed"])
        if self._keep and (self._bad or now.holdings):
            Infections(self._profile).set(now.directory, now.folders, "blocked" in kinds.values())
        for release, (first, *_) in holdings.items():
            kind, label = kinds[release], _label(*first.entry[:2])
            step = f"{ways[release]} {self._also(kind, first.state, label)}".strip()
            problem = Problem(kind, first.state.value, now.directory, label, step)
            same = (key(release.name), plain_version(release.version))
            met = [a for a in alarms if (key(a.name), plain_version(a.version)) == same]
            if last := max(met, key=lambda each: each.time, default=None):
                problem = _as_met(problem, last)._replace(times=sum(each.times for each in met))
            yield release, problem

    def _also(self, kind: str, state: State, label: str) -> str:
        if kind == "blocked" and state is State.INSTALLED:
            return f"{self._run('exposed', label)} says which keys to rotate."
        if kind == "removed":
            return "If it is your own, add it to `private_packages`."
        return f"If you trust it: `/sfw allow {label}` in chat." * (kind == "flagged")

    def _denied(self, now: Contents) -> Iterator[Release]:
        for each in now.holdings if self._config.denies_something else ():
            if rules.denial(self._config, REGISTRIES[each.registry], each.package):
                yield each.release

    def _removed(self, now: Contents, alarms: list[Alarm]) -> Iterator[Release]:
        """The registry removes malware, so it is a warning while the package is installed."""
        gone = {(each.name, each.version) for each in alarms if each.kind == "removed"}
        for each in now.holdings if gone else ():
            name, version, *_ = each.entry
            is_known = self._is_allowed(name, version) or matches(
                self._config.private_packages, name
            )
            is_installed = each.state is State.INSTALLED and each.entry.source != LOCAL
            if (name, version) in gone and is_installed and not is_known:
                yield each.release

    def _of_sources(
        self, now: Contents, foreign: list[LoggedInstall], scan: ScanNote | None
    ) -> Iterator[Problem]:
        project, rescan = now.directory, self._run("scan", now.directory)
        for path, cause in now.unread.items() if scan else ():
            subject = f"{os.path.relpath(path, project)} cannot be read: {cause}"
            yield Problem("unread", "", project, subject, f"Repair it, and run {rescan}.")

        installs = {_release(each): each for each in foreign}
        by_source: dict[str, list[LoggedInstall]] = {}
        for release in now.of(installs):
            if not matches(self._config.private_packages, release.name):
                by_source.setdefault(installs[release].source, []).append(installs[release])
        for source, came in by_source.items():
            if not is_trusted(self._config, source):
                subject = (
                    f"{source}, which sfw does not check, gave {_some([e.name for e in came])}"
                )
                step = (
                    "Remove those packages, or accept the host: `mirrors` is for copies of public"
                )
                step += (
                    f" packages, and `trusted_sources: [{host_of(source) or source}]` for others."
                )
                last = max(each.last for each in came)
                yield Problem("unchecked", "installed", project, subject, step, last)

        scanned = timestamp(scan.time) if scan else ""
        times = (self.digest.last_install.get(d, "") for d in self.known.logged_as[project])
        unanswered = [r.name for r in now.of(self._unanswered) if r not in installs]
        if scan and scan.doubt:
            subject = f"its scan is not complete: {scan.doubt}"
            yield Problem("unchecked", "", project, subject, f"Run {rescan}.", scanned)
        elif unanswered and (not scan or scanned < max(times)):
            subject = f"sfw has not answered for {_some(unanswered)}"
            yield Problem("unchecked", "", project, subject, f"Run {rescan}.")

    def _of_downloads(self, since: str, held: set[tuple[str, ...]]) -> Iterator[Problem]:
        for alarm in reversed(list(self.digest.alarms())):
            is_settled = alarm.kind == "flagged" and self._is_allowed(alarm.name, alarm.version)
            is_settled |= alarm.was_held and os.path.isabs(alarm.directory)
            is_listed = (alarm.directory, key(alarm.name), alarm.version) in held
            if alarm.kind == "removed" or alarm.time < since or is_settled or is_listed:
                continue
            label = _label(alarm.name, alarm.version)
            exposed = self._run("exposed", label if alarm.name else "PACKAGE")
            if alarm.is_of_a_run and not alarm.was_held:
                state = STOPPED
                step = f"Find out what suggested it. {exposed} looks for it in all projects."
            else:
                state = SEEN_ONCE
                step = f"It was installed here once. {exposed} says which keys to rotate."
            yield _as_met(Problem(alarm.kind, state, alarm.directory, label, step), alarm)


def _as_met(problem: Problem, alarm: Alarm) -> Problem:
    """With what the log tells of when and how it was met."""
    return problem._replace(
        time=alarm.time, times=alarm.times, command=alarm.command, steps=alarm.steps
    )


def _some(names: Sequence[str]) -> str:
    distinct = list(dict.fromkeys(names))
    more = len(distinct) - _MAX_NAMED
    return ", ".join(distinct[:_MAX_NAMED]) + f" and {more} more" * (more > 0)
