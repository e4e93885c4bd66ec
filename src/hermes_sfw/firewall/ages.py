"""Applies the release age and the name age to what passes the relay.

Times always come from the public registry, since a mirror may give those of its own copies.
"""

from __future__ import annotations

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import NamedTuple

from ..managers.model import Package, Release
from ..managers.names import is_prerelease, version_order
from ..policy.admission import Admission
from ..result import Finding
from ..text.durations import as_date, in_words
from .protocols.base import NONSENSE, Archive, Listing, Page, Protocol
from .public import PublicRegistries
from .traffic import Hold, Traffic
from .upstream import NoAnswer

_TIME = re.compile(rb'"(20\d\d-\d\d-\d\dT\d\d:\d\d)[\d:.]*Z"')
_MAX_LOOK_UPS = 20  # for locked archives that come without a date
_WORTH_A_SHORT_CUT = 20_000  # bytes of a page


class Shown(NamedTuple):
    """An index page as the manager gets it."""

    body: bytes
    may_be_kept: bool  # nothing in it is young, so it suits any later install with these settings


class _Times(NamedTuple):
    """What the public registry says of one package."""

    entries: Mapping[str, Listing]
    created: float  # when its name was first used, or 0 if that is not known


class Ages:
    """Its methods raise NoAnswer if a page that they need is missing or broken."""

    def __init__(self, admission: Admission, public: PublicRegistries, traffic: Traffic) -> None:
        self._admission, self._public, self._traffic = admission, public, traffic
        self._known: dict[tuple[str, str], _Times] = {}  # by registry and name
        self._settled: set[tuple[str, str]] = set()  # the packages of which nothing is young
        self._look_ups = 0
        self._cutoff = admission.now - admission.release_age
        self._name_cutoff = admission.now - admission.name_age

    def has_a_say(self, protocol: Protocol, name: str, mirror: str) -> bool:
        """Whether a package's index has to be read."""
        release = protocol.registry.release(Package(name))
        if mirror and self._admission.is_private(release):
            return False
        return self._admission.has_rules_for(release)

    def shown(self, protocol: Protocol, name: str, body: bytes, mirror: str) -> Shown | Finding:
        """The page without its young versions, or why the manager must not have it at all."""
        package = protocol.registry.release(Package(name))
        if not mirror and self._has_nothing_young(package, body):
            self._settled.add(package[:2])
            return Shown(body, True)
        try:
            if (page := protocol.page(body)) is None:
                return Shown(body, True)
            times = self._times(protocol, name, None if mirror else page)
            if finding := self._new_name(package, name, times):
                return finding
            young = self._young(page, times, is_public=not mirror)
            held = self._held(package, name, page, young)
            left_out = held.keys() | self._denied(package, name, page)
            is_settled = not (young or left_out) and times.created < self._name_cutoff
            return Shown(page.without(left_out) if left_out else body, is_settled)
        except NONSENSE:
            raise NoAnswer("it cannot be read") from None

    def _held(
        self, package: Release, name: str, page: Page, young: Mapping[str, float]
    ) -> dict[str, float]:
        """Those of a page's young entries that have to wait, each with the end of its wait."""
        held = {}
        for key, until in young.items():
            release = package._replace(version=page.entries[key].version)
            if self._admission.must_wait(release) and not self._is_locked_for_a_script(release):
                held[key] = until
                continue
            if self._admission.is_aged(release):
                self._traffic.shown_young.add(name)
            # A release and its pinned parts, such as a binary for each system, come out together.
            for part in (package._replace(name=n, version=v) for n, v, _ in page.pins(key)):
                self._traffic.pinned_by.setdefault(part, set()).add(release)
                self._admission.allow_as_part_of(release, part)
        if held:
            self._traffic.holds[package[:2]] = _hold(name, page.entries, held)
        return held

    def _is_locked_for_a_script(self, release: Release) -> bool:
        return bool(self._admission.own_scripts) and self._admission.is_chosen_nearby(release)

    def objection(self, protocol: Protocol, archive: Archive, mirror: str) -> Finding | None:
        """Why an archive has to wait. Its address may not be from an index that we have shown."""
        name, version, _ = archive.package
        release = protocol.registry.release(archive.package)
        if release[:2] in self._settled or not self.has_a_say(protocol, name, mirror):
            return None
        if not (self._admission.must_wait(release) or self._admission.is_added_by_name(release)):
            return None
        times = self._times(protocol, name)
        if finding := self._new_name(release, name, times):
            return finding
        ends = self._ends(times)
        if archive.key not in ends or not self._admission.must_wait(release):
            return None
        if self._admission.is_chosen_nearby(release):
            return None
        return _hold(name, times.entries, ends).finding(version)

    def note(self, protocol: Protocol, archive: Archive, mirror: str, modified: str | None) -> None:
        """Say so if an archive that is let in is young. `modified` is its `Last-Modified`."""
        name, version, _ = archive.package
        release = protocol.registry.release(archive.package)
        applies = self._admission.is_aged(release) and self.has_a_say(protocol, name, mirror)
        if not applies or release[:2] in self._settled:
            return
        if release[:2] not in self._known and not self._is_worth_a_look_up(modified):
            return
        entry: Listing | None = Listing(version, None)
        with suppress(NoAnswer):
            page = None
            if release[:2] not in self._known:
                body = self._public.body(protocol, name)
                if self._has_nothing_young(release, body):
                    return
                page = self._public.page(protocol, name, body)
            entry = self._times(protocol, name, page).entries.get(archive.key)
        if entry and entry.time is None:
            reason = "the registry does not say when it was published"
        elif entry and entry.time and entry.time > self._cutoff:
            reason = f"it is only {in_words(self._admission.now - entry.time)} old, and was let in"
            reason += " because a lock file, a pin or the installed version names it"
        else:
            return
        self._traffic.notes[Finding("release_age", name, version, reason)] = None

    def _is_worth_a_look_up(self, modified: str | None) -> bool:
        """An install from a lock file reads no index, and must not have to wait for them all."""
        if date := parsedate_tz(modified or ""):
            return mktime_tz(date) > self._cutoff
        self._look_ups += 1
        return self._look_ups <= _MAX_LOOK_UPS

    def _has_nothing_young(self, package: Release, body: bytes) -> bool:
        """A look at every time in a large page, which is much quicker than reading it.

        A package can put more times into its page, but cannot take the registry's out.
        """
        if len(body) < _WORTH_A_SHORT_CUT or not body.rstrip().endswith(b"}"):
            return False
        if self._admission.is_added_by_name(package) or self._admission.hides_denied(package):
            return False
        times = _TIME.findall(body)
        has_an_old_name = len(times) == 1 or min(times, default=b"") < _as_text(self._name_cutoff)
        return bool(times) and has_an_old_name and max(times) < _as_text(self._cutoff)

    def _times(self, protocol: Protocol, name: str, page: Page | None = None) -> _Times:
        """`page` is one of the public registry, which will do if it is of the form with times."""
        key = protocol.registry.name, protocol.registry.normalise(name)
        if not (page and any(entry.time for entry in page.entries.values())):
            if known := self._known.get(key):
                return known
            page = self._public.page(protocol, name)
        entries = page.entries if page else {}
        first = min((entry.time for entry in entries.values() if entry.time), default=math.inf)
        created = min(first, page.created if page else math.inf)
        times = self._known[key] = _Times(entries, 0 if created == math.inf else created)
        return times

    def _ends(self, times: _Times) -> dict[str, float]:
        """When the wait ends for each entry that is young."""
        age = self._admission.release_age
        published = ((key, entry.time or 0) for key, entry in times.entries.items())
        return {key: at + age for key, at in published if age and at > self._cutoff}

    def _young(self, page: Page, times: _Times, is_public: bool) -> dict[str, float]:
        young = {key: until for key, until in self._ends(times).items() if key in page.entries}
        if is_public and self._admission.release_age:  # its two forms of a page can be out of step
            latest = self._admission.now + self._admission.release_age
            unlisted = (k for k, e in page.entries.items() if e.version and k not in times.entries)
            young.update(dict.fromkeys(unlisted, latest))
        return young

    def _new_name(self, release: Release, name: str, times: _Times) -> Finding | None:
        until = times.created + self._admission.name_age
        if until <= self._admission.now or not self._admission.is_added_by_name(release):
            return None
        version = self._admission.added[release._replace(version="")] or _newest(times.entries, ())
        reason = (
            f"the name is only {in_words(self._admission.now - times.created)} old, and"
            f" `min_name_age` holds it until {as_date(until)}"
        )
        return Finding("new_name", name, version or None, reason)

    def _denied(self, package: Release, name: str, page: Page) -> set[str]:
        """A manager with a store of its own would take these from there, and ask for no archive."""
        keys = set()
        for key, entry in page.entries.items() if self._admission.hides_denied(package) else ():
            if finding := self._admission.denial(package.registry, Package(name, entry.version)):
                self._traffic.hidden[finding._replace(version=None)] = None
                keys.add(key)
        return keys


def _as_text(moment: float) -> bytes:
    return time.strftime("%Y-%m-%dT%H:%M", time.gmtime(max(moment, 0))).encode()


def _hold(name: str, entries: Mapping[str, Listing], held: Mapping[str, float]) -> Hold:
    until: dict[str, float] = {}
    for key, end in held.items():
        until[entries[key].version] = min(end, until.get(entries[key].version, end))
    return Hold(name, until, _newest(entries, held))


def _newest(entries: Mapping[str, Listing], left_out: Mapping[str, float] | tuple[()]) -> str:
    usable = (e.version for key, e in entries.items() if key not in left_out and not e.is_withdrawn)
    return max(usable, key=lambda v: (not is_prerelease(v), version_order(v)), default="")
