"""Reads the values of options. What cannot be understood is refused, never taken for no match."""

from __future__ import annotations

import argparse
import re
import shlex
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from ..history.log import timestamp
from ..history.query import Pattern
from ..text.durations import parse_duration

WHEN = "12h, 7d, or a date or time (UTC)"


class Once(argparse.Action):
    """For an option of which a second value could only contradict the first."""

    def __call__(
        self,
        parser: argparse.ArgumentParser,
        namespace: argparse.Namespace,
        values: str | Sequence[Any] | None,
        option_string: str | None = None,
    ) -> None:
        if getattr(namespace, self.dest) not in (None, values):
            parser.error(f"{option_string} is given twice, with different values")
        setattr(namespace, self.dest, values)


def words(text: str) -> list[str]:
    """The items of a list with commas or blanks."""
    if found := re.findall(r"[^,\s]+", text):
        return found
    raise argparse.ArgumentTypeError("the value is empty")


def patterns(text: str) -> list[Pattern]:
    """The packages in such a list."""
    try:
        return Pattern.all_in(text)
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def count(text: str) -> int:
    """A number above 0."""
    if not re.fullmatch(r"[1-9][0-9]{0,8}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")
    return int(text)


def start(text: str) -> str:
    """A moment that is not in the future."""
    if (given := moment(text)) > moment("0s"):
        raise argparse.ArgumentTypeError(f"{text!r} is in the future; times are in UTC")
    return given


def moment(text: str, time_of_day: str = "T00:00") -> str:
    """A moment in the log's own form. `time_of_day` completes a bare date."""
    if re.fullmatch(r"\d{1,6}(?:\.\d+)? ?(?:[smhdw]|min(?:ute)?s?|hours?|days?|weeks?)", text):
        seconds = parse_duration(text, "s")  # None for one that reaches back before any log
        moment = time.time() - (time.time() if seconds is None else seconds)
    else:
        is_date = len(text) <= len("2026-01-31")
        try:
            given = datetime.fromisoformat(text + time_of_day if is_date else text)
        except ValueError:
            hint = f"{text!r} is not a time; write 12h, 7d or 2026-01-31"
            raise argparse.ArgumentTypeError(hint) from None
        moment = given.replace(tzinfo=given.tzinfo or UTC).timestamp()
    return timestamp(max(moment, 0))


def one_text(words: Sequence[str]) -> str:
    """A command that was given either as one quoted argument or as several."""
    return words[0] if len(words) == 1 else shlex.join(words)
