"""Picks records out of the log."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

from ..managers.names import name_and_version, plain_version
from ..policy import locks

Record = Mapping[str, Any]

# What the report calls these verdicts.
REPORTED_AS = {"deny": "denied", "refused": "denied", "interrupted": "killed"}
_NAME = re.compile(r"@?[\w*?[][\w.~*?[\]!-]*(?:/[\w.~*?[\]!-]+)?")
_VERSION = re.compile(r"(?!.*\.[xX]$)[\d*?[][\w.+!*?[\]-]*")


class Pattern(NamedTuple):
    """A package that someone asks about. Each part may be a glob."""

    name: str
    version: str = ""  # `1.2` stands for 1.2.3 too

    @classmethod
    def all_in(cls, text: str) -> list[Pattern]:
        """Those in a list such as `a,b@1.0`. Raises ValueError for what would match nothing."""
        patterns = []
        for word in re.findall(r"(?:\[[\w,-]*\]|[^,\s])+", text) or [""]:
            typed, version = name_and_version(word)
            name = re.sub(r"(?<=\w)\[[\w,-]*\]$", "", typed)  # brackets are extras, or a glob's
            has_version = word.find("@", 1) > 0 or "==" in word
            if re.fullmatch(r"v?\d+\.[\d*]\S*", word):
                raise ValueError(f"{word!r:.80} is a version. Write NAME@VERSION for each one")
            if not _NAME.fullmatch(name) or (has_version and not _VERSION.fullmatch(version)):
                raise ValueError(
                    f"{word!r:.80} is not NAME or NAME@VERSION. Ranges and tags are not understood:"
                    " leave the version out, or write a glob such as 'left-pad@1.*'"
                )
            is_scope = name.startswith("@") and "/" not in name and "*" not in name
            patterns.append(cls(f"{name}/*" if is_scope else name, version))
            if typed != name:
                patterns.append(cls(typed, version))
        return patterns

    def matches(self, name: object, version: object) -> bool:
        """Case, `-`, `_` and `.` make no difference in the name."""
        if not fnmatchcase(locks.key(str(name)), self.name):
            return False
        globs = (self.version or "*", f"{self.version}.*")
        is_same = plain_version(str(version)) == plain_version(self.version)
        return is_same or any(fnmatchcase(str(version), glob) for glob in globs)


def any_matches(patterns: Sequence[Pattern], name: object, version: object) -> bool:
    """Whether this package is among those that are asked about."""
    return any(each.matches(name, version) for each in patterns)


class Query(NamedTuple):
    """What a record must match. Times are in the log's own form, which sorts as text."""

    since: str | None = None
    until: str | None = None
    verdicts: Sequence[str] | None = None
    sessions: Sequence[str] | None = None
    patterns: Sequence[Pattern] | None = None

    def matches(self, record: Record) -> bool:
        """Whether the record passes every filter that is set."""
        when = str(record.get("time"))
        if not (self.since or when) <= when <= (self.until or when):
            return False
        if self.verdicts and _words_for(record).isdisjoint(self.verdicts):
            return False
        if self.sessions and record.get("session") not in self.sessions:
            return False
        return not self.patterns or bool(self.packages(record))

    def packages(self, record: Record) -> list[Record]:
        """The record's packages that the query asks about."""
        packages = listed(record, "packages")
        if not self.patterns:
            return packages
        return [p for p in packages if any_matches(self.patterns, p.get("name"), p.get("version"))]


def _words_for(record: Record) -> set[str]:
    """Its verdict, the report's word for it, and the kinds of its findings."""
    verdict = str(record.get("verdict"))
    kinds = (str(each.get("kind")) for each in listed(record, "findings"))
    return {verdict, REPORTED_AS.get(verdict, verdict), *kinds}


def listed(record: Record, key: str) -> list[Record]:
    """The objects in one of a record's lists. An edited record may hold anything there."""
    items = record.get(key)
    return [item for item in items if isinstance(item, dict)] if isinstance(items, list) else []


def texts(record: Record, key: str) -> list[str]:
    """The same for a list of strings."""
    items = record.get(key)
    return [item for item in items if isinstance(item, str)] if isinstance(items, list) else []


def label(package: Record) -> str:
    """A listed package as `name@version`, or its name alone."""
    return "@".join(str(part) for part in (package.get("name"), package.get("version")) if part)
