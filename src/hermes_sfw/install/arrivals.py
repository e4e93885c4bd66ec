"""Which packages a run brought or used, from the disk before and after it and from its output."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Collection, Iterable, Mapping, Sequence

from ..history import projects
from ..managers.folders import folders_below
from ..managers.installer import Aftermath, Installer
from ..managers.installers import INSTALLERS
from ..managers.model import Grammar, Mark, Package, Release
from ..result import Finding
from .evidence import Evidence, OnDisk
from .install import Install
from .output import Output, Sighting
from .project import changed_by

Marks = Mapping[Mark, Installer]  # a mark for each package on disk, and whose it is

_NEARBY = 3  # folders below a project, in which its own scripts' installs are looked for
_MAX_LOGGED = 50  # folders in one record
_CLOCK_TICK = 20_000_000  # nanoseconds by which a file's time may lag behind the clock


class Inspection:
    """Looks at the disk when it is made, just before a download, and again in `add_to`."""

    def __init__(self, install: Install) -> None:
        self._install, (self._op, self._machine) = install, install.call
        self.before = self._after = self._inventory() | stored(install)
        self._with_scripts: dict[Mark, Installer] = {}  # their code is to run, however old they are
        self._identified: dict[Mark, list[Sighting]] = {}
        self._on_disk: list[Sighting] = []
        self._is_complete, self._start = False, time.time_ns() - _CLOCK_TICK
        self.nested: dict[Mark, Installer] = {}  # what the project's own scripts have installed

    def installed_before(self) -> list[Sighting]:
        """What was there when the run began."""
        return self._identify(self.before)

    def held(self) -> list[Sighting]:
        """Every package that is in the project, or the environment, after the run."""
        leftovers = self._install.manager.leftovers(self._op, self._install.as_run)
        return self._identify({m: o for m, o in self._after.items() if m not in leftovers})

    @property
    def new(self) -> list[Mark]:
        """The marks that the run has made."""
        return [mark for mark in self._after if mark not in self.before]

    def so_far(self) -> list[Sighting]:
        """What a run that is still going has brought or uses."""
        in_stores = stored(self._install)
        self._after = self._inventory() | in_stores
        new = {mark: self._after[mark] for mark in self.new}
        return self._identify(new | in_stores | self._with_scripts)

    def add_scripted(self, folder: str) -> bool:
        """Count the package in this folder as used. False if `so_far` has it already."""
        start, modules, _ = folder.partition("/node_modules/")
        owner, known = self._install.manager, self._after | self._with_scripts
        marks = [mark for mark in known if mark.folder == folder]
        if not marks:  # it is in a project that the manager has made for itself
            found = installed_in([start], 0)
        else:
            found = {m: owner for m in marks if m in self.before and modules}
        is_new = not found.keys() <= self._with_scripts.keys()
        self._with_scripts |= found
        return is_new

    def arrived(self, output: Output) -> list[Sighting]:
        """What the run installed. sfw's report may name some of it."""
        return arrived(self._on_disk, output, self._is_complete)

    def add_to(self, evidence: Evidence, killed_at: int | None) -> None:
        """Add what arrived and what was used.

        `killed_at` is the start of an earlier run here that was killed before it was judged.
        """
        is_dry_run = self._op.arguments.has("--dry-run")
        self._is_complete = not (evidence.exit_code or is_dry_run)
        in_stores = stored(self._install)
        self._install.cache.on_disk = inventory = self._inventory()
        self._after = inventory | in_stores
        new = {mark: owner for mark, owner in self._after.items() if mark not in self.before}
        if evidence.rings.ran_own_script or self._may_have_built_the_project(new):
            self.nested = self._installed_nearby(evidence.traffic.deliveries)
            new |= self.nested
        times = {each: m.time for m in new for each in self._identify({m: new[m]})}
        self._on_disk = list(times)

        others = self._with_scripts | (in_stores if self._is_complete else {})
        if killed_at is not None:
            others |= {m: owner for m, owner in self._after.items() if not 0 < m.time < killed_at}
            others |= installed_in(folders_below(self._machine.cwd), killed_at)
        printed = () if is_dry_run else evidence.output.added
        evidence.disk = OnDisk(
            used=list(dict.fromkeys([*self._on_disk, *printed, *self._identify(others)])),
            times={each.release: at + _CLOCK_TICK for each, at in times.items() if at},
            folders=sorted(set(map(_project_of, new)) - {""})[:_MAX_LOGGED],
        )

        if self._is_complete:
            aftermath = Aftermath(evidence.output.text, len(self.before), len(new))
            if reason := self._install.manager.blind_spot(self._op, self._machine, aftermath):
                evidence.findings.append(Finding("unchecked", reason=reason))

    def new_marks_of(self, packages: Collection[tuple[str | None, str | None]]) -> Marks:
        """Those that the run has made for these names and versions."""
        new = {mark: self._after[mark] for mark in self.new} | self.nested
        return {
            mark: owner
            for mark, owner in new.items()
            if any(each.package[:2] in packages for each in self._identify({mark: owner}))
        }

    def _may_have_built_the_project(self, new: Marks) -> bool:
        """Python's managers start that build without us."""
        manager, op = self._install.manager, self._op
        has_worked = manager.builds_by_itself and (bool(new) or op.verb == "build")
        return has_worked and bool(self._install.places.build_outputs)

    def _installed_nearby(self, delivered: Collection[Release]) -> dict[Mark, Installer]:
        """What a script's manager has brought into the projects and environments below.

        It has passed the relay, or is from a store. Anything else that is new may be a mere copy.
        """
        own, came = set(map(_project_of, self._after)), {release[:2] for release in delivered}
        folders = projects.below(changed_by(self._install), _NEARBY).folders
        found = installed_in((each for each in folders if each not in own), self._start)
        filled = set(filter(_is_filled_from_a_store, folders))
        return {
            mark: owner
            for mark, owner in found.items()
            if mark not in self._after and mark.time
            if _project_of(mark) in filled
            or any(each.release[:2] in came for each in self._identify({mark: owner}))
        }

    @property
    def nested_projects(self) -> set[str]:
        """The folders of `nested` whose own files say where their packages are from."""
        return set(filter(_is_filled_from_a_store, set(map(_project_of, self.nested))))

    def _identify(self, marks: Marks) -> list[Sighting]:
        """Each mark is read once, so a package is still known after a manager has removed it."""
        for mark, owner in marks.items():
            if mark not in self._identified:
                self._identified[mark] = identified({mark: owner})
        return list(dict.fromkeys(each for mark in marks for each in self._identified[mark]))

    def _inventory(self) -> dict[Mark, Installer]:
        manager = self._install.manager
        return dict.fromkeys(manager.inventory(self._op, self._install.as_run), manager)


