"""Asks sfw again about what the agent has installed. No code of any package runs."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection
from dataclasses import dataclass, field

from ..config import SFWConfig
from ..firewall import discovery
from ..firewall.ask import CONTROL, Answers, Question, ask
from ..firewall.asker import Questions
from ..firewall.naming import meant_by, releases_named
from ..firewall.public import MISSING
from ..firewall.report import Report
from ..managers import REGISTRIES, files
from ..managers.model import Machine, Package, Release
from ..policy.admission import matches
from ..profile import Profile
from ..result import Finding, SFWResult, Verdict
from ..runtime import cache
from ..runtime.process import Supervision
from ..runtime.temporary import Folder
from ..text.untrusted import one_line
from . import record
from .exposure import on_disk
from .installs import Install, installs_in
from .ledger import Entry, Ledger, Status

Progress = Callable[[int, int], None]  # how many are done, and of how many

DAMAGED = "lines of the log cannot be read or are gone, and may have held installs"

_STATUSES = {"blocked": Status.BLOCKED, "flagged": Status.FLAGGED}
_SECONDS_EACH = 0.5  # that a long list may take beyond `timeout`


@dataclass
class Outcome:
    """What came of a recheck."""

    installs: dict[Release, Install]  # the latest of each release that was asked about
    skipped: int  # releases that are not known to be public, whose names stay on this machine
    bad: dict[Release, Entry] = field(default_factory=dict)
    new: list[Release] = field(default_factory=list)  # those that were not known to be so bad
    removed: list[Release] = field(default_factory=list)
    doubt: str = ""  # why the check cannot be trusted
    is_damaged: bool = False  # the log
    failures: list[Finding] = field(default_factory=list)  # to lock, log or alert


def recheck(config: SFWConfig, profile: Profile, since: str, progress: Progress) -> Outcome:
    """Ask, and act on each new block. Raises OSError if the log or the ledger cannot be used."""
    outcome = _history(profile, since, config.private_packages)
    found = discovery.find(config.sfw_bin, profile)
    if config.problems or found.cause:
        outcome.doubt = "; ".join(config.problems) or f"{found.cause} {found.repair}"
    elif outcome.installs:
        _read(_ask(outcome.installs.values(), found.binary, config, profile, progress), outcome)
    _remember(outcome, profile)
    if outcome.is_damaged and not outcome.doubt:
        outcome.doubt = DAMAGED
    _record(outcome, config, profile)
    return outcome


def _history(profile: Profile, since: str, private: Collection[str]) -> Outcome:
    log, public, others = record.log_of(profile), {}, set()
    old_damage = 0  # what lies before `since`
    for entry in log.records():
        if str(entry.get("time")) < since:
            old_damage = log.unreadable
            continue
        for install in installs_in(entry):
            registry = REGISTRIES.get(install.registry)
            name = registry.normalise(install.name) if registry else install.name
            release = Release(install.registry, name, install.version)
            is_public = install.source == "public" or install.is_a_copy
            if registry and install.version and is_public and not matches(private, install.name):
                public[release] = install
            elif install.source != "local":
                others.add(release)
    return Outcome(public, len(others - set(public)), is_damaged=log.unreadable > old_damage)


def _question(install: Install) -> Question:
    return Question(REGISTRIES[install.registry], Package(install.name, install.version))


def _ask(
    installs: Collection[Install], sfw: str, config: SFWConfig, profile: Profile, progress: Progress
) -> Answers:
    how = Supervision(config.timeout + _SECONDS_EACH * len(installs))
    # cron's PATH has few managers.
    env = {**os.environ, "PATH": os.pathsep.join(discovery.program_folders(profile))}
    with Folder.make("recheck") as folder:
        asker = Questions(folder, env, folder, profile.state("defaults.json"))
        machine = Machine(folder, env, asker, folder)
        questions = [*map(_question, installs), CONTROL]
        return ask(
            questions, sfw, "npm", machine, profile, how, lambda done: progress(done, len(installs))
        )


def _releases_in(finding: Finding, report: Report, asked: Collection[Release]) -> list[Release]:
    """If sfw gives a version that was not asked about, it may mean any."""
    named = releases_named(finding, report, REGISTRIES.values())
    return meant_by(named, asked) or meant_by([r._replace(version="") for r in named], asked)


def _read(answers: Answers, outcome: Outcome) -> None:
    report, unanswered = answers
    for finding in report.findings():
        if finding.kind in _STATUSES and finding.package != CONTROL.package.name:
            entry = Entry(_STATUSES[finding.kind], one_line(finding.reason or ""))
            for release in _releases_in(finding, report, outcome.installs):
                outcome.bad[release] = max(entry, outcome.bad.get(release, entry))

    problems = {
        release: unanswered.get(_question(install))
        for release, install in outcome.installs.items()
        if release not in outcome.bad
    }
    outcome.removed = [release for release, problem in problems.items() if problem == MISSING]
    failed = [
        f"{r}: {problem}" for r, problem in problems.items() if problem not in (None, MISSING)
    ]
    if not any(name == CONTROL.package.name for name, _ in report.blocked):
        cause = unanswered.get(CONTROL, "it let the archive through")
        outcome.doubt = f"sfw did not block a control that it must block ({cause})"
    elif failed:
        outcome.doubt = f"sfw gave no answer for {len(failed)} package(s), such as {failed[0]}"


def _remember(outcome: Outcome, profile: Profile) -> None:
    ledger = Ledger(profile)
    known = ledger.entries(outcome.bad)
    outcome.new = [
        r for r, new in outcome.bad.items() if r not in known or known[r].status < new.status
    ]
    passed = [] if outcome.doubt else set(outcome.installs) - set(outcome.removed)
    ledger.add(dict.fromkeys(passed, Entry(Status.PASSED)) | outcome.bad)
    if outcome.new:
        for root in files.children(profile.state(".cache")):
            if os.path.exists(f"{root}/lock"):
                cache.retire_all(root)


def _record(outcome: Outcome, config: SFWConfig, profile: Profile) -> None:
    """A record for each project that needs attention, or else one for the recheck as a whole."""
    projects = _by_project(outcome, profile)
    for directory, releases in projects.items():
        findings = [_finding(release, outcome) for release in releases]
        packages = [
            record.Listed(
                str(found.package), release.version, found.kind, release.registry, "public"
            )
            for release, found in zip(releases, findings, strict=True)
            if release in outcome.bad
        ]
        observed = record.Observed(directory, packages, event="recheck")
        outcome.failures += _log(findings, observed, config, profile)
    if outcome.doubt or not projects:
        doubts = [Finding("firewall_error", reason=one_line(outcome.doubt, 500))]
        observed = record.Observed("", event="recheck")
        outcome.failures += _log(doubts if outcome.doubt else [], observed, config, profile)
    if outcome.new:
        news = _result([_finding(release, outcome) for release in outcome.new])
        last_hash = next(record.log_of(profile).newest_first(), {}).get("hash", "")
        outcome.failures += record.send_alert(news, config, profile, last_hash, always=True)


def _by_project(outcome: Outcome, profile: Profile) -> dict[str, list[Release]]:
    """A bad or removed release needs attention while it is on disk, and a newly bad one anyway."""
    held = on_disk(profile, [*outcome.bad, *outcome.removed])
    for release in outcome.new:
        held.setdefault(release, [outcome.installs[release].directory])
    projects: dict[str, list[Release]] = {}
    for release, directories in held.items():
        for directory in directories:
            projects.setdefault(directory, []).append(release)
    return projects


def _finding(release: Release, outcome: Outcome) -> Finding:
    name = outcome.installs[release].name
    if entry := outcome.bad.get(release):
        return Finding(entry.status.name.lower(), name, release.version, entry.detail or None)
    return Finding("removed", name, release.version, "the registry no longer has it")


def _result(findings: list[Finding]) -> SFWResult:
    verdict = Verdict.worst(finding.kind for finding in findings)
    blocked = [str(finding.package) for finding in findings if finding.kind == "blocked"]
    return SFWResult(not findings, verdict.value, "recheck", blocked=blocked, findings=findings)


def _log(
    findings: list[Finding], observed: record.Observed, config: SFWConfig, profile: Profile
) -> list[Finding]:
    """Log and lock as after a run. Returns a finding for each of the two that failed."""
    return record.run(_result(findings), observed, config, profile).findings[len(findings) :]
