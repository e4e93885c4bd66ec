"""Reads sfw's verdicts. Text only ever adds to a report, so a package cannot talk one away."""

from __future__ import annotations

import json
import re

from ..result import Finding
from ..text.untrusted import ESCAPES, one_line
from . import symptoms

_LIMIT = 1000
_FLOOD = 200_000
_NAME = r"@?[A-Za-z0-9][\w./-]*"
_BLOCKED = re.compile(r"(?i)- blocked [\w-]{1,20} package:([^\n]{0,1000})")
_BLOCKED_LINE = re.compile(
    rf"(?im)^[ \t]*(?:🔴 blocked|blocked:) +(?!\d+ *$)({_NAME})(?:@(\S+))?[ \t]*$"
)
_INSTALLED = re.compile(rf"(?m)^[ \t]*🟢 installed +({_NAME})(?:@(\S+))?[ \t]*$")
_SUSPECTED = "Potential malware detected"
_SUSPECT = re.compile(rf"(?m)^[ \t]*- ({_NAME})@(\S+)(?: - (https://\S+))?[ \t]*$")
_FETCHED = re.compile(
    r"- (\d{1,9}) packages? fetched successfully|did not detect any package fetch"
)
_FAULTS = (
    (
        "error while fetching package alerts",
        "sfw could not read its API's answer, so packages went unchecked",
    ),
    ("Socket Firewall encountered an unexpected error", "sfw crashed or could not reach its API"),
    (symptoms.NO_BINARY, "sfw's launcher has no binary, so the command never ran"),
)
SIGNS = (*(sign for sign, _ in _FAULTS), _SUSPECTED)  # each spoils a run wherever it stands
_COLOUR = r"(?:\x1b\[[\d;]{0,20}m){0,8}"
_ROUTINE = re.compile(
    rf"(?m)(?:^\r?\n)?^{_COLOUR}(?:=== Socket Firewall ==={_COLOUR}\r?\n{_COLOUR}(?:\r?\n)?"
    rf"|(?:Protected by Socket Firewall| ?{_COLOUR}- \d+ packages? fetched successfully"
    rf"|Warning: Socket Firewall did not detect any package fetch attempts){_COLOUR}\r?\n)"
    rf"|{_COLOUR}sfw report written to: [^\n]{{1,1000}}\n"
)


def without_routine_lines(text: str) -> str:
    """Output without the lines that sfw prints when all is well."""
    hints = ("Socket Firewall", "sfw report", "fetched successfully")
    return _ROUTINE.sub("", text) if any(hint in text for hint in hints) else text


class Report:
    def __init__(self) -> None:
        self.blocked: dict[tuple[str | None, str | None], Finding] = {}
        self.flagged: dict[tuple[str | None, str | None], Finding] = {}
        self.faults: set[str] = set()
        self.installed: set[tuple[str, str]] = set()
        self._symptoms: set[str] = set()
        self._size, self._latest = 0, ""
        self._counts: set[int] = set()
        self._confirmed: set[str] = set()
        self.spoke = False  # sfw's own lines were seen

    @property
    def fetched(self) -> int:
        """The lowest count, since a package can print a higher one."""
        return min(self._counts, default=0)

    @property
    def symptoms(self) -> set[str]:
        """They only shape the advice, so in a flood of output its start and end are enough."""
        seen = self._symptoms | symptoms.seen(self._latest)
        return seen - ({symptoms.NO_START} if self.spoke else set())

    def read(self, raw: str) -> str:
        """Take in whole lines from either stream. Returns them without colours."""
        text = ESCAPES.sub("", raw) if "\x1b" in raw else raw
        text = text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
        # An escape sequence that a package left open must not swallow the start of sfw's line.
        both = text if text is raw else f"{text}\n{raw}"
        self.faults.update(reason for sign, reason in _FAULTS if sign in both)
        self._size += len(text)
        if self._size < _FLOOD:
            self._symptoms |= symptoms.seen(text)
        else:
            self._latest = (self._latest + text)[-_FLOOD:]
        self.spoke = self.spoke or "Socket Firewall" in text
        if "locked" in both or "LOCKED" in both:
            for tail in _BLOCKED.findall(text) or _BLOCKED.findall(raw):
                _add(self.blocked, _from_pairs(tail))
            for name, version in _BLOCKED_LINE.findall(text):
                _add(self.blocked, Finding("blocked", name, version))
        if _SUSPECTED in both:
            self.flagged.setdefault((None, None), Finding("flagged", reason="potential malware"))
        for name, version, url in _SUSPECT.findall(text) if self.flagged else ():
            _add(
                self.flagged, Finding("flagged", name, version, "potential malware (AI scan)", url)
            )
        if "🟢" in text and len(self.installed) < _LIMIT:
            self.installed.update(_INSTALLED.findall(text))
        if "fetched successfully" in text or "did not detect" in text:
            counts = self._counts | {int(count or 0) for count in _FETCHED.findall(text)}
            self._counts = set(sorted(counts)[:1])
        return text

    def read_json(self, document: str) -> None:
        """The file may be missing or empty, which proves nothing."""
        from urllib.parse import unquote

        try:
            entries = json.loads(document)["blocked"]
        except (ValueError, LookupError, TypeError, RecursionError):
            entries = [
                {"purlString": p} for p in re.findall(r'"purlString" *: *"([^"]+)', document)
            ]
            entries = entries if '"blocked"' in document else []
        known = {name for name, _ in self.blocked}
        for entry in entries if isinstance(entries, list) else ():
            purl = str(entry.get("purlString") if isinstance(entry, dict) else entry)
            parts = re.match(r"pkg:[^/]+/(@?[^@?#]+)(?:@([^?#]+))?", purl)
            name, version = (unquote(part or "") for part in parts.groups()) if parts else ("", "")
            self._confirmed.add(name)
            if name not in known:
                _add(self.blocked, Finding("blocked", name, version), limit=2 * _LIMIT)

    def findings(self) -> list[Finding]:
        flagged = [f for f in self.flagged.values() if f.package] or list(self.flagged.values())
        reasons = sorted(self.faults)
        if symptoms.NO_START in self.symptoms:
            reasons.append("sfw could not start, so the command never ran")
        # Names from the JSON report come first, so that printed ones cannot crowd them out.
        blocked = sorted(self.blocked.values(), key=lambda f: f.package not in self._confirmed)
        return [*blocked, *(Finding("firewall_error", reason=r) for r in reasons), *flagged]


def _from_pairs(tail: str) -> Finding:
    tail, _, url = tail.strip().partition(" - http")
    pairs = {
        k.strip().lower(): v.strip() for k, _, v in (p.partition(":") for p in tail.split(";"))
    }
    return Finding(
        "blocked",
        pairs.get("name"),
        pairs.get("version"),
        pairs.get("reason"),
        url and "http" + url,
    )


def _add(
    found: dict[tuple[str | None, str | None], Finding], new: Finding, limit: int = _LIMIT
) -> None:
    if len(found) < limit:
        kind, name, version, reason, url = (one_line(part) if part else None for part in new)
        earlier = found.get((name, version), Finding(""))
        found[name, version] = Finding(
            new.kind, name, version, earlier.reason or reason, earlier.url or url
        )
