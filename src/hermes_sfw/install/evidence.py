"""What was observed of one download: its ending, its output, its hosts and its packages."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from ..firewall.naming import meant_by, releases_named
from ..firewall.traffic import Traffic
from ..managers import REGISTRIES
from ..managers.facts import Fact
from ..managers.model import Package, Release
from ..result import Finding
from .output import Output, Sighting


@dataclass
class InRings:
    """What happened in the sandbox."""

    layers: Sequence[str] = ()  # that held
    ran_own_script: bool = False
    script_output: Sequence[str] = ()  # the end of what each failing script of a dependency said
    refused_places: Sequence[str] = ()  # to the inner ring, as the user would allow them
    denied_paths: Sequence[str] = ()  # that the output complains of, and the sandbox protects
    may_be_denied: bool = False  # the output complains of a permission


class OnDisk(NamedTuple):
    """What `arrivals.py` has found."""

    arrived: Sequence[Sighting] = ()  # what the run installed, and still has
    used: Sequence[Sighting] = ()  # that, and what it took from a store
    times: Mapping[Release, int] = {}  # when each reached the disk, if that is known
    folders: Sequence[str] = ()  # the projects and environments that got packages


@dataclass
class Account:
    """How the packages came, and what sfw has not vouched for. `accounting.py` keeps it."""

    sources: dict[Release, str] = field(default_factory=dict)  # for the log
    downloaded: dict[Release, Package] = field(default_factory=dict)  # the archives that passed
    mirrored: set[Release] = field(default_factory=set)  # copies of public packages, from a mirror
    unaccounted: list[Release] = field(default_factory=list)  # sfw has no answer for these
    malware_on_disk: dict[Release, Package] = field(default_factory=dict)


@dataclass
class Evidence:
    """Everything that a verdict rests on, in the order in which it comes together."""

    # From the run itself.
    exit_code: int
    interruption: str  # why it was cut short, if it was
    output: Output
    facts: list[Fact]
    findings: list[Finding] = field(default_factory=list)  # each later step may add to these
    withheld: Sequence[str] = ()  # the secret variables that it did not get
    traffic: Traffic = field(default_factory=Traffic)  # what the relay read
    gap: str = ""  # why sfw's reports do not cover all that it let through
    was_started_by_path: bool = False  # in a task, and so without the sandbox

    rings: InRings = field(default_factory=InRings)
    disk: OnDisk = field(default_factory=OnDisk)
    account: Account = field(default_factory=Account)

    # From the last steps before the verdict.
    hosts: Sequence[str] = ()  # all that it contacted
    refused_hosts: Sequence[str] = ()
    allowed: Collection[str] = ()  # what the user has said yes to
    stops: list[Finding] = field(default_factory=list)  # the relay's, and held versions it needed
    undone: str = ""  # how far the install was taken back, if it was
    repairs: dict[Release, str] | None = None  # for the bad packages that the project holds now

    def bad_news(self) -> list[Finding]:
        """The findings that block or flag a package."""
        findings = (*self.output.report.findings(), *self.findings, *self.stops)
        return [each for each in findings if each.verdict in ("blocked", "flagged")]

    def releases_in(self, finding: Finding) -> list[Release]:
        """What a finding in one of sfw's reports is about. sfw may omit the registry or version."""
        registries = {each.registry.name: each.registry for each in self.output.managers}
        if stopped_in := self.traffic.stops.get(finding):
            registries = {stopped_in: REGISTRIES[stopped_in]}
        report = self.output.report
        known = {*self.account.sources, *self.traffic.refused}
        anywhere = releases_named(finding, report, REGISTRIES.values())
        return sorted(meant_by(anywhere, known)) or releases_named(
            finding, report, registries.values()
        )
