"""Asks sfw again about what the agent has installed. No code of any package runs."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field

from ..audit import record
from ..audit.history import Install, installs_in
from ..audit.ledger import Entry, Ledger, Release, Status
from ..config import SFWConfig
from ..ecosystems import ECOSYSTEMS, files
from ..ecosystems.model import Machine, Package
from ..firewall import discovery
from ..firewall.ask import CONTROL, MISSING, Answers, Question, ask
from ..firewall.report import Report
from ..profile import Profile
from ..result import Finding, SFWResult, Verdict
from ..runtime import cache
from ..runtime.process import Supervision
from ..runtime.questions import Questions
from ..text.untrusted import one_line

Progress = Callable[[int, int], None]  # how many are done, and of how many

_REGISTRIES = {each.registry.name: each.registry for each in ECOSYSTEMS if each.registry.name}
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
    failures: Sequence[Finding] = ()  # to lock, log or alert


def recheck(config: SFWConfig, profile: Profile, since: str, progress: Progress) -> Outcome:
    """Ask, and act on each new block. Raises OSError if the log or the ledger cannot be used."""
    outcome = _history(profile, since)
    found = discovery.find(config.sfw_bin, profile)
    if config.problems or found.cause:
        outcome.doubt = "; ".join(config.problems) or f"{found.cause} {found.repair}"
    elif outcome.installs:
        _read(_ask(list(outcome.installs), found.binary, config, profile, progress), outcome)
    _remember(outcome, profile)
    _record(outcome, config, profile)
    return outcome


def _history(profile: Profile, since: str) -> Outcome:
    public, others = {}, set()
    for entry in record.log_of(profile).records():
        for install in installs_in(entry) if str(entry.get("time")) >= since else ():
            registry = _REGISTRIES.get(install.registry)
            name = registry.normalise(install.name) if registry else install.name
            release = Release(install.registry, name, install.version)
            if registry and install.version and install.source == "public":
                public[release] = install
            elif install.source != "local":
                others.add(release)
    return Outcome(public, len(others - set(public)))


def _question(release: Release) -> Question:
    return Question(_REGISTRIES[release.registry], Package(release.name, release.version))


def _ask(
    releases: Sequence[Release], sfw: str, config: SFWConfig, profile: Profile, progress: Progress
) -> Answers:
    how = Supervision(config.timeout + _SECONDS_EACH * len(releases))
    with tempfile.TemporaryDirectory(prefix="firewalled-") as folder:
        asker = Questions(folder, os.environ, folder, profile.state("defaults.json"))
        machine = Machine(folder, os.environ, asker, folder)
        questions = [*map(_question, releases), CONTROL]
        return ask(questions, sfw, "npm", machine, how, lambda done: progress(done, len(releases)))


def _releases_in(finding: Finding, report: Report, asked: Collection[Release]) -> list[Release]:
    """sfw may leave out the registry or the version."""
    name = finding.package or ""
    named = [each for each in _REGISTRIES if each in report.registries.get(name, ())]
    keys = {(each, _REGISTRIES[each].normalise(name)) for each in named or _REGISTRIES}
    exact = [Release(*key, finding.version or "") for key in keys]
    return [each for each in exact if each in asked] or [each for each in asked if each[:2] in keys]


def _read(answers: Answers, outcome: Outcome) -> None:
    report, unanswered = answers
    for finding in report.findings():
        if finding.kind in _STATUSES and finding.package != CONTROL.package.name:
            entry = Entry(_STATUSES[finding.kind], one_line(finding.reason or ""))
            for release in _releases_in(finding, report, outcome.installs):
                outcome.bad[release] = max(entry, outcome.bad.get(release, entry))

    problems = {r: unanswered.get(_question(r)) for r in outcome.installs if r not in outcome.bad}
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
    """One record, with what is new. It locks and alerts as the record of a run does."""
    findings, packages = [], []
    for release in outcome.new:
        kind, name = outcome.bad[release].status.name.lower(), outcome.installs[release].name
        findings.append(Finding(kind, name, release.version, outcome.bad[release].detail or None))
        packages.append(record.Listed(name, release.version, kind, release.registry, "public"))
    if outcome.doubt:
        findings.append(Finding("firewall_error", reason=one_line(outcome.doubt, 500)))
    verdict = Verdict.worst(finding.kind for finding in findings)
    blocked = [package.name for package in packages if package.status == "blocked"]
    result = SFWResult(not findings, verdict.value, "recheck", blocked=blocked, findings=findings)
    directory = outcome.installs[outcome.new[0]].directory if outcome.new else ""
    observed = record.Observed(directory, packages, event="recheck")
    outcome.failures = record.run(result, observed, config, profile).findings[len(findings) :]
