"""What the relay saw of one run's requests to the registries and the mirrors."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from ..managers.model import Package, Release
from ..result import Finding
from ..text.durations import as_date


class Delivery(NamedTuple):
    """An archive that was handed to a manager."""

    package: Package
    mirror: str = ""  # the host, unless it is the public registry
    doubt: str = ""  # why sfw has not seen this release, if it has not
    is_private: bool = False


class Hold(NamedTuple):
    """The versions of one package that were left out of its index, since they are too young."""

    name: str
    until: dict[str, float]  # each version, with the end of its wait
    instead: str  # the newest version that is old enough, if there is one

    def finding(self, version: str) -> Finding:
        """The finding for one of them that a manager needed."""
        wait = f"it is too new, and `min_release_age` holds it until {as_date(self.until[version])}"
        newest = f"the newest version that is old enough is {self.instead}"
        other = newest if self.instead else "no version is old enough"
        return Finding("release_age", self.name, version, f"{wait}; {other}")


@dataclass
class Traffic:
    """The relay's threads write it."""

    deliveries: dict[Release, Delivery] = field(default_factory=dict)
    refused: set[Release] = field(default_factory=set)  # by sfw, by the server or by us
    stops: dict[Finding, str] = field(default_factory=dict)  # by a rule; each with its registry
    unnamed: set[str] = field(default_factory=set)  # hosts that sent something we cannot name
    holds: dict[tuple[str, str], Hold] = field(default_factory=dict)  # by registry and name
    hidden: dict[Finding, None] = field(default_factory=dict)  # denied, and left out of an index
    notes: dict[Finding, None] = field(default_factory=dict)  # about the age of what was let in
    pinned_by: dict[Release, set[Release]] = field(
        default_factory=dict
    )  # young ones that were shown
    shown_young: set[str] = field(default_factory=set)  # packages whose index kept a young version
    exists: dict[tuple[str, str], bool] = field(default_factory=dict)  # by registry and name
    errors: dict[str, str] = field(default_factory=dict)  # by URL, unless a retry went well

    def snapshot(self) -> Traffic:
        """A copy that a thread whose manager has left cannot change."""
        return Traffic(**{name: value.copy() for name, value in vars(self).items()})
