"""The first install in a project asks about all that was there before it, whoever put it there."""

from __future__ import annotations

import os
import time
from collections.abc import Collection
from contextlib import suppress
from typing import TYPE_CHECKING

from ..history import projects
from ..history.ledger import Entry, Ledger, Status
from ..history.notes import ScanNote, Scans
from ..managers.installers import INSTALLERS
from ..managers.model import Release
from ..policy.origins import PUBLIC
from ..result import Finding
from .evidence import Evidence
from .install import Install
from .output import Sighting
from .project import changed_by
from .questions import Ask, Replies
from .settlement import found_earlier

if TYPE_CHECKING:
    from ..history.contents import Contents
    from ..history.scan import Survey

_OWNERS = {
    each.registry.name: each for each in reversed(list(INSTALLERS.values())) if each.grammar.example
}


class FirstScan:
    """Make it before the install. Call `ask` while sfw runs, and `conclude` with its report."""

    def __init__(self, install: Install) -> None:
        self._config, self._profile, self._machine = (
            install.config,
            install.profile,
            install.machine,
        )
        self._project = changed_by(install)
        self._is_due = Scans(self._profile).is_due(self._project)
        self._before = self._contents() if self._is_due and self._is_a_project() else None
        self.had = {each.entry[:2] for each in self._before.holdings} if self._before else set()
        self._survey: Survey | None = None
        self._asked: list[Release] = []
        self._replies = Replies({})

    def _is_a_project(self) -> bool:
        return projects.is_project(self._project) or os.path.exists(f"{self._project}/pyvenv.cfg")

    def _contents(self) -> Contents:
        from ..history.contents import of_project

        return of_project(
            self._project, self._machine.env, Scans(self._profile).folders_of(self._project)
        )

    def ask(self, ask: Ask, seen: Collection[Release]) -> list[Finding]:
        """Ask once, about what is still there and was not `seen`. Gives what was known already."""
        if self._survey is None and self._before and (self.had or self._before.unread):
            from ..history.scan import Survey

            with suppress(OSError):  # the accounting says that the ledger cannot be used
                self._survey = Survey.of(
                    self._contents(), self._config, self._profile, self._machine
                )
                old = {r: e for r, e in self._survey.public.items() if e.entry[:2] in self.had}
                self._asked = [r for r in old if r not in self._survey.known and r not in seen]
                if self._asked:
                    self._replies = ask(
                        [Sighting(_OWNERS[r.registry], old[r].package) for r in self._asked]
                    )
        return self._known_bad(seen)

    def _known_bad(self, seen: Collection[Release]) -> list[Finding]:
        survey = self._survey
        return [
            found_earlier(survey.public[release].package, entry)
            for release, entry in (survey.known.items() if survey else ())
            if survey and entry.status >= Status.FLAGGED and release not in seen
        ]

    def conclude(self, evidence: Evidence) -> None:
        """Add what came of it, and note that the project was scanned."""
        with suppress(OSError):  # the next install then looks again
            if self._survey:
                self._conclude(self._survey, evidence)
            elif self._is_due and not self.had and self._is_a_project():
                here = self._project
                own = [
                    each for each in evidence.disk.folders if projects.owner_of(each, here) == here
                ]
                scan = ScanNote(here, own, time.time(), len(evidence.account.downloaded))
                Scans(self._profile).add(scan._replace(by_an_install=True))

    def _conclude(self, survey: Survey, evidence: Evidence) -> None:
        from ..firewall.public import MISSING

        report, (problems, own_report) = evidence.output.report, self._replies
        if own_report:
            evidence.findings += (f for f in own_report.findings() if f.kind != "firewall_error")
            report.registries.update(own_report.registries)
        evidence.account.sources |= dict.fromkeys(
            set(self._asked) - evidence.account.sources.keys(), PUBLIC
        )
        evidence.findings += self._known_bad(
            {*evidence.traffic.refused, *evidence.traffic.deliveries}
        )
        for path, cause in survey.contents.unread.items():
            evidence.findings.append(Finding("unchecked", reason=f"{path} is unreadable: {cause}"))
        if evidence.gap or evidence.interruption or report.faults:
            return
        findings = (*report.findings(), *evidence.findings)
        bad = {r for f in findings if f.kind == "blocked" for r in evidence.releases_in(f)}
        unanswered = {r: why for r, why in problems.items() if why != MISSING and r not in bad}
        doubt = ""
        for release, why in list(unanswered.items())[:1]:
            doubt = f"sfw gave no answer for {len(unanswered)} package(s), such as {release}: {why}"
            evidence.findings.append(
                Finding("unchecked", reason=f"of what was here before, {doubt}")
            )
        passed = (release for release in self._asked if release not in problems)
        Ledger(self._profile).add(dict.fromkeys(passed, Entry(Status.PASSED)))
        survey.note(self._profile, unanswered, doubt, by_an_install=True)
