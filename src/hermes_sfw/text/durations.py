"""Reads lengths of time: strictly in our own settings, and leniently in a manager's."""

from __future__ import annotations

import re
import time

_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_ONE_DURATION = (
    r"(?P<number>\d+(?:\.\d*)?|\.\d+) ?"
    r"(?P<unit>s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?|w(?:eeks?)?)?"
)
_NUMBER_AND_UNIT = r"(\d+(?:\.\d+)?)\s*(ms|[smhdw]?)"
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


def age_in_hours(value: str, unit: str) -> float:
    """The hours in a manager's age setting: a date, `P3D`, `3 days`, or a number of `unit`.

    Nothing is refused: text without a number is 0, and an unreadable date is infinitely old.
    """
    if re.match(r"\d{4}-\d\d", value):
        return _hours_since(value)
    parts = re.findall(_NUMBER_AND_UNIT, value.lower())
    return sum(float(number) * (_SECONDS[letter or unit] / 3600) for number, letter in parts)


def _hours_since(date: str) -> float:
    from datetime import datetime

    try:
        moment = datetime.fromisoformat(date).timestamp()
    except ValueError:
        return float("inf")
    return (time.time() - moment) / 3600
