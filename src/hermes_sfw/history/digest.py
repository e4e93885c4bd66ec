"""Sums up the whole log, so that a question costs no more than the records since the last one.

The file that keeps it is only a cache. It is made anew if the log has changed before its end.
"""

from __future__ import annotations

import json
import re
import shlex
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from ..managers import files, recognise
from ..policy.locks import key
from ..profile import Profile
from .log import AuditLog, content_of, follows, has_gap, is_edited, parse
from .query import Record, listed, texts

_FORMAT = 1
_NOT_YET = "9999"  # later than any record
_SOURCE = re.compile(r"sfw does not check (\S+) \(")
_WORKED = ("clean", "unchecked", "flagged", "blocked")
_ALARMING = re.compile(rb'"(?:blocked|flagged|removed)"')
_BATCH = 10_000_000  # bytes of different lines that are held at a time
_unsaved: dict[str, str] = {}  # by path, each digest that this process has not written


class LoggedInstall(NamedTuple):
    """All the times that one release has come into one directory."""

    directory: str
    registry: str  # empty if the records do not tell
    name: str
    version: str
    first: str
    last: str
    was_contained: bool  # each time
    is_remote: bool  # once on a backend whose disk cannot be seen
    was_public: bool  # once from the public registry, or from a mirror of it
    source: str  # the last time: `public`, `local`, `unknown` or a host


class Alarm(NamedTuple):
    """The latest time that a release was blocked, flagged or found removed in one directory."""

    directory: str
    registry: str
    name: str
    version: str
    kind: str
    time: str
    times: int
    command: str
    steps: list[str]
    was_held: bool  # by the project; else a download of it was stopped, or it was there once
    is_of_a_run: bool


