"""Which packages a run brought or used, from the disk before and after it and from its output."""

from __future__ import annotations

import re
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property

from ..ecosystems import ECOSYSTEMS
from ..ecosystems.model import Aftermath, Ecosystem, Package, marked_since, time_of
from ..result import Finding
from .evidence import Evidence, Output, Sighting
from .folders import MAX_FOLDERS, folders_below, is_cut_short
from .preparation import Preparation

Marks = Mapping[str, Ecosystem]  # a mark for each package on disk, and whose it is

_MAX_LOGGED = 50  # folders in one record
_CLOCK_TICK = 20_000_000  # nanoseconds by which a file's time may lag behind the clock


class Inspection:
    """Looks at the disk when it is made, just before a download, and again in `add_to`.

    An `own_program` may install anywhere, so its whole directory is searched.
    """

    def __init__(self, prepared: Preparation, own_program: bool) -> None:
        self._prepared, self._own_program = prepared, own_program
        self._start = time.time_ns() - _CLOCK_TICK
        self.folders: set[str] = set()  # those in which an `own_program` has installed
        self._before = self._after = self._inventory() | stored(prepared)
        self._on_disk: list[Sighting] = []
        self._is_complete = False

    def installed_before(self) -> list[Sighting]:
        """What was there when the run began. A task's own environments are among it."""
        marks = dict(self._before)
        if self._own_program:
            marks |= self._installed_in(folders_below(self._prepared.machine.cwd), 0)
        return identified(marks)

    def _installed_in(self, folders: Iterable[str], moment: int) -> Iterator[tuple[str, Ecosystem]]:
        for folder in (*folders, *filter(None, [self._prepared.machine.env.get("VIRTUAL_ENV")])):
            for owner in ECOSYSTEMS:
                yield from ((mark, owner) for mark in owner.installed_since(folder, moment))

    def arrived(self, output: Output) -> list[Sighting]:
        """What the run installed. sfw's report may name some of it."""
        return arrived(self._on_disk, output, self._is_complete)

    def add_to(self, evidence: Evidence, complete: bool, killed_at: int | None) -> None:
        """Add what arrived and what was used. `complete`: the command did all that it planned.

        `killed_at` is the start of an earlier run here that was killed before it was judged.
        """
        in_stores = stored(self._prepared)
        self._prepared.caches.on_disk = inventory = self._inventory()
        self._after = inventory | in_stores
        new = {mark: owner for mark, owner in self._after.items() if mark not in self._before}
        if self._own_program:
            new |= {m: owner for m, owner in self._nearby(self._start) if m not in self._before}
            evidence.findings += self._too_large()
        times = {
            Sighting(owner, package): time_of(mark)
            for mark, owner in new.items()
            for package in owner.identify(mark)
        }
        on_disk = list(times)
        self._on_disk, self._is_complete = on_disk, complete
        evidence.folders = sorted(set(map(_folder_of, new)) - {""})[:_MAX_LOGGED]
        evidence.times = {each.release: at + _CLOCK_TICK for each, at in times.items() if at}

        others = dict(in_stores) if complete else {}
        if killed_at is not None:
            others |= {mark: self._after[mark] for mark in marked_since(self._after, killed_at)}
            others |= self._nearby(killed_at)
        printed = () if self.is_dry_run else evidence.output.added
        evidence.used = list(dict.fromkeys([*on_disk, *printed, *identified(others)]))

        if complete and not evidence.exit_code:
            evidence.findings += self._blind_spots(evidence.output.text, len(new))

    @property
    def is_dry_run(self) -> bool:
        """Whether the managers only say what they would install."""
        parts = self._prepared.parts
        return bool(parts) and all(part.op.arguments.has("--dry-run") for part in parts)

    def held(self) -> list[Sighting]:
        """Every package that is in the project, or the environment, after the run."""
        marks = dict(self._after)
        if self._own_program:
            marks |= self._nearby(0)
        return identified(marks)

    def _inventory(self) -> dict[str, Ecosystem]:
        marks: dict[str, Ecosystem] = {}
        for part in self._prepared.parts:
            owner = part.op.ecosystem
            marks |= dict.fromkeys(owner.inventory(part.op, self._prepared.as_run(part)), owner)
        return marks

    def _nearby(self, moment: int) -> Iterator[tuple[str, Ecosystem]]:
        """Marks for what any program has installed in or below the directory since `moment`."""
        machine = self._prepared.machine
        active = machine.env.get("VIRTUAL_ENV")
        outside = [folder for owner in ECOSYSTEMS for folder in owner.outside_folders(machine)]
        below = dict.fromkeys(folder for folders in self._below.values() for folder in folders)
        for folder in (*below, *outside, *filter(None, [active])):
            for owner in ECOSYSTEMS:
                for mark in owner.installed_since(folder, moment):
                    self.folders.add(folder)
                    yield mark, owner

    @cached_property
    def _below(self) -> dict[str, list[str]]:
        """The job's directories after the run, each with the folders below it."""
        starts = {self._prepared.machine.cwd}
        starts.update(part.machine.path(part.op.directory) for part in self._prepared.parts)
        return {start: folders_below(start) for start in starts}

    def _too_large(self) -> Iterator[Finding]:
        for start, folders in self._below.items():
            if is_cut_short(folders):
                reason = f"{start} has over {MAX_FOLDERS:,} folders, and not all were searched"
                yield Finding(
                    "unchecked", reason=f"{reason}: run the install as a command by itself"
                )

    def _blind_spots(self, output: str, new_marks: int) -> Iterator[Finding]:
        aftermath = Aftermath(output, len(self._before), new_marks)
        for part in self._prepared.parts:
            if reason := part.op.ecosystem.blind_spot(part.op, part.machine, aftermath):
                yield Finding("unchecked", reason=reason)


def stored(prepared: Preparation) -> dict[str, Ecosystem]:
    """Marks for the packages that a job uses where they lie, such as in cargo's home."""
    marks: dict[str, Ecosystem] = {}
    for part in (*prepared.parts, *prepared.unseen_parts):
        owner = part.op.ecosystem
        marks |= dict.fromkeys(owner.stored(part.op, prepared.as_run(part)), owner)
    return marks


def identified(marks: Marks) -> list[Sighting]:
    """The packages that these marks stand for."""
    found = (
        Sighting(owner, each) for mark, owner in marks.items() for each in owner.identify(mark)
    )
    return list(dict.fromkeys(found))


def arrived(on_disk: Sequence[Sighting], output: Output, complete: bool) -> list[Sighting]:
    """What a run installed, given the packages that are new on disk."""
    if not complete:
        return [each for each in on_disk if not each.owner.all_or_nothing]
    owner = output.ecosystems[0] if len(output.ecosystems) == 1 else Ecosystem()
    named_by_sfw = [Sighting(owner, Package(*pair)) for pair in output.report.installed]
    found = {each.release: each for each in (*named_by_sfw, *output.added, *on_disk)}
    with_version = {release[:2] for release in found if release.version}
    return [each for key, each in found.items() if key.version or key[:2] not in with_version]


def _folder_of(mark: str) -> str:
    """The project or environment in a mark's path, if it has one."""
    found = re.match(r"\d+ (/.*?)/(?:node_modules/|lib/py[^/]*/|[^/]*\.dist-info$)", mark)
    return found[1] if found else ""
