"""Where a command's answer goes, and whose settings it uses."""

from __future__ import annotations

import json
import os
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from ..config import SFWConfig
from ..hermes import settings
from ..profile import Profile
from ..result import SFWResult
from ..text.untrusted import escaped

SCREEN = 24  # lines
_GOOD = ("PASS", "clean", "allow", "usable")
_BAD = (
    "FAIL",
    "blocked",
    "refused",
    "deny",
    "firewall_error",
    "flagged",
    "interrupted",
    "killed",
    "unprotected",
)
_PAUSE = 1  # seconds between two lines of progress
_RED, _GREEN, _YELLOW = 31, 32, 33


class Console(NamedTuple):
    """What a command works with: the settings, the profile, and a shell or a chat to answer in."""

    name: str  # how the user called us, such as `hermes sfw` or `/sfw`
    config: SFWConfig
    profile: Profile
    say: Callable[[str], None]
    complain: Callable[[str], None]  # like `say`, but to stderr in a shell
    colour: bool = False
    chat: bool = False
    on_result: Callable[[SFWResult], None] | None = None

    @classmethod
    def for_shell(cls, name: str, given: tuple[SFWConfig, Profile] | None = None) -> Console:
        """A console on stdout and stderr, with the given settings or else with Hermes's."""
        if given:
            config, profile = given
        else:
            profile = settings.profile()
            config = settings.Settings().load(profile)
        colour = (
            os.isatty(1) and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        )
        if hasattr(sys.stdout, "reconfigure"):
            sys.stdout.reconfigure(errors="backslashreplace")
        return cls(name, config, profile, print, partial(print, file=sys.stderr), colour)

    def json(self, value: object) -> None:
        """Print a value as one line of JSON."""
        self.say(json.dumps(value))

    def progress(self) -> Callable[[int, int], None]:
        """Gives a function that says, now and then, how many of so many questions are done."""
        last = 0.0

        def say(done: int, total: int) -> None:
            nonlocal last
            if not self.chat and time.monotonic() > last + _PAUSE:
                last = time.monotonic()
                self.complain(f"Asking sfw: {min(done, total)} of {total}")

        return say

    def paint(self, word: str, width: int = 0) -> str:
        """A status word, padded to `width`, and coloured as good or bad news where colour is on."""
        text = escaped(word).ljust(width)
        return f"\x1b[{_colour_of(word)}m{text}\x1b[0m" if self.colour else text


def _colour_of(word: str) -> int:
    if word in _GOOD:
        return _GREEN
    if word in _BAD:
        return _RED
    return _YELLOW
