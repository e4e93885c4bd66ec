"""Reads sfw's verdicts. Text only ever adds to a report, so a package cannot talk one away."""

from __future__ import annotations

import json
import re
from urllib.parse import unquote

from ..result import Finding
from ..text.untrusted import ESCAPES, one_line
from . import symptoms

_Findings = dict[tuple[str | None, str | None], Finding]  # by package name and version

_LIMIT = 1000  # findings of one kind
_NAME = r"@?[A-Za-z0-9][\w./-]*"
_BLOCKED = re.compile(r"(?i)- blocked ([\w-]{1,20}) package:([^\n]{0,1000})")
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
_PURL = re.compile(r"pkg:[^/]+/(@?[^@?#]+)(?:@([^?#]+))?")
# A run is not clean if any of these appears anywhere in its output.
SIGNS = (*(sign for sign, _ in _FAULTS), _SUSPECTED)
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
    """What sfw said during one run: blocks, suspicions, faults and how much it fetched."""

    def __init__(self) -> None:
        self.blocked: _Findings = {}
        self.flagged: _Findings = {}
        self.faults: set[str] = set()
        self.installed: set[tuple[str, str]] = set()
        self.spoke = False  # sfw's own lines were seen
        self.registries: dict[str, set[str]] = {}  # of the packages that it named, where it said
        self._failures: set[str] = set()  # the symptoms of an sfw that has not done its work
        self._lowest_count: int | None = None
        self._names_in_json: set[str] = set()

    @property
    def fetched(self) -> int:
        """How many packages sfw fetched: the lowest count seen, as a package can print one too."""
        return self._lowest_count or 0

    @property
    def has_not_started(self) -> bool:
        """Whether sfw's launcher has failed before sfw said a word."""
        return symptoms.NO_START in self._failures and not self.spoke

    def read(self, raw: str) -> str:
        """Take in whole lines from either stream, and return them without colours."""
        text = plain(raw)
        # An escape sequence that a package left open can swallow the start of sfw's next line,
        # so the raw text is searched too.
        both = text if text == raw else f"{text}\n{raw}"
        self.faults.update(reason for sign, reason in _FAULTS if sign in both)
        self._failures |= symptoms.seen(text, (symptoms.NO_START, symptoms.NODE_CRASH))
        if "Socket Firewall" in text:
            self.spoke = True
        # Each substring test spares most output a slower regular expression.
        if "locked" in both or "LOCKED" in both:
            self._read_blocks(text, raw)
        if _SUSPECTED in both:
            self.flagged.setdefault((None, None), Finding("flagged", reason="potential malware"))
        if self.flagged:
            self._read_suspects(text)
        if "🟢" in text and len(self.installed) < _LIMIT:
            self.installed.update(_INSTALLED.findall(text))
        if "fetched successfully" in text or "did not detect" in text:
            self._read_counts(text)
        return text

    def read_json(self, document: str) -> None:
        """Add the blocks in sfw's JSON report. An empty report takes none away."""
        already_blocked = {name for name, _ in self.blocked}
        for purl in _blocked_purls(document):
            name, version = _name_and_version(purl)
            self._names_in_json.add(name)
            self._note_registry(name, purl.removeprefix("pkg:").partition("/")[0])
            if name not in already_blocked:
                _add(self.blocked, Finding("blocked", name, version), limit=2 * _LIMIT)

    def add_block(self, registry: str, finding: Finding) -> None:
        """Add a block of a package in this registry."""
        _add(self.blocked, finding)
        self._note_registry(finding.package or "", registry)

    def add(self, other: Report) -> None:
        """Add what another start of sfw has objected to, and its faults."""
        for finding in other.findings():
            if finding.kind == "firewall_error":
                self.faults.add(str(finding.reason))
            else:
                _add(self.blocked if finding.kind == "blocked" else self.flagged, finding)
        self.registries.update(other.registries)

    def expect_another(self) -> None:
        """sfw starts anew, and counts from zero."""
        self._lowest_count = None

    def findings(self) -> list[Finding]:
        """Everything that sfw reported: blocks, then its own faults, then suspicions."""
        # Names from the JSON report come first, so that printed ones cannot crowd them out.
        blocked = sorted(self.blocked.values(), key=lambda f: f.package not in self._names_in_json)

        reasons = sorted(self.faults)
        if self.has_not_started:
            reasons.append("sfw could not start, so the command never ran")
        has_reported = self._lowest_count is not None or self.blocked
        if symptoms.NODE_CRASH in self._failures and not has_reported:
            reasons.append("sfw crashed before it could report")
        faults = [Finding("firewall_error", reason=reason) for reason in reasons]

        named = [finding for finding in self.flagged.values() if finding.package]
        flagged = named or list(self.flagged.values())
        return [*blocked, *faults, *flagged]

    def gap(self, passed_on: int) -> str:
        """Why this report does not cover so many releases that sfw let through, if it does not."""
        for finding in self.findings():
            if finding.kind == "firewall_error":
                return str(finding.reason)
            if not finding.package:
                return "it objected to a package without naming it"
        if self.fetched < passed_on:
            return f"it says that it checked {self.fetched} of {passed_on}"
        return ""

    def _read_blocks(self, text: str, raw: str) -> None:
        for registry, details in _BLOCKED.findall(text) or _BLOCKED.findall(raw):
            self.add_block(registry, _block_from(details))
        for name, version in _BLOCKED_LINE.findall(text):
            _add(self.blocked, Finding("blocked", name, version))

    def _read_suspects(self, text: str) -> None:
        for name, version, url in _SUSPECT.findall(text):
            suspect = Finding("flagged", name, version, "potential malware (AI scan)", url)
            _add(self.flagged, suspect)
            self._note_registry(name, "".join(re.findall(r"socket\.dev/(\w+)/package/", url)))

    def _note_registry(self, name: str, registry: str) -> None:
        if registry and len(self.registries) < 2 * _LIMIT:
            self.registries.setdefault(name, set()).add(registry.lower())

    def _read_counts(self, text: str) -> None:
        for digits in _FETCHED.findall(text):
            count = int(digits or 0)  # "did not detect any package fetch" has no digits
            if self._lowest_count is None or count < self._lowest_count:
                self._lowest_count = count