@dataclass
class Digest:
    """Its fields are JSON values."""

    size: int = 0  # of the part of the log that it covers
    checksum: int = 0
    last: dict[str, str] = field(default_factory=dict)  # the hash of the last record
    unreadable: int = 0  # lines that cannot be read, or are gone
    edited: int = 0
    damaged_before: str = ""  # the time of the record after the last unreadable line
    folders: dict[str, dict[str, None]] = field(default_factory=dict)  # that runs there filled
    last_install: dict[str, str] = field(default_factory=dict)  # by directory
    last_recheck: str = ""
    fault: list[str] = field(default_factory=list)  # time, directory and cause, until sfw works
    _installs: dict[str, list[Any]] = field(default_factory=dict)
    _alarms: dict[str, list[Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, profile: Profile, keep: bool = True) -> Digest:
        """Up to the log's end. Without `keep`, nothing is written. Raises OSError."""
        log, path = AuditLog(profile.state("audit.jsonl")), profile.state("digest.json")
        digest, kept = cls(), files.json_table(_unsaved.get(path) or files.text(path))
        if kept.pop("format", 0) == _FORMAT and kept.keys() == vars(digest).keys():
            digest = cls(**kept) if log.checksum(kept["size"]) == kept["checksum"] else digest
        size = digest.size
        for line in _without_repeats(filter(digest._take, log.lines(size))):
            digest._add(parse(line))
        if digest.size != size:
            _unsaved[path] = json.dumps({"format": _FORMAT, **vars(digest)})
        if keep and path in _unsaved:
            with suppress(OSError):
                files.replace(path, _unsaved[path])
                _unsaved.pop(path, None)
        return digest

    def installs(self) -> Iterator[LoggedInstall]:
        """What runs have installed or downloaded."""
        return map(LoggedInstall._make, self._installs.values())

    def alarms(self) -> Iterator[Alarm]:
        """The oldest first. Those that the user has unlocked are gone."""
        return map(Alarm._make, self._alarms.values())

    def _take(self, line: bytes) -> bool:
        """Follow the chain over one more line. True if the line has a record."""
        own = follows(line, self.last.get("hash", ""))
        record = {} if own and self.damaged_before != _NOT_YET else parse(line)
        if not (line.endswith(b"\n") or record):  # the last line may be half written
            return False
        self.size, self.checksum = self.size + len(line), zlib.crc32(line, self.checksum)
        if own:
            self.last["hash"] = own
        elif not line.isspace():
            if not record or has_gap(self.last, record):
                self.unreadable, self.damaged_before = self.unreadable + 1, _NOT_YET
            self.last = {"hash": str(record["hash"])} if "hash" in record else {}
            self.edited += bool(record) and is_edited(line)
        if record and self.damaged_before == _NOT_YET:
            self.damaged_before = str(record.get("time"))
        return bool(own or record)

    def _add(self, record: Record) -> None:
        event, verdict = record.get("event"), record.get("verdict")
        directory, when = str(record.get("directory") or ""), str(record.get("time"))
        if directory:
            self.folders.setdefault(directory, {}).update(dict.fromkeys(texts(record, "folders")))
        if event == "guard":
            return
        packages, findings = listed(record, "packages"), listed(record, "findings")
        if event == "unlock":
            names = {key(str(each.get("name"))) for each in packages}
            self._alarms = {k: v for k, v in self._alarms.items() if key(v[2]) not in names}
        if verdict == "firewall_error":
            causes = (each.get("reason") for each in findings if each.get("kind") != "contacted")
            self.fault = [when, directory, str(next(causes, "sfw failed"))]
        elif verdict in _WORKED and (event == "run" or verdict != "unchecked"):
            self.fault = []
            self.last_recheck = when if event == "recheck" else self.last_recheck
        for package in packages:
            if package.get("status") in ("installed", "downloaded"):
                self._add_install(record, package, findings)
                self.last_install[directory] = when
        if findings or verdict != "clean":
            self._add_alarms(record, packages, findings)

    def _add_install(self, record: Record, package: Record, findings: list[Record]) -> None:
        """An older record names no source, so its verdict has to tell."""
        assumed = "public" if record.get("verdict") in ("clean", "flagged") else "unknown"
        source, when = str(package.get("source") or assumed), str(record.get("time"))
        is_public = source == "public" or package.get("mirror") is True
        if source == "unknown":
            hosts = (_SOURCE.search(str(each.get("reason"))) for each in findings)
            source = next((found[1] for found in hosts if found), source)
        identity = _identity(record, package)
        earlier = self._installs.get(name := "\0".join(identity))
        first, _, was_contained, is_remote, was_public, _ = (
            earlier[4:] if earlier else (when, "", True, False, False, "")
        )
        was_contained = was_contained and "files" in texts(record, "sandbox")
        is_remote = is_remote or any(each.get("kind") == "remote" for each in findings)
        source = "public" if is_public else source
        facts = first, when, was_contained, is_remote, was_public or is_public, source
        self._installs[name] = [*identity, *facts]

    def _add_alarms(self, record: Record, packages: list[Record], findings: list[Record]) -> None:
        removed = (each for each in findings if each.get("kind") == "removed")
        gone: list[Record] = [{**f, "name": f.get("package"), "status": "removed"} for f in removed]
        bad = [each for each in packages if each.get("status") in ("blocked", "flagged")]
        if not bad and record.get("verdict") in ("blocked", "flagged"):
            bad = [{"name": "", "status": record["verdict"]}]
        for package in (*bad, *gone):
            identity, kind = _identity(record, package), str(package["status"])
            name = "\0".join(identity)
            is_held = "@".join(identity[2:]) in texts(record, "held")
            earlier = self._alarms.pop(f"{name}\0{kind}", None)
            self._alarms[f"{name}\0{kind}"] = [
                *identity,
                kind,
                str(record.get("time")),
                earlier[6] + 1 if earlier else 1,
                str(record.get("command") or ""),
                texts(record, "steps"),
                is_held if "held" in record else name in self._installs,
                record.get("event") == "run",
            ]


def _without_repeats(lines: Iterable[bytes]) -> Iterator[bytes]:
    """A long log mostly repeats itself. Only the first and the last time count, but for alarms."""
    batch: dict[int | bytes, bytes] = {}
    seen: set[bytes] = set()
    size = 0
    for number, line in enumerate(lines):
        if (content := content_of(line)) in seen:
            batch.pop(content, None)
            batch[content] = line
            continue
        batch[number], size = line, size + len(line)
        if content and not _ALARMING.search(content):
            seen.add(content)
        if size > _BATCH:
            yield from batch.values()
            batch, seen, size = {}, set(), 0
    yield from batch.values()


def _identity(record: Record, package: Record) -> tuple[str, str, str, str]:
    """An older record names no registry, so its command has to tell."""
    registry = package.get("ecosystem") or _registry_of(str(record.get("command")))
    name, version = package.get("name") or "", package.get("version") or ""
    return str(record.get("directory") or ""), str(registry), str(name), str(version)


@lru_cache(maxsize=64)
def _registry_of(command: str) -> str:
    try:
        op = recognise(shlex.split(command) or [""])
    except ValueError:
        return ""
    return op.grammar.registry.name if op else ""
