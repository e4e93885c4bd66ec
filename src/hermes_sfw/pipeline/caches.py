"""The isolated caches that one job uses."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from ..profile import Profile
from ..runtime.cache import Lease
from .part import Part


class Caches:
    """Holds a lease on the cache of each manager in a job, until `cleanup` ends.

    A download that is started and never ended was not judged, so its cache is retired.
    """

    def __init__(
        self, profile: Profile, parts: Sequence[Part], scratch: str, cleanup: ExitStack
    ) -> None:
        self._parts = parts
        self._leases: dict[str, Lease] = {}
        self._is_judged = True
        self.env: dict[str, str] = {}  # the variables that point the managers there
        cleanup.callback(self._release)
        for op, machine, _ in parts:
            variable = op.ecosystem.cache_variable(op, machine)
            if variable and variable not in self.env:
                self.env[variable] = self._lease(variable, profile, scratch)
                self.env.update(op.ecosystem.beside_cache(op, machine))

    def _lease(self, variable: str, profile: Profile, scratch: str) -> str:
        name = variable.lower().replace("_", "-").replace("-config", "").removesuffix("-dir")
        try:
            self._leases[variable] = Lease(profile.state(".cache", name))
        except OSError:  # a throwaway cache is isolated too
            return os.path.join(scratch, name)
        return self._leases[variable].path

    @property
    def folders(self) -> list[str]:
        """Where the caches are that outlast this job."""
        return [lease.path for lease in self._leases.values()]

    def start_download(self, spoils: bool) -> None:
        """`spoils`: it will fill the caches from where sfw does not look, so no run may join."""
        self._is_judged = False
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
        for op, machine, _ in self._parts:
            if lease := self._leases.get(op.ecosystem.cache_variable(op, machine)):
                lease.pin(op.ecosystem.cache_users(op, machine))
        for lease in self._leases.values():
            lease.settle()

    def _release(self) -> None:
        if self._is_judged:
            with suppress(OSError):  # a lease that is not settled retires its cache
                self._settle()
        for lease in self._leases.values():
            lease.release()
