"""Sums up a span of the log: what needs attention, and what each project installed."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterator
from typing import Any

from .attention import NEXT_STEPS, Concern, concerns
from .log import AuditLog, has_gap, records_in
from .query import Record, listed, texts

_MAX_PROJECTS = 1000  # that are told apart
_OTHERS = "(other projects)"
_PAST_THE_START = 1000  # older records in a row, which shows that no clock was merely set back
# The start of a verdict, a package's status or a finding's kind.
_ALARMS = (b'":"block', b'":"flagg')


class Summary:
    """Reads the log from its end back to `since`, in memory that does not grow with it.

    Past `limit` records it only looks for blocks and flags, which is many times quicker.
    """

    def __init__(self, log: AuditLog, since: str, limit: int | None = None) -> None:
        self._since, self._last_hash, self._count = since, "", 0
        self._counted_since = ""  # set if the limit was reached
        self._attention: dict[tuple[str, ...], dict[str, Any]] = {}
        self._projects: dict[str, dict[str, Any]] = {}
        self._by_hour = Counter[str]()

        blocks, older = log.blocks_from_the_end(), 0
        later: Record = {}
        for block in blocks:
            for record in records_in(block):
                if not older and (not record or has_gap(record, later)):
                    self._note(Concern("damaged", "unreadable or missing lines in the log"), "", {})
                later = record
                if not record:
                    continue
                self._last_hash = self._last_hash or str(record.get("hash", ""))
                when = str(record.get("time"))
                older = 0 if when >= since else older + 1
                if not older:
                    self.add(record)
            if older >= _PAST_THE_START:
                break
            if limit and self._count >= limit:
                self._look_for_alarms(blocks, when)
                break

    def _look_for_alarms(self, blocks: Iterator[bytes], reached: str) -> None:
        for block in blocks:
            newest = next(records_in(block[block.rfind(b"\n", 0, -1) + 1 :]), {})
            if str(newest.get("time", reached)) < self._since:
                return
            self._counted_since = reached
            for record in _records_with_alarms(block):
                if str(record.get("time", "")) >= self._since:
                    self.add(record)

    def add(self, record: Record) -> None:
        """Count one record."""
        when = str(record.get("time"))
        self._count += 1
        if record.get("verdict") in ("route", "redirect", "unlocked", "allowed", "disallowed"):
            return
        directory = str(record.get("directory") or "")
        if directory not in self._projects and len(self._projects) >= _MAX_PROJECTS:
            directory = _OTHERS
        installed = sum(each.get("status") == "installed" for each in listed(record, "packages"))
        if directory not in self._projects:
            self._projects[directory] = {"directory": directory, "last": when}
            self._projects[directory] |= {"runs": 0, "failed": 0, "packages": 0}
        if record.get("event") == "run" and record.get("verdict") != "refused":
            project = self._projects[directory]
            project["runs"] += 1
            project["failed"] += record.get("exit_code", 0) != 0
            project["packages"] += installed
            self._by_hour[when[:13]] += installed
        for concern in concerns(record, installed > 0):
            self._note(concern, directory, record)

    def _note(self, concern: Concern, directory: str, record: Record) -> None:
        """Concerns of one kind, project and trail share an entry, which shows the latest."""
        is_alarm = concern.kind in ("blocked", "flagged")
        steps = texts(record, "steps") if is_alarm and len(self._attention) < _MAX_PROJECTS else []
        key = concern.kind, directory, *steps
        if key not in self._attention:
            self._attention[key] = {"kind": concern.kind, "directory": directory, "count": 0}
            self._attention[key] |= {"time": record.get("time"), "command": record.get("command")}
            self._attention[key] |= {"subjects": [], "steps": steps}
        entry = self._attention[key]
        entry["count"] += 1
        if len(entry["subjects"]) < 5 and concern.subject not in entry["subjects"]:
            entry["subjects"].append(concern.subject)

    def to_dict(self, program: str) -> dict[str, Any]:
        """The report's JSON. `program` is how the user calls us, for the next steps."""
        order = list(NEXT_STEPS)
        attention = sorted(self._attention.values(), key=lambda each: order.index(each["kind"]))
        for entry in attention:
            subjects = ", ".join(entry["subjects"]).split(", ")
            packages = [each for each in dict.fromkeys(subjects) if each and " " not in each]
            words = shlex.join(packages[:3]) or "PACKAGE"
            entry["next_step"] = NEXT_STEPS[entry["kind"]].format(program, words)
        hours = sorted((hour, count) for hour, count in self._by_hour.items() if count)
        return {
            "since": self._since,
            "counted_since": self._counted_since or self._since,
            "all_well": not (attention or self._counted_since),
            "attention": attention,
            "projects": [each for each in self._projects.values() if each["runs"]],
            "installs": [{"hour": hour, "packages": count} for hour, count in hours],
            "last_hash": self._last_hash,
        }


def _records_with_alarms(block: bytes) -> Iterator[Record]:
    lines = set()
    for alarm in _ALARMS:
        start = len(block)
        while (at := block.rfind(alarm, 0, start)) >= 0:
            start = block.rfind(b"\n", 0, at) + 1
            lines.add((start, block.find(b"\n", at) + 1 or len(block)))
    for start, end in sorted(lines, reverse=True):
        yield from records_in(block[start:end])