def stored(install: Install) -> dict[Mark, Installer]:
    """Marks for the packages that a call uses where they lie, such as in cargo's home."""
    manager = install.manager
    return dict.fromkeys(manager.stored(install.op, install.as_run), manager)


def installed_in(folders: Iterable[str], moment: int) -> dict[Mark, Installer]:
    """Marks for what any program has put into these projects and environments since `moment`."""
    pairs = ((folder, owner) for folder in folders for owner in INSTALLERS.values())
    return {
        mark: owner for folder, owner in pairs for mark in owner.installed_since(folder, moment)
    }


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
    owner = output.managers[0] if len(output.managers) == 1 else Installer(Grammar())
    named_by_sfw = [Sighting(owner, Package(*pair)) for pair in output.report.installed]
    found = {each.release: each for each in (*named_by_sfw, *output.added, *on_disk)}
    with_version = {release[:2] for release in found if release.version}
    return [each for key, each in found.items() if key.version or key[:2] not in with_version]


def _is_filled_from_a_store(folder: str) -> bool:
    """Whether this is a project of pnpm's or Yarn's."""
    has_a_lock = any(os.path.exists(f"{folder}/{name}") for name in ("pnpm-lock.yaml", "yarn.lock"))
    return has_a_lock and os.path.exists(f"{folder}/package.json")


def _project_of(mark: Mark) -> str:
    """The project or environment in which a mark lies, if it has one."""
    found = re.match(r"(/.*?)/(?:node_modules/|lib/py[^/]*/|[^/]*\.dist-info$)", mark.folder)
    return found[1] if found else ""
