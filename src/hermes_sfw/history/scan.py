"""Checks what projects have installed or locked, whoever put it there. None of their code runs."""

from __future__ import annotations

import time
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from ..config import SFWConfig
from ..managers.model import Machine, Release
from ..policy.sources import is_listed
from ..profile import Profile
from . import projects
from .contents import Contents, Holding
from .inquiry import OnProgress, Outcome, Subject, harmless_machine, inquire, record_it
from .ledger import Entry, Ledger, Status
from .notes import ScanNote, Scans
from .privacy import sort_out

ALL_SKIPPED = "every package had to be skipped, since none is known to be public"


class Survey(NamedTuple):
    """One project's packages, by what may be asked about them."""

    contents: Contents
    public: dict[Release, Holding]
    private: dict[Release, str]  # or not known to be public; each with its source, if it has one
    known: dict[Release, Entry]  # sfw has answered for these, and that answer still holds

    @classmethod
    def of(cls, now: Contents, config: SFWConfig, profile: Profile, machine: Machine) -> Survey:
        """Raises OSError if the ledger cannot be read."""
        last = Scans(profile).of(now.directory)
        earlier = {Release(*each[:3]): each[3] for each in (last.private if last else ())}
        public, private = sort_out(now, config, machine, earlier)
        entries = Ledger(profile).entries(public)
        for release, (status, source) in entries.items():
            if status is Status.PRIVATE and not is_listed(config.mirrors, source):
                private[release] = ""
        known = {r: entry for r, entry in entries.items() if entry.status >= Status.PASSED}
        return cls(now, {r: held for r, held in public.items() if r not in private}, private, known)

    def note(
        self,
        profile: Profile,
        unanswered: Collection[Release],
        doubt: str,
        by_an_install: bool = False,
    ) -> None:
        """Note that it was scanned. Raises OSError."""
        missing = sum(release in unanswered for release in self.public)
        private = [[*each, where] for each, where in self.private.items()]
        facts = len(self.public) - missing, private, doubt * bool(missing), by_an_install
        directory, folders, *_ = self.contents
        Scans(profile).add(ScanNote(directory, folders, time.time(), *facts))
        if not (missing or self.contents.unread):  # all that a killed run has left is known now
            ledger = Ledger(profile)
            for place in ledger.unjudged():
                if projects.project_of(place) == directory:
                    ledger.remove_unjudged(place)


class Scanned(NamedTuple):
    """What came of a scan."""

    outcome: Outcome
    asked: int  # the others have an answer from the last week


def scan(
    found: Sequence[Contents],
    config: SFWConfig,
    profile: Profile,
    env: Mapping[str, str],
    progress: OnProgress = lambda *_: None,
    is_on_demand: bool = True,
) -> Scanned:
    """Ask about all that sfw has not answered for. Raises OSError if the ledger cannot be used."""
    outcome, known, private = Outcome(), dict[Release, Entry](), set[Release]()
    with harmless_machine(config, profile, {each.directory for each in found}, env) as machine:
        surveys = [Survey.of(each, config, profile, machine) for each in found]
        for survey in surveys:
            for release, held in survey.public.items():
                outcome.subjects[release] = Subject(held.entry.name, survey.contents.directory)
            known, private = known | survey.known, private | set(survey.private)
        outcome.skipped = len(private - outcome.subjects.keys())
        outcome.bad = {r: entry for r, entry in known.items() if entry.status >= Status.FLAGGED}
        unknown = [release for release in outcome.subjects if release not in known]
        inquire(outcome, unknown, config, profile, machine, progress, with_control=is_on_demand)
    for survey in surveys:
        survey.note(profile, outcome.unanswered, outcome.doubt)
    if is_on_demand or outcome.bad or outcome.removed:
        record_it("scan", outcome, found, config, profile)
    return Scanned(outcome, len(unknown))
