"""Asks sfw about packages that are here already, and acts on its answer. No code runs."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from ..config import SFWConfig
from ..firewall import discovery
from ..firewall.ask import CONTROL, Answers, Question, ask
from ..firewall.ask_manager import Questions
from ..firewall.naming import meant_by, releases_named
from ..firewall.public import MISSING
from ..firewall.report import Report
from ..managers import REGISTRIES, files
from ..managers.model import Machine, Package, Release
from ..profile import Profile
from ..result import Finding, SFWResult, Verdict
from ..runtime import cache
from ..runtime.process import Supervision
from ..runtime.temporary import Folder
from ..text.untrusted import one_line
from . import projects, record
from .contents import Contents, State
from .ledger import BAD_STATUSES, Entry, Ledger, Status

OnProgress = Callable[[int, int], None]  # how many are done, and of how many

_SECONDS_EACH = 0.5  # that a long list may take beyond `timeout`


class Subject(NamedTuple):
    """A release as its manager spells it, and the last project that was seen to have it."""

    name: str
    directory: str


@dataclass
class Outcome:
    """What came of an inquiry."""

    subjects: dict[Release, Subject] = field(default_factory=dict)
    skipped: int = 0  # releases that are not known to be public, whose names stay on this machine
    bad: dict[Release, Entry] = field(default_factory=dict)
    new: list[Release] = field(default_factory=list)  # those that were not known to be so bad
    removed: list[Release] = field(default_factory=list)
    unanswered: set[Release] = field(default_factory=set)
    doubt: str = ""  # why the check cannot be trusted
    has_failed: bool = False  # sfw has
    failures: list[Finding] = field(default_factory=list)  # and other warnings

    def finding(self, release: Release) -> Finding:
        """For a bad or a removed release."""
        name = self.subjects[release].name
        if entry := self.bad.get(release):
            return Finding(entry.status.name.lower(), name, release.version, entry.detail or None)
        return Finding("removed", name, release.version, "the registry no longer has it")


@contextmanager
def harmless_machine(
    config: SFWConfig, profile: Profile, inspected: Collection[str], env: Mapping[str, str]
) -> Iterator[Machine]:
    """A place from which to ask managers for their defaults, with no program of these projects."""
    folders = discovery.program_folders(profile)  # cron's PATH has few managers
    own = [each for each in folders if projects.project_of(os.path.dirname(each)) in inspected]
    own = [each for each in own if os.path.exists(f"{each}/../pyvenv.cfg")]
    env = {**env, "PATH": os.pathsep.join(each for each in folders if each not in own)}
    with Folder.make("inquiry") as folder:
        asker = Questions(folder, env, folder, profile.state("defaults.json"))
        yield Machine(folder, env, asker, folder, config.mirrors)


def inquire(
    outcome: Outcome,
    releases: Collection[Release],
    config: SFWConfig,
    profile: Profile,
    machine: Machine,
    progress: OnProgress,
    with_control: bool = True,
) -> None:
    """Ask about these of its subjects, and tell the ledger. Raises OSError if that fails."""
    found = discovery.find(config.sfw_bin, profile)
    if config.problems or found.cause:
        outcome.doubt = "; ".join(config.problems) or f"{found.cause} {found.repair}"
        outcome.unanswered = set(releases)
    elif releases:
        questions = {
            Question(REGISTRIES[r.registry], Package(outcome.subjects[r].name, r.version)): r
            for r in releases
        }
        how = Supervision(config.timeout + _SECONDS_EACH * len(releases))
        asked = [*questions, *[CONTROL] * with_control]
        answers = ask(
            asked, found.binary, "npm", machine, profile, how, lambda n: progress(n, len(releases))
        )
        _read(answers, questions, outcome, with_control)
    _remember(outcome, releases, profile)


def _releases_in(finding: Finding, report: Report, asked: Collection[Release]) -> list[Release]:
    """If sfw gives a version that was not asked about, it may mean any."""
    named = releases_named(finding, report, REGISTRIES.values())
    return meant_by(named, asked) or meant_by([r._replace(version="") for r in named], asked)


def _read(
    answers: Answers, questions: Mapping[Question, Release], outcome: Outcome, with_control: bool
) -> None:
    report, unanswered = answers
    asked = set(questions.values())
    for finding in report.findings():
        if finding.kind in BAD_STATUSES:
            entry = Entry(BAD_STATUSES[finding.kind], one_line(finding.reason or ""))
            is_control = finding.package == CONTROL.package.name
            for release in _releases_in(finding, report, asked):
                if not is_control or release.registry == CONTROL.registry.name:
                    outcome.bad[release] = max(entry, outcome.bad.get(release, entry))

    problems = {r: unanswered.get(each) for each, r in questions.items() if r not in outcome.bad}
    outcome.removed = [release for release, problem in problems.items() if problem == MISSING]
    failed = [release for release, problem in problems.items() if problem not in (None, MISSING)]
    outcome.unanswered = set(failed)
    if with_control and not any(name == CONTROL.package.name for name, _ in report.blocked):
        cause = unanswered.get(CONTROL, "it let the archive through")
        outcome.doubt = f"sfw did not block a control that it must block ({cause})"
        outcome.unanswered, outcome.removed, outcome.has_failed = set(problems), [], True
    elif failed:
        example = f"{failed[0]}: {problems[failed[0]]}"
        outcome.doubt = f"sfw gave no answer for {len(failed)} package(s), such as {example}"
        outcome.has_failed = bool(report.faults)


def _remember(outcome: Outcome, asked: Iterable[Release], profile: Profile) -> None:
    ledger = Ledger(profile)
    known = ledger.doubts()
    outcome.new = [
        r for r, new in outcome.bad.items() if r not in known or known[r].status < new.status
    ]
    passed = set(asked) - set(outcome.removed) - outcome.unanswered - outcome.bad.keys()
    for release in sorted(passed & known.keys()):
        if known[release].status >= Status.FLAGGED:
            reason = f"sfw no longer objects to {release}, but its earlier verdict stands until"
            reason += f" `/sfw unlock {release.name}` in chat"
            outcome.failures.append(Finding("withdrawn", reason=reason))
    ledger.add(dict.fromkeys(passed, Entry(Status.PASSED)) | outcome.bad)
    if outcome.new:
        caches = profile.state(".cache")
        for root in (*files.children(caches), *files.children(f"{caches}/apart")):
            if os.path.exists(f"{root}/lock"):
                cache.retire_all(root)


def record_it(
    event: str, outcome: Outcome, held: Iterable[Contents], config: SFWConfig, profile: Profile
) -> None:
    """A record for each project that needs attention, or else one for the inquiry as a whole.

    A bad or removed release needs attention while it is held, and a newly bad one anyway.
    """
    found: dict[str, dict[Release, bool]] = {}
    for contents in held if outcome.bad or outcome.removed else ():
        for release, (first, *_) in contents.of([*outcome.bad, *outcome.removed]).items():
            if release in outcome.bad or first.state is State.INSTALLED:
                found.setdefault(contents.directory, {})[release] = True
    for release in set(outcome.new).difference(*found.values()):
        found.setdefault(outcome.subjects[release].directory, {})[release] = False

    def log(directory: str, findings: list[Finding], packages: list[record.Listed]) -> None:
        observed = record.Observed(directory, packages, event=event)
        logged = record.run(as_result(event, findings), observed, config, profile)
        outcome.failures += logged.findings[len(findings) :]

    for directory, releases in found.items():
        findings = list(map(outcome.finding, releases))
        packages = [
            record.Listed(str(f.package), r.version, f.kind, r.registry, "public", held=releases[r])
            for r, f in zip(releases, findings, strict=True)
            if r in outcome.bad
        ]
        log(directory, findings, packages)
    if outcome.doubt or not found:
        kind = "firewall_error" if outcome.has_failed else "unchecked"
        log("", [Finding(kind, reason=one_line(outcome.doubt, 500))] * bool(outcome.doubt), [])
    if outcome.bad:
        news = as_result(event, list(map(outcome.finding, outcome.new)))
        outcome.failures += record.raise_alarm(news, config, profile, always=True)


def as_result(event: str, findings: list[Finding]) -> SFWResult:
    """As if it had been a run."""
    verdict = Verdict.worst(finding.kind for finding in findings)
    blocked = [str(finding.package) for finding in findings if finding.kind == "blocked"]
    return SFWResult(not findings, verdict.value, event, blocked=blocked, findings=findings)
