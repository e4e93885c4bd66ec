"""Keeps the door closed for the commands that the guard leaves alone, under `unchecked: block`."""

from __future__ import annotations

import os
import threading
import time
from collections.abc import Mapping
from contextlib import suppress

from ..config import SFWConfig
from ..runtime import borrowed
from ..tasks import door
from . import compat
from .recent import Recent
from .session import Session


class ClosedDoor:
    """One listener for the life of Hermes, since a terminal remembers its address."""

    def __init__(self) -> None:
        self._door: door.Door | None = None
        self._terminals = Recent[bool]()  # by task: whether the door is closed in its terminal
        self._lock = threading.Lock()
        self._last_knock = 0
        self.is_closed = False

    def follow(self, config: SFWConfig, session: Session) -> None:
        """Close or open it as the settings now say, in Hermes itself and in this terminal."""
        wanted = config.closes_the_door and session.local
        if not (wanted or self._door):
            return
        caches = session.profile.state(".cache", "closed") if config.isolated_cache else ""
        with self._lock:
            if wanted != self.is_closed:
                for name, value in self._changes(os.environ, wanted, caches).items():
                    if value is None:
                        del os.environ[name]
                    else:
                        os.environ[name] = value
                self.is_closed = wanted
        if wanted:
            compat.pass_to_code(self._changes({}, wanted, caches))
        if session.local and self._terminals.get(session.task) != wanted:
            with suppress(Exception):  # the terminal may be busy, so the next call tries again
                session.export(self._changes(session.place().env, wanted, caches))
                self._terminals.take(session.task)
                self._terminals.remember(session.task, wanted)

    def _changes(self, env: Mapping[str, str], close: bool, caches: str) -> dict[str, str | None]:
        """The variables to set in `env`. None is for one to remove."""
        new = borrowed.given_back(env)
        if close:
            if self._door is None:
                self._door = door.Door(self._knock)
                self._door.keep()
            new = borrowed.with_note(new, door.closed(new, self._door.url, caches))
        return {name: new.get(name) for name in {*env, *new} if env.get(name) != new.get(name)}

    def _knock(self) -> None:
        self._last_knock = time.time_ns()

    def has_stopped_one_since(self, moment: int) -> bool:
        """Whether a manager has come to the door since `moment`, in nanoseconds."""
        return self._last_knock >= moment
