"""The isolated cache that one manager call uses."""

from __future__ import annotations

import json
import os
import time
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress

from ..managers.model import time_of
from ..policy.allowances import Allowances
from ..runtime.cache import Lease
from .call import ManagerCall
from .request import Request

_COARSE_TIMES = 2_000_000_000  # nanoseconds by which some file systems round a time down


class Cache:
    """Holds a lease on the manager's cache until `cleanup` ends.

    A download that is started and never ended was not judged, so its cache is retired.
    """

    def __init__(self, request: Request, call: ManagerCall, cleanup: ExitStack) -> None:
        self._call, self._start = call, time.time_ns() - _COARSE_TIMES
        self._lease: Lease | None = None
        self._is_judged = True
        self.on_disk: Collection[str] | None = None  # the call's marks, if they were just taken
        self.env: dict[str, str] = {}  # the variables that point the manager there
        cleanup.callback(self._release)
        if request.config.isolated_cache and (variable := call.manager.cache_variable(*call)):
            path = self._take(variable, request)
            self.env = {variable: path, **call.manager.beside_cache(*call, path)}

    def _take(self, variable: str, request: Request) -> str:
        name = variable.lower().replace("_", "-").replace("-config", "").removesuffix("-dir")
        try:
            self._lease = Lease(request.profile.state(".cache", name), _rules(request))
        except OSError:  # a throwaway cache is isolated too
            return os.path.join(self._call.machine.scratch, name)
        return self._lease.path

    @property
    def folders(self) -> list[str]:
        """Where the cache is, if it outlasts this call."""
        return [self._lease.path] if self._lease else []

    def start_download(self, spoils: bool) -> None:
        """`spoils`: it will fill the cache from where sfw does not look, so no run may join."""
        self._is_judged, self.on_disk = False, None
        if spoils and self._lease:
            self._lease.retire()

    def end_download(self, spoiled: bool) -> None:
        """The verdict is in."""
        with suppress(OSError):  # it then counts as not judged
            if spoiled and self._lease:
                self._lease.retire()
            self._is_judged = True

    def leave_to_program(self) -> None:
        """Keep the cache for the program that follows."""
        if self._lease:
            self._lease.settle(self._written())
            self._lease.leave_to_program()
            self._lease = None

    def _written(self) -> list[str]:
        """The call's packages, and what it has written in its projects and in the new packages."""
        call, manager = self._call, self._call.manager
        places = {call.machine.cwd, *manager.projects(*call), *manager.destinations(*call)}
        marks = set(manager.inventory(*call) if self.on_disk is None else self.on_disk)
        marks.update(mark for each in places for mark in manager.installed_since(each, self._start))
        packages = {mark.partition(" ")[2]: came for mark in marks if (came := time_of(mark))}
        new = [path for path, came in packages.items() if came >= self._start]
        places.update(new, map(os.path.dirname, new))
        return [*packages, *map(os.path.realpath, places), *_changed_in(places, self._start)]

    def _release(self) -> None:
        if self._lease:
            with suppress(OSError):  # a lease that is not settled retires its cache
                if not self._is_judged:
                    self._lease.retire()
                self._lease.settle(self._written())
            self._lease.release()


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