def plain(raw: str) -> str:
    """The text without escape sequences, and with one kind of line end."""
    text = raw
    if "\x1b" in text:
        text = ESCAPES.sub("", text)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    return text


def _blocked_purls(document: str) -> list[str]:
    """The package URLs that a JSON report lists as blocked, even if the report was cut off."""
    try:
        entries = json.loads(document)["blocked"]
    except (ValueError, LookupError, TypeError, RecursionError):
        if '"blocked"' not in document:
            return []
        return re.findall(r'"purlString" *: *"([^"]+)', document)
    if not isinstance(entries, list):
        return []
    return [str(entry.get("purlString") if isinstance(entry, dict) else entry) for entry in entries]


def _name_and_version(purl: str) -> tuple[str, str]:
    """The parts of a package URL such as `pkg:npm/left-pad@1.3.0`. A missing part is empty."""
    parts = _PURL.match(purl)
    if parts is None:
        return "", ""
    return unquote(parts[1]), unquote(parts[2] or "")


def _block_from(details: str) -> Finding:
    """The finding for `name: NAME; version: VERSION; reason: REASON - URL`."""
    pairs, _, rest_of_url = details.strip().partition(" - http")
    fields = {}
    for pair in pairs.split(";"):
        key, _, value = pair.partition(":")
        fields[key.strip().lower()] = value.strip()
    url = f"http{rest_of_url}" if rest_of_url else None
    return Finding("blocked", fields.get("name"), fields.get("version"), fields.get("reason"), url)


def _add(found: _Findings, new: Finding, limit: int = _LIMIT) -> None:
    """Store a finding with its text made safe. A package keeps its first reason and URL."""
    if len(found) >= limit:
        return
    _, name, version, reason, url = (one_line(part) if part else None for part in new)
    if earlier := found.get((name, version)):
        reason = earlier.reason or reason
        url = earlier.url or url
    found[name, version] = Finding(new.kind, name, version, reason, url)
