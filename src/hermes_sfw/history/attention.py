"""Says what in one record needs the user's attention, and what they should do about it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from ..result import TRUSTED
from .query import REPORTED_AS, Record, label, listed, texts

# From the most urgent to the least. `{0}` is how the user calls us, and `{1}` the packages.
NEXT_STEPS = {
    "blocked": "Run `{0} exposed {1}`, and find out what suggested it.",
    "flagged": "Do not run it. `{0} exposed {1}` says where it is.",
    "denied": "`{0} log --verdict denied` names the rule. Remove a denied package that arrived.",
    "removed": "The registry has removed it, as it does with malware. Run `{0} exposed {1}`.",
    "firewall_error": "Run `{0} doctor --live`, and then `{0} recheck`.",
    "damaged": "What they recorded is missing here. `{0} log --verify` names the first.",
    "killed": "Run the install again, so that what it left is checked.",
    "unchecked": "Decide whether you trust it. `trusted_sources` accepts a host.",
    "uncontained": "Its scripts could read your keys. `{0} recheck` asks about it again.",
}


class Concern(NamedTuple):
    """One thing that needs attention."""

    kind: str  # a key of NEXT_STEPS
    subject: str  # the packages, or else the cause


def concerns(record: Record, has_installed: bool) -> Iterator[Concern]:
    """All that is wrong in a record."""
    verdict = str(record.get("verdict"))
    kind = REPORTED_AS.get(verdict, verdict)
    if has_installed and not was_contained(record):
        yield Concern("uncontained", str(record.get("command")))
    if kind not in NEXT_STEPS and not record.get("findings"):
        return
    findings = listed(record, "findings")
    for status in ("blocked", "flagged"):
        names = [label(each) for each in listed(record, "packages") if each.get("status") == status]
        if names or kind == status:
            yield Concern(status, ", ".join(names) or _cause(record, findings))
    if verdict != "refused" and (denied := _named_in(findings, "denied")):
        yield Concern("denied", f"{denied} arrived although it is denied")
    if removed := _named_in(findings, "removed"):
        yield Concern("removed", removed)
    if kind in NEXT_STEPS and kind not in ("blocked", "flagged"):
        yield from _unless_trusted(record, kind)


def _unless_trusted(record: Record, kind: str) -> Iterator[Concern]:
    """The record's own verdict, unless its only causes are sources that the user trusts."""
    causes = [each for each in listed(record, "findings") if each.get("kind") == record["verdict"]]
    untrusted = [each for each in causes if not str(each.get("reason")).startswith(TRUSTED)]
    if untrusted or not causes:
        yield Concern(kind, _cause(record, untrusted))


def was_contained(record: Record) -> bool:
    """Whether the install scripts of this run were kept from the user's keys."""
    return "files" in texts(record, "sandbox")


def _named_in(findings: list[Record], kind: str) -> str:
    named = ({**each, "name": each.get("package")} for each in findings if each.get("kind") == kind)
    return ", ".join(map(label, named))


def _cause(record: Record, findings: list[Record]) -> str:
    reasons = [each.get("reason") for each in findings] + [
        record.get("reason"),
        record.get("command"),
    ]
    return str(next(filter(None, reasons), "")).partition(". ")[0]
