"""What is noticed after a call: an install that the door stopped, or one that nobody saw."""

from __future__ import annotations

import os
import time
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..config import SFWConfig
from ..pipeline.request import Caller, Place, Request
from ..pipeline.sentry import a_manager_has_downloaded, changed_folders
from ..profile import Profile
from ..result import SFWResult, stopped_at_the_door, unchecked
from ..runtime.door import was_in_the_way
from ..shell.syntax import HOLE
from ..text.untrusted import one_line
from . import compat
from .session import Session

_MAX_NAMED = 5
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

    def image_build(self, reply: Mapping[str, Any], profile: Profile) -> list[SFWResult]:
        """A note if the output shows that an image was built, and packages were installed in it."""
        output = str(reply.get("output") or reply.get("output_preview") or "")
        if not self.may_start_a_manager or " RUN " not in output:
            return []
        from ..guard.build_output import installs_in

        reasons = [one_line(f"its output shows that {each}") for each in installs_in(output)]
        return self._logged(reasons, profile)

    def hidden_packages(self, config: SFWConfig, session: Session) -> list[SFWResult]:
        """The results for packages that have come although no run of ours accounts for them."""
        has_downloaded = self.may_start_a_manager and a_manager_has_downloaded(self.since)
        results = self._installed(config, session, search_further=has_downloaded)
        if has_downloaded:
            results += self._stored(session.profile)
        return results

    def _stored(self, profile: Profile) -> list[SFWResult]:
        """A note if a project's packages have come into a store that all projects share."""
        from ..pipeline.search import newly_stored

        if not (names := newly_stored(profile, self.directories, self.since)):
            return []
        reason = f"{len(names)} package(s) were downloaded outside the firewall while it ran"
        return self._logged([one_line(f"{reason}: {', '.join(names[:_MAX_NAMED])}")], profile)

    def _logged(self, reasons: Sequence[str], profile: Profile) -> list[SFWResult]:
        if not reasons:
            return []
        from ..audit import record

        directory = next(iter(self.directories), "")
        record.intervention(profile, directory, self.command, "unchecked", "; ".join(reasons))
        return [unchecked(reasons)]

    def _installed(
        self, config: SFWConfig, session: Session, search_further: bool
    ) -> list[SFWResult]:
        """The verdict on packages that have appeared in a project or an environment."""
        folders = changed_folders(self.directories, self.since)
        distant: set[str] = set()
        if search_further:
            from ..pipeline.search import distant_folders

            distant = distant_folders(session.profile, self.command, self.directories, self.since)
        if not (folders or distant):
            return []
        from ..pipeline.hindsight import judge_newcomers

        def place() -> Place:
            directory = next(filter(os.path.isdir, self.directories), "/")
            try:
                return Place(directory, session.place().env)
            except Exception:  # the terminal may be busy
                return Place(directory, os.environ)

        caller = Caller(place=place, redact=compat.redact)
        request = Request(self.command, config, session.profile, caller)
        try:
            result = judge_newcomers(request, folders, distant - folders, self.since)
        except Exception as error:
            result = unchecked([f"packages may have changed, and could not be checked: {error!r}"])
        return [result] if result else []
