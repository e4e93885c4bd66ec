"""From what was seen of each package to what may be said of it. Nothing here reads or writes."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from ..history.ledger import Entry, Status
from ..managers.model import Package, Release
from ..result import Accepted, Finding, not_checked

KINDS = {Status.BLOCKED: "blocked", Status.FLAGGED: "flagged"}
_MAX_NAMED = 10  # packages that get an `unchecked` finding each


class Check(Enum):
    """What sfw had to do with one release in this run."""

    SEEN = auto()  # it let the archive through: for the manager, or for a question of ours
    UNSEEN = auto()  # it has given no answer, so only an earlier pass can vouch for it
    BYPASSED = auto()  # it may not be the public package, so no earlier pass counts
    PRIVATE = auto()  # the same, and its name must stay on the machine in later runs too
    EXEMPT = auto()  # it is the user's own, or from a source that has a finding of its own


class Use(NamedTuple):
    """One release that a run downloaded, installed or used."""

    package: Package
    check: Check
    source: str = ""  # a host other than the public registry's that it is from, or may be from
    doubt: str = ""  # the reason for an `unchecked` finding; none if another finding covers it
    is_here: bool = True  # it is on the machine, and was not merely wanted
    is_trusted: bool = False  # the user has accepted that doubt


class Seen(NamedTuple):
    """All that the verdict on a run's packages rests on."""

    uses: Mapping[Release, Use]
    bad_news: Mapping[Release, Entry] = {}  # what sfw has blocked or flagged in this run
    earlier: Mapping[Release, Entry] = {}  # what the ledger knew
    gap: str = ""  # why sfw's report does not cover all that it let through, if it does not
    unnamed: Collection[str] = ()  # the hosts that sent something which we cannot name
    has_failed: bool = False  # a block, a stop or a fault has a finding already


@dataclass
class Settlement:
    """What comes of it."""

    findings: list[Finding] = field(default_factory=list)
    entries: dict[Release, Entry] = field(default_factory=dict)  # for the ledger
    unaccounted: list[Release] = field(default_factory=list)  # sfw has no answer for these
    malware_on_disk: dict[Release, Package] = field(default_factory=dict)


def settle(seen: Seen) -> Settlement:
    """A run can be clean only if this gives no finding."""
    result = Settlement(entries=dict(seen.bad_news))
    doubts = []
    for release, use in seen.uses.items():
        now, earlier = seen.bad_news.get(release), seen.earlier.get(release)
        if earlier and earlier.status in KINDS and not (now and now.status >= earlier.status):
            result.findings.append(found_earlier(use.package, earlier))
        status = max((entry.status for entry in (now, earlier) if entry), default=Status.UNVERIFIED)
        if status is Status.BLOCKED and use.is_here:
            result.malware_on_disk[release] = use.package
        if status in KINDS:
            continue
        entry, doubt = _standing(use, status, seen.gap)
        if entry:
            result.entries[release] = entry
        if doubt and not seen.has_failed:
            doubts.append(not_checked(doubt, use.is_trusted, use.package[:2]))
            if not use.is_trusted:
                result.unaccounted.append(release)
    result.findings += sorted(doubts, key=lambda each: isinstance(each, Accepted))[:_MAX_NAMED]
    if seen.gap and not (doubts or seen.has_failed):
        result.findings.append(Finding("unchecked", reason=_not_covered(seen.gap)))
    for host in sorted(seen.unnamed):
        reason = f"{host} sent something that is neither an index nor an archive that we can name"
        result.findings.append(Finding("unchecked", reason=reason))
    return result


def _standing(use: Use, earlier: Status, gap: str) -> tuple[Entry | None, str]:
    """What the ledger learns of a release that nobody objects to, and the doubt that is left."""
    if use.check is Check.SEEN and not gap:
        return Entry(Status.PASSED), ""
    if use.check is Check.SEEN:
        return Entry(Status.UNVERIFIED), _not_covered(gap)
    if use.check is Check.UNSEEN and earlier is Status.PASSED:
        return None, ""
    if use.check in (Check.UNSEEN, Check.BYPASSED):
        return Entry(Status.UNVERIFIED), use.doubt
    return (Entry(Status.PRIVATE, use.source) if use.source else None), use.doubt


def _not_covered(gap: str) -> str:
    return f"sfw's report does not cover what it let through: {gap}"


def found_earlier(package: Package, entry: Entry) -> Finding:
    """The finding for a release that sfw objected to in an earlier run."""
    reason = f"{entry.detail or 'malware'}, as an earlier run found"
    return Finding(KINDS[entry.status], *package[:2], reason)
