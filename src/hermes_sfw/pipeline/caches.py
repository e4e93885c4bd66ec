"""The isolated caches that one job uses."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, suppress

from ..ecosystems.model import time_of
from ..policy.allowances import Allowances
from ..runtime.cache import Lease
from .part import Part
from .request import Request

_COARSE_TIMES = 2_000_000_000  # nanoseconds by which some file systems round a time down


class Caches:
    """Holds a lease on the cache of each manager in a job, until `cleanup` ends.

    A download that is started and never ended was not judged, so its cache is retired.
    """

    def __init__(
        self,
        request: Request,
        parts: Sequence[Part],
        is_task: bool,
        scratch: str,
        cleanup: ExitStack,
    ) -> None:
        self._parts, self._is_task = parts, is_task
        self._start = time.time_ns() - _COARSE_TIMES
        self._leases: dict[str, Lease] = {}
        self._linkable: set[str] = set()
        self._is_judged = True
        self.on_disk: Collection[str] | None = None  # the job's marks, if they were just taken
        self.env: dict[str, str] = {}  # the variables that point the managers there
        cleanup.callback(self._release)
        for op, machine, _ in parts:
            variable = op.ecosystem.cache_variable(op, machine)
            if op.ecosystem.can_link_to_cache:
                self._linkable.add(variable)
            if variable and variable not in self.env:
                self.env[variable] = self._lease(variable, request, scratch)
                self.env.update(op.ecosystem.beside_cache(op, machine, self.env[variable]))

    def _lease(self, variable: str, request: Request, scratch: str) -> str:
        name = variable.lower().replace("_", "-").replace("-config", "").removesuffix("-dir")
        try:
            self._leases[variable] = Lease(request.profile.state(".cache", name), _rules(request))
        except OSError:  # a throwaway cache is isolated too
            return os.path.join(scratch, name)
        return self._leases[variable].path

    @property
    def folders(self) -> list[str]:
        """Where the caches are that outlast this job."""
        return [lease.path for lease in self._leases.values()]

    def start_download(self, spoils: bool) -> None:
        """`spoils`: it will fill the caches from where sfw does not look, so no run may join."""
        self._is_judged, self.on_disk = False, None
        if spoils:
            self._retire()

    def end_download(self, spoiled: bool) -> None:
        """The verdict is in."""
        with suppress(OSError):  # it then counts as not judged
            if spoiled:
                self._retire()
            self._is_judged = True

    def leave_to_program(self) -> None:
        """Keep the caches for the program that this process is about to become."""
        self._settle()
        for lease in self._leases.values():
            lease.leave_to_program()
        self._leases = {}

    def _retire(self) -> None:
        for lease in self._leases.values():
            lease.retire()

    def _settle(self) -> None:
        written = self._written() if self._leases else []
        for variable, lease in self._leases.items():
            lease.settle(written, is_all=not (self._is_task and variable in self._linkable))

    def _written(self) -> list[str]:
        """The job's packages, and what it has written in its projects and in the new packages."""
        places: set[str] = set()
        marks = set(self.on_disk or ())
        for op, machine, _ in self._parts:
            owner = op.ecosystem
            places.update(
                [machine.cwd], owner.projects(op, machine), owner.destinations(op, machine)
            )
            if self.on_disk is None:
                marks |= owner.inventory(op, machine)
        for owner in {part.op.ecosystem for part in self._parts}:
            marks.update(
                mark for place in places for mark in owner.installed_since(place, self._start)
            )
        packages = {mark.partition(" ")[2]: came for mark in marks if (came := time_of(mark))}
        new = [path for path, came in packages.items() if came >= self._start]
        places.update(new, map(os.path.dirname, new))
        return [*packages, *map(os.path.realpath, places), *_changed_in(places, self._start)]

    def _release(self) -> None:
        with suppress(OSError):  # a lease that is not settled retires its cache
            if not self._is_judged:
                self._retire()
            self._settle()
        for lease in self._leases.values():
            lease.release()


def _rules(request: Request) -> str:
    """All that decides what the relay lets into a cache."""
    config, allowed = request.config, Allowances(request.profile).entries()
    ages = config.min_release_age, config.min_release_age_exclude, allowed
    return json.dumps(
        [config.relay, ages, config.deny_packages, config.deny_versions, config.mirrors]
    )


def _changed_in(places: set[str], moment: int) -> Iterator[str]:
    """The new files directly in these folders, and the new links in the changed ones below."""
    pending = list(places)
    while pending:
        folder = pending.pop()
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                is_file = entry.is_file(follow_symlinks=False)
                if entry.path in places or (is_file and folder not in places):
                    continue
                with suppress(FileNotFoundError):
                    if entry.stat(follow_symlinks=False).st_ctime_ns < moment:
                        continue
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
                    else:
                        yield entry.path
