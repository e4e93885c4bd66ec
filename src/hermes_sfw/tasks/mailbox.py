"""A mailbox: where `exec` leaves the results of one ticket for the plugin.

Each line is `[pid, null]` when a process starts a download, or `[pid, result]` when that download
has been judged. `[pid, false]` says that there was nothing to judge.
"""

from __future__ import annotations

import json
import os
from contextlib import suppress
from typing import Literal

from ..history import record
from ..managers import files
from ..profile import Profile
from ..result import Finding, SFWResult, Verdict, restored, stored
from ..runtime.process import is_alive


class Mailbox:
    """It is in the profile, since a temporary folder may be cleaned or fill up during an install.

    If the profile cannot be written, the lines go beside the ticket. With no ticket, nowhere.
    """

    def __init__(self, profile: Profile, ticket: str) -> None:
        self._profile = profile
        in_profile = os.path.join(folder(profile), os.path.basename(ticket))
        self._paths = [in_profile, f"{ticket}.results"] if ticket else []

    def add_start(self) -> None:
        """Note that this process has started a download."""
        self._append(os.getpid(), None)

    def add_result(self, result: SFWResult) -> None:
        """Note the result of this process's download."""
        self._append(os.getpid(), result)

    def add_end(self) -> None:
        """Note that no result will come of what this process has started."""
        self._append(os.getpid(), False)

    def results(self, command: str) -> list[SFWResult]:
        """The results in the order of their arrival: a later call gives the same list, or more.

        A process that died without giving a result counts as an interrupted `command`.
        """
        found, owing = self._history()
        dead = [pid for pid in owing if not is_alive(pid)]
        if not dead:
            return found
        found, owing = self._history()  # it may have reported just before it ended
        for pid in owing.intersection(dead):
            found.append(_killed(command))
            self._append(pid, found[-1])
        record.killed_runs(self._profile)
        return found

    def is_running(self) -> bool:
        """Whether a download with this ticket is still going on."""
        _, owing = self._history()
        return any(map(is_alive, owing))

    def _append(self, pid: int, result: SFWResult | Literal[False] | None) -> None:
        line = f"\n{json.dumps([pid, result and stored(result)])}\n".encode()
        for path in self._paths:
            with suppress(OSError):
                os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
                with open(
                    os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "wb", 0
                ) as file:
                    if file.write(line) == len(line):
                        return

    def _history(self) -> tuple[list[SFWResult], set[int]]:
        """The results, and the processes that still owe one."""
        found: list[SFWResult] = []
        owing: set[int] = set()
        for line in "".join(map(files.text, self._paths)).splitlines():
            with suppress(ValueError):  # a line that is still being written
                pid, result = json.loads(line)
                if result:
                    found.append(restored(result))
                if result is None:
                    owing.add(pid)
                else:
                    owing.discard(pid)
        return found, owing


def folder(profile: Profile) -> str:
    """The folder of a profile's mailboxes."""
    return profile.state("results")


def _killed(command: str) -> SFWResult:
    return SFWResult(
        success=False,
        verdict=Verdict.INTERRUPTED.value,
        command=command,
        findings=[Finding("interrupted", reason=record.KILLED)],
        advice="Run the install again.",
    )
