"""Where a command's answer goes, and whose settings it uses."""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ..config import SFWConfig
from ..hermes import settings
from ..profile import Profile
from ..result import SFWResult
from ..text.untrusted import escaped

_GOOD = ("PASS", "clean", "allow", "usable")
_BAD = ("FAIL", "blocked", "refused", "deny", "firewall_error", "flagged", "interrupted")


class Console(NamedTuple):
    name: str
    config: SFWConfig
    profile: Profile
    say: Callable[[str], None]
    complain: Callable[[str], None]
    colour: bool = False
    chat: bool = False
    on_result: Callable[[SFWResult], None] | None = None

    @classmethod
    def for_shell(cls, name: str, given: tuple[SFWConfig, Profile] | None = None) -> Console:
        profile = given[1] if given else settings.profile()
        config = given[0] if given else settings.Settings().load(profile)
        colour = (
            os.isatty(1) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        )
        if hasattr(sys.stdout, "reconfigure"):
            sys.stdout.reconfigure(errors="backslashreplace")
        return cls(name, config, profile, print, partial(print, file=sys.stderr), colour)

    def json(self, value: object) -> None:
        self.say(json.dumps(value))

    def paint(self, word: str, width: int = 0) -> str:
        shade = 32 if word in _GOOD else 31 if word in _BAD else 33
        text = escaped(word).ljust(width)
        return f"\x1b[{shade}m{text}\x1b[0m" if self.colour else text
