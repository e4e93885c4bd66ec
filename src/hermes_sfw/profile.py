"""The Hermes profile that a call belongs to."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping, Sequence
from typing import NamedTuple

STATE = "plugin-data/hermes-sfw"  # below Hermes's home


class Profile(NamedTuple):
    """Where the plugin keeps its state and looks for programs.

    The values are Hermes's own. They never come from the agent's terminal, which could change them.
    """

    hermes_home: str
    user_home: str
    search_path: str  # Hermes's PATH
    python: str  # the interpreter that runs Hermes
    session: str = ""  # the id of the Hermes session, if it is known
    steps: Sequence[str] = ()  # the latest tool calls of that session, in a few words each
    sfw_settings: Mapping[str, str] = {}  # Hermes's `SFW_*` variables

    @classmethod
    def current(cls, hermes_home: str = "", session: str = "") -> Profile:
        """The profile of this process. An argument that is given wins over the environment."""
        return cls(
            cls.home(hermes_home),
            os.path.expanduser("~"),
            os.environ.get("PATH", os.defpath),
            sys.executable,
            session or os.environ.get("HERMES_SESSION_ID", ""),
            sfw_settings={name: os.environ[name] for name in os.environ if name.startswith("SFW_")},
        )

    @staticmethod
    def home(given: str = "") -> str:
        """Hermes's home: the given one, or else that of this process."""
        home = given or os.environ.get("HERMES_HOME", "").strip() or "~/.hermes"
        return os.path.abspath(os.path.expanduser(home))

    def state(self, *names: str) -> str:
        """A path inside the plugin's state folder."""
        return os.path.join(self.hermes_home, STATE, *names)

    def folders(self) -> list[str]:
        """The folders of the search path, except those that a project can put programs in."""
        return [
            folder
            for folder in self.search_path.split(os.pathsep)
            if os.path.isabs(folder) and "node_modules/.bin" not in folder
        ]
