"""What the tab shows, as JSON values. Nothing here writes."""

from __future__ import annotations

import time
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from ..hermes import compat, protection, settings
from ..history import exposure
from ..history.log import timestamp
from ..history.problems import Problems
from ..history.query import Pattern
from ..history.record import log_of
from ..history.report import report as report_of

_MAX_DAYS = 366
_MAX_RECORDS = 100_000  # that are counted


def _selected(name: str) -> AbstractContextManager[None]:
    return compat.in_profile(name) if name else nullcontext()


def report(days: int, profile_name: str = "") -> dict[str, Any]:
    """The report, with counts for the last `days`. Raises OSError or ValueError."""
    if not 1 <= days <= _MAX_DAYS:
        raise ValueError(f"`days` must be between 1 and {_MAX_DAYS}")
    since = timestamp(time.time() - days * 86_400)
    with _selected(profile_name):
        profile = settings.profile()
        config = settings.Settings().load(profile)
    program = f"hermes -p {profile_name} sfw" if profile_name else "hermes sfw"
    problems = Problems(config, profile, program, keep=False)
    faults = protection.faults(config, profile)
    return report_of(problems, faults, log_of(profile), since, _MAX_RECORDS) | {"program": program}


def search(text: str, profile_name: str = "") -> dict[str, Any]:
    """Where a package is now, where it was, and where it was stopped. Raises as `report` does."""
    patterns = Pattern.all_in(text)
    with _selected(profile_name):
        profile = settings.profile()
    found = exposure.search(profile, patterns, keep=False)
    doubts = ["Lines of the log cannot be read, so a project may be missing."] * bool(
        found.unreadable
    )
    doubts += (f"{path} could not be read whole." for path in (*found.too_large, *found.unread))
    rows = [each._asdict() for each in (*found.present, *found.past, *found.stopped)]
    return {"found": rows, "projects": found.projects, "doubts": doubts}
