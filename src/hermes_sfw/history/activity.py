"""Counts what happened in a span of the log. None of it needs action."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from typing import Any

from .query import REPORTED_AS, Record, label, listed, texts

_MAX_PROJECTS = 1000  # that are told apart
_OTHERS = "(other projects)"
_PAST_THE_START = 1000  # older records in a row, which shows that no clock was merely set back
_COUNTED = ("denied", "killed", "unchecked", "uncontained")


class Activity:
    """Reads the log from its end back to `since`, or until it has counted `limit` records."""

    def __init__(
        self, newest_first: Iterable[Record], since: str, limit: int | None = None
    ) -> None:
        self._since = self._counted_since = since
        self._projects: dict[str, dict[str, Any]] = {}
        self._packages: dict[str, set[str]] = {}
        self._by_hour, self._counts = Counter[str](), Counter[str]()
        older = counted = 0
        for record in newest_first:
            when = str(record.get("time"))
            older = 0 if when >= since else older + 1
            if older >= _PAST_THE_START:
                break
            if not older and counted == limit:
                self._counted_since = when
                break
            if not older:
                self._add(record, when)
                counted += 1

    def _add(self, record: Record, when: str) -> None:
        verdict = str(record.get("verdict"))
        self._counts[REPORTED_AS.get(verdict, verdict)] += 1
        if record.get("event") != "run" or verdict == "refused":
            return
        directory = str(record.get("directory") or "")
        if directory not in self._projects and len(self._projects) >= _MAX_PROJECTS:
            directory = _OTHERS
        installed = [
            each for each in listed(record, "packages") if each.get("status") == "installed"
        ]
        start = {"directory": directory, "last": when, "runs": 0, "failed": 0}
        project = self._projects.setdefault(directory, start)
        project["runs"] += 1
        project["failed"] += record.get("exit_code", 0) != 0
        self._packages.setdefault(directory, set()).update(map(label, installed))
        self._by_hour[when[:13]] += len(installed)
        self._counts["uncontained"] += bool(installed) and "files" not in texts(record, "sandbox")

    def to_dict(self) -> dict[str, Any]:
        """Its part of the report's JSON. A project's package counts once, however often it came."""
        hours = sorted((hour, count) for hour, count in self._by_hour.items() if count)
        projects = self._projects.items()
        return {
            "since": self._since,
            "counted_since": self._counted_since,
            "counts": {kind: self._counts[kind] for kind in _COUNTED},
            "projects": [{**each, "packages": len(self._packages[d])} for d, each in projects],
            "installs": [{"hour": hour, "packages": count} for hour, count in hours],
        }
