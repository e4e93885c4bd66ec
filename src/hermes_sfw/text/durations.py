"""Reads and writes lengths of time."""

from __future__ import annotations

import re
import time

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_ONE_DURATION = (
    r"(?P<number>\d+(?:\.\d*)?|\.\d+) ?"
    r"(?P<unit>s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?)?"
)
_MAX_SECONDS = 1e9


def parse_duration(text: str, unit: str) -> float | None:
    """How many of `unit` (s, m, h, d or w) there are in `90`, `1.5h` or `3 days`.

    A bare number is already in `unit`, and a whole result is an int. Any other text gives None.
    """
    match = re.fullmatch(_ONE_DURATION, text)
    if not match:
        return None
    given_unit = match["unit"] or unit
    seconds = float(match["number"]) * _SECONDS[given_unit[0]]
    if seconds >= _MAX_SECONDS:
        return None
    whole, remainder = divmod(seconds, _SECONDS[unit])
    return seconds / _SECONDS[unit] if remainder else int(whole)


def in_words(seconds: float) -> str:
    """A length of time in its largest whole unit, such as `3 hour(s)`."""
    for unit, least in (("day", 2 * 86400), ("hour", 3600)):
        if seconds >= least:
            return f"{int(seconds // _SECONDS[unit[0]])} {unit}(s)"
    return f"{max(int(seconds // 60), 0)} minute(s)"


def as_date(moment: float) -> str:
    """The first whole minute at or after a moment."""
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(min(moment + 59, 2**37)))
