"""The isolated cache that one manager call uses."""

from __future__ import annotations

import json
import os
import time
import zlib
from collections.abc import Collection, Iterator
from contextlib import ExitStack, suppress

from ..managers.model import Kind, Mark
from ..policy.allowances import Allowances
from ..runtime.cache import Lease, clear_unused
from .call import ManagerCall
from .request import Request

_COARSE_TIMES = 2_000_000_000  # nanoseconds by which some file systems round a time down


class Cache:
    """Holds a lease on the manager's cache until `cleanup` ends.

    A download that is started and never ended was not judged, so its cache is retired.
    """

    def __init__(self, request: Request, call: ManagerCall, cleanup: ExitStack) -> None:
        self._request, self._call, self._start = request, call, time.time_ns() - _COARSE_TIMES
        self._leases: list[Lease] = []
        self._is_judged = True
        self.on_disk: Collection[Mark] | None = None  # the call's inventory, if it was just taken
        self.env: dict[str, str] = {}  # the variable that points the manager there
        self._variable = call.manager.cache_variable(*call) if request.config.isolated_cache else ""
        name = self._variable.lower().replace("_", "-").replace("-config", "")
        self._name = name.removesuffix("-dir")
        key = zlib.crc32(repr((call.machine.cwd, call.op.targets)).encode(errors="replace"))
        self._apart = request.profile.state(".cache", "apart", f"{self._name}-{key:08x}")
        cleanup.callback(self._release)

    def take(self, apart: bool = False) -> None:
        """Take the cache that all projects share, or one `apart`, in which builds may write."""
        if not self._variable:
            return
        if apart:
            clear_unused(os.path.dirname(self._apart))
        try:
            root = self._apart if apart else self._request.profile.state(".cache", self._name)
            self._leases.append(Lease(root, _rules(self._request)))
            path = self._leases[-1].path
        except OSError:  # a throwaway cache is isolated too
            path = f"{self._call.machine.scratch}/tmp/{self._name}{'-apart' * apart}"
        self.env = {self._variable: path}

    @property
    def has_built_before(self) -> bool:
        """Whether the same call has a cache apart."""
        return os.path.isdir(self._apart)

    @property
    def folders(self) -> list[str]:
        """Where the cache is, if it outlasts this call."""
        return [lease.path for lease in self._leases[-1:]]

    def start_download(self, spoils: bool) -> None:
        """`spoils`: it will fill the cache from where sfw does not look, so no run may join."""
        self._is_judged, self.on_disk = False, None
        for lease in self._leases if spoils else ():
            lease.retire()

    def end_download(self, spoiled: bool) -> None:
        """The verdict is in."""
        with suppress(OSError):  # it then counts as not judged
            for lease in self._leases if spoiled else ():
                lease.retire()
            self._is_judged = True

    def leave_to_program(self) -> None:
        """Keep the cache for the program that follows."""
        if self._leases:
            lease = self._leases.pop()
            lease.settle(self._written())
            lease.leave_to_program()

    def _written(self) -> list[str]:
        """The call's packages, and what it has written in its projects and in the new packages."""
        call, manager = self._call, self._call.manager
        if not (call.op.grammar.can_link_to_cache or call.op.kind is Kind.RUNNER):
            return []
        now = manager.places(*call)
        places = {call.machine.cwd, *now.projects, *now.destinations}
        marks = set(manager.inventory(*call) if self.on_disk is None else self.on_disk)
        marks.update(mark for each in places for mark in manager.installed_since(each, self._start))
        packages = {mark.folder: mark.time for mark in marks if mark.folder}
        new = [path for path, came in packages.items() if came >= self._start]
        places.update(new, map(os.path.dirname, new))
        return [*packages, *map(os.path.realpath, places), *_changed_in(places, self._start)]

    def _release(self) -> None:
        for lease in self._leases:
            with suppress(OSError):  # a lease that is not settled retires its cache
                if not self._is_judged:
                    lease.retire()
                lease.settle(self._written())
            lease.release()


def _rules(request: Request) -> str:
    """All that decides what can get into a cache."""
    config, allowed = request.config, Allowances(request.profile).entries()
    ages = config.min_release_age, config.min_release_age_exclude, allowed
    denials, is_contained = [config.deny_packages, config.deny_versions], config.sandbox != "off"
    return json.dumps([config.relay, is_contained, ages, denials, config.mirrors])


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
