"""Picks records out of the log."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from ..ecosystems.names import name_and_version
from ..policy import locks

Record = Mapping[str, Any]


class Query(NamedTuple):
    """What a record must match. Times are in the log's own form, which sorts as text."""

    since: str | None = None
    until: str | None = None
    verdicts: Sequence[str] | None = None
    session: str | None = None
    package: str | None = None  # NAME[@VERSION], where each part may be a glob

    def matches(self, record: Record) -> bool:
        """Whether the record passes every filter that is set."""
        when = str(record.get("time"))
        if not (self.since or when) <= when <= (self.until or when):
            return False
        if self.verdicts and record.get("verdict") not in self.verdicts:
            return False
        if self.session and record.get("session") != self.session:
            return False
        return not self.package or bool(self.packages(record))

    def packages(self, record: Record) -> list[Record]:
        """The record's packages that the query asks about."""
        name, version = name_and_version(self.package or "*")
        return [
            package
            for package in listed(record, "packages")
            if fnmatchcase(locks.key(str(package.get("name"))), name)
            and fnmatchcase(str(package.get("version")), version or "*")
        ]


def listed(record: Record, key: str) -> list[Record]:
    """The objects in one of a record's lists. An edited record may hold anything there."""
    items = record.get(key)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []
