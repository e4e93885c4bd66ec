"""Whose state, and whose programs: Hermes's own, never those of the agent's terminal."""

from __future__ import annotations

import os
from typing import NamedTuple


class Profile(NamedTuple):
    hermes_home: str
    user_home: str
    search_path: str
    python: str
    session: str = ""

    @classmethod
    def current(cls, hermes_home: str = "", session: str = "") -> Profile:
        import sys

        home = hermes_home or os.environ.get("HERMES_HOME", "").strip() or "~/.hermes"
        return cls(
            os.path.abspath(os.path.expanduser(home)),
            os.path.expanduser("~"),
            os.environ.get("PATH", os.defpath),
            sys.executable,
            session or os.environ.get("HERMES_SESSION_ID", ""),
        )

    def state(self, *names: str) -> str:
        return os.path.join(self.hermes_home, "plugin-data", "hermes-sfw", *names)

    def folders(self) -> list[str]:
        """The search path, less the entries that a project controls."""
        entries = self.search_path.split(os.pathsep)
        return [e for e in entries if os.path.isabs(e) and "node_modules/.bin" not in e]
