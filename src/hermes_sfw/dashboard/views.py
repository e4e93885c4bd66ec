"""What the tab shows, as JSON values."""

from __future__ import annotations

import time
from itertools import islice
from typing import Any

from ..hermes import settings
from ..history import running
from ..history.log import TIME_FORMAT
from ..history.query import Pattern, Query
from ..history.record import KILLED, log_of
from ..history.summary import Summary

_MAX_DAYS = 366
_MAX_FOUND = 100


def report(days: int) -> dict[str, Any]:
    """The report for the last `days`. Raises OSError or ValueError."""
    if not 1 <= days <= _MAX_DAYS:
        raise ValueError(f"`days` must be between 1 and {_MAX_DAYS}")
    since = time.strftime(TIME_FORMAT, time.gmtime(time.time() - days * 86_400))
    profile = settings.profile()
    summary = Summary(log_of(profile), since)
    for facts in running.killed(profile, forget=False):  # the next command will log them
        now = time.strftime(TIME_FORMAT, time.gmtime())
        summary.add(
            {**facts, "time": now, "event": "run", "verdict": "interrupted", "reason": KILLED}
        )
    return summary.to_dict("hermes sfw")


def search(text: str) -> dict[str, Any]:
    """Each time that a package is in the log, the latest first. Raises OSError or ValueError."""
    query = Query(patterns=Pattern.all_in(text))
    rows = (
        {key: str(record.get(key) or "") for key in ("time", "verdict", "directory")}
        | {key: str(package.get(key) or "") for key in ("name", "version", "status")}
        for record in log_of(settings.profile()).newest_first()
        for package in query.packages(record)
    )
    found = list(islice(rows, _MAX_FOUND + 1))
    return {"found": found[:_MAX_FOUND], "has_more": len(found) > _MAX_FOUND}
