"""Sums up a span of the log: what needs attention, and what each project installed."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Iterator
from typing import Any

from .attention import NEXT_STEPS, Concern, concerns
from .log import AuditLog, records_in
from .query import Record, listed, texts

_MAX_PROJECTS = 1000  # that are told apart
_OTHERS = "(other projects)"
_PAST_THE_START = 1000  # older records in a row, which shows that no clock was merely set back
_ALARMS = (b'"verdict":"blocked"', b'"verdict":"flagged"')


class Summary:
    """Reads the log from its end back to `since`, in memory that does not grow with it.

    Past `limit` records it only looks for blocks and flags, which is many times quicker.
    """

    def __init__(self, log: AuditLog, since: str, limit: int | None = None) -> None:
        self._since, self._last_hash, self._count = since, "", 0
        self._counted_since = ""  # set if the limit was reached
        self._attention: dict[tuple[str, str], dict[str, Any]] = {}
        self._projects: dict[str, dict[str, Any]] = {}
        self._by_hour = Counter[str]()

        blocks, older = log.blocks_from_the_end(), 0
        for block in blocks:
            for record in records_in(block):
                self._last_hash = self._last_hash or str(record.get("hash", ""))
                when = str(record.get("time"))
                older = 0 if when >= since else older + 1
                if not older:
                    self._add(record, when)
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
            for alarm in _ALARMS:
                for record in _records_with(alarm, block):
                    if (when := str(record.get("time"))) >= self._since:
                        self._add(record, when)

    def _add(self, record: Record, when: str) -> None:
        self._count += 1
        if record.get("verdict") in ("route", "redirect", "unlocked"):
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
        """Each kind has one entry for each project, which shows the latest and counts the rest."""
        key = concern.kind, directory
        if key not in self._attention:
            self._attention[key] = {"kind": concern.kind, "directory": directory, "count": 0}
            self._attention[key] |= {"time": record.get("time"), "command": record.get("command")}
            self._attention[key] |= {"subjects": [], "steps": texts(record, "steps")}
        entry = self._attention[key]
        entry["count"] += 1
        if len(entry["subjects"]) < 5 and concern.subject not in entry["subjects"]:
            entry["subjects"].append(concern.subject)

    def to_dict(self, program: str) -> dict[str, Any]:
        """The report's JSON. `program` is how the user calls us, for the next steps."""
        order = list(NEXT_STEPS)
        attention = sorted(self._attention.values(), key=lambda each: order.index(each["kind"]))
        for entry in attention:
            first = entry["subjects"][0].partition(", ")[0]
            package = "PACKAGE" if " " in first or not first else shlex.quote(first)
            entry["next_step"] = NEXT_STEPS[entry["kind"]].format(program, package)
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


def _records_with(mark: bytes, block: bytes) -> Iterator[Record]:
    end = len(block)
    while (at := block.rfind(mark, 0, end)) >= 0:
        end = block.rfind(b"\n", 0, at) + 1
        yield from records_in(block[end:].partition(b"\n")[0])
