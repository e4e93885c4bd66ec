"""Finds out from the disk which known projects hold a package, and from the log which once did."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ..managers import REGISTRIES
from ..managers.model import Package, Release
from ..managers.names import plain_version
from ..policy.locks import key
from ..profile import Profile
from .contents import Contents, Holding, State
from .digest import Alarm, Digest, LoggedInstall
from .known import Known
from .notes import Scans
from .problems import bad_releases
from .query import Pattern, any_matches
from .repair import repairs

GONE, ELSEWHERE, STOPPED = "gone", "on another backend", "stopped"


class Exposure(NamedTuple):
    """One release in one project."""

    directory: str
    name: str
    version: str
    ecosystem: str
    folders: list[str]  # where it lies now: the project, its environments or its lock files
    state: str
    time: str | None = None  # when it first came; None if no run of ours brought it
    contained: bool | None = None  # whether every install of it there was
    remote: bool = False  # it was installed on another backend, so it may still be there
    verdict: str | None = None  # `blocked` or `flagged`, if it is known to be
    repair: str | None = None


class Search(NamedTuple):
    """The answer for some packages."""

    present: list[Exposure]
    past: list[Exposure]
    stopped: list[Exposure]  # downloads
    projects: int  # how many are known
    unreadable: int  # lines of the log
    too_large: list[str]  # the projects that were searched only in part
    unread: list[str]  # lock files


def search(profile: Profile, patterns: Sequence[Pattern], keep: bool = True) -> Search:
    """Look for these packages. Without `keep`, nothing is written. Raises OSError."""
    digest = Digest.of(profile, keep)
    known = Known(digest, Scans(profile).all())
    bad = {
        _plain(r): entry.status.name.lower() for r, entry in bad_releases(profile, digest).items()
    }
    logged: dict[tuple[str, ...], Exposure] = {}
    alarms = [each for each in digest.alarms() if any_matches(patterns, each.name, each.version)]
    for alarm in (each for each in alarms if each.was_held):
        logged[_identity(alarm)] = Exposure(*_place(alarm), [], GONE)
    for each in digest.installs():
        if any_matches(patterns, each.name, each.version):
            facts = each.first, each.was_contained, each.is_remote
            state = ELSEWHERE if each.is_remote else GONE
            logged[_identity(each)] = Exposure(*_place(each), [], state, *facts)

    present, unread, still_there = list[Exposure](), list[str](), set[tuple[str, ...]]()
    for contents in known.read():
        unread += contents.unread
        for found in _present(contents, patterns):
            places = (
                (d, r) for d in known.logged_as[found.directory] for r in (found.ecosystem, "")
            )
            guesses = [(*place, key(found.name), plain_version(found.version)) for place in places]
            still_there.update(guesses)
            if earlier := next((logged[each] for each in guesses if each in logged), None):
                found = found._replace(time=earlier.time, contained=earlier.contained)
            present.append(found)

    def judged(found: Exposure) -> Exposure:
        registry = REGISTRIES.get(found.ecosystem)
        release = registry and _plain(registry.release(Package(found.name, found.version)))
        return found._replace(verdict=bad.get(release) if release else None)

    past = [each for identity, each in logged.items() if identity not in still_there]
    stopped = [
        Exposure(*_place(each), [], STOPPED, each.time, verdict=each.kind)
        for each in alarms
        if each.is_of_a_run and not each.was_held
    ]
    counts = known.count, digest.unreadable
    present, past = list(map(judged, present)), list(map(judged, past))
    return Search(present, past, stopped, *counts, known.too_large, unread)


def _present(contents: Contents, patterns: Sequence[Pattern]) -> Iterator[Exposure]:
    held: dict[Release, list[Holding]] = {}
    for each in contents.holdings:
        if any_matches(patterns, each.entry.name, each.entry.version):
            held.setdefault(_plain(each.release), []).append(each)
    for holdings in held.values():
        first = min(holdings, key=lambda each: list(State).index(each.state))
        same = [each for each in holdings if each.state is first.state]
        folders = [contents.directory if each.registry == "cargo" else each.place for each in same]
        facts = contents.directory, *first.entry[:2], first.registry, list(dict.fromkeys(folders))
        repair = repairs(contents, [first.release]).get(first.release)
        if first.state is State.LEFT_OVER:
            repair = f"Nothing loads it any more. You can delete {first.path}."
        yield Exposure(*facts, first.state.value, repair=repair)


def _place(each: LoggedInstall | Alarm) -> tuple[str, str, str, str]:
    return each.directory, each.name, each.version, each.registry


def _identity(each: LoggedInstall | Alarm) -> tuple[str, ...]:
    return each.directory, each.registry, key(each.name), plain_version(each.version)


def _plain(release: Release) -> Release:
    return release._replace(version=plain_version(release.version))
