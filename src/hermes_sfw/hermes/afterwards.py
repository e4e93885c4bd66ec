"""What is noticed after a call: an install that the door stopped, or one that nobody saw."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..config import SFWConfig
from ..install.request import Caller, Place, Request
from ..result import SFWResult, stopped_at_the_door, unchecked
from ..shell.syntax import HOLE
from ..tasks.door import was_in_the_way
from ..tasks.sentry import changed_folders
from . import compat
from .session import Session

_CLOCK_TICK = 0.005  # seconds by which a file's time may lag behind the clock


class Watch(NamedTuple):
    """A command that has been started, and the directories that it may work in."""

    command: str  # as the agent wrote it
    directories: Sequence[str]
    since: int  # in nanoseconds
    may_start_a_manager: bool = True

    @classmethod
    def begin(cls, command: str, directories: Sequence[str | None]) -> Watch:
        """Start to watch now."""
        known = [each for each in dict.fromkeys(directories) if each and HOLE not in each]
        return cls(command, known, time.time_ns() - int(_CLOCK_TICK * 1e9))

    def stopped_install(self, knocked: bool, reply: Mapping[str, Any]) -> list[SFWResult]:
        """Advice for a command in which a manager met the closed door, or was set offline."""
        if not self.may_start_a_manager:
            return []
        may_have_failed = (
            reply.get("exit_code") or reply.get("status") == "error" or "|" in self.command
        )
        failed_offline = may_have_failed and was_in_the_way(" ".join(map(str, reply.values())))
        if knocked or (failed_offline and "offline" not in self.command.lower()):
            return [stopped_at_the_door(self.command)]
        return []

    def hidden_packages(self, config: SFWConfig, session: Session) -> list[SFWResult]:
        """The verdict on packages that have come although no run of ours accounts for them."""
        if not (folders := changed_folders(self.directories, self.since)):
            return []
        from ..tasks.hindsight import judge_newcomers

        def place() -> Place:
            directory = next(filter(os.path.isdir, self.directories), "/")
            try:
                return Place(directory, session.place().env)
            except Exception:  # the terminal may be busy
                return Place(directory, os.environ)

        caller = Caller(place=place, redact=compat.redact)
        request = Request(self.command, config, session.profile, caller)
        try:
            result = judge_newcomers(request, folders, self.since)
        except Exception as error:
            result = unchecked([f"packages may have changed, and could not be checked: {error!r}"])
        return [result] if result else []
