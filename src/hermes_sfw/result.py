"""The result of one run: its verdict, output and packages."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field, replace
from enum import StrEnum
from typing import Any, NamedTuple

LIST_LIMIT = 100


class Verdict(StrEnum):
    """What became of a run, from the worst to the best."""

    REFUSED = "refused"
    BLOCKED = "blocked"
    INTERRUPTED = "interrupted"
    FIREWALL_ERROR = "firewall_error"
    FLAGGED = "flagged"
    UNCHECKED = "unchecked"
    CLEAN = "clean"

    @classmethod
    def worst(cls, words: Iterable[str]) -> Verdict:
        """The worst verdict among `words`. Other words do not count, and none at all is clean."""
        present = set(words)
        return next((verdict for verdict in cls if verdict in present), cls.CLEAN)

    @property
    def allows_success(self) -> bool:
        """Whether a run with this verdict is a success when its command exits with 0."""
        return self in (Verdict.FLAGGED, Verdict.UNCHECKED, Verdict.CLEAN)


class Refusal(Exception):
    """Nothing ran. The message names the cause and the next step."""

    def __init__(self, message: str, exit_code: int | None = None) -> None:
        super().__init__(message)
        self.exit_code = exit_code


class Unusable(Refusal):
    """Nothing ran, because sfw or the settings need repair."""


class Finding(NamedTuple):
    """One thing that was noticed about a run. A kind that is also a verdict is its reason."""

    kind: str
    package: str | None = None
    version: str | None = None
    reason: str | None = None
    url: str | None = None

    @property
    def verdict(self) -> str:
        """The verdict that it gives, if its kind is one. An opened decoy counts as a flag."""
        return {"decoy": "flagged", "relay_error": "firewall_error"}.get(self.kind, self.kind)


class Accepted(Finding):
    """An `unchecked` finding about a source that the user has accepted. It needs no advice."""


def not_checked(reason: str, is_trusted: bool, package: Sequence[str] = ()) -> Finding:
    """An `unchecked` finding, maybe about a package's name and version."""
    name, version = package or (None, None)
    if is_trusted:
        return Accepted("unchecked", name, version, f"the user trusts it, but {reason}")
    return Finding("unchecked", name, version, reason)


@dataclass(frozen=True)
class SFWResult:
    """The result of one run. docs/reference.md describes each field."""

    success: bool
    verdict: str
    command: str
    exit_code: int | None = None
    stdout: str = ""
    stderr: str = ""
    blocked: list[str] = field(default_factory=list)
    installed: list[str] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    advice: str | None = None
    error: str | None = None
    asked_for: Sequence[str] = field(default=(), repr=False)  # named by the command or the project

    def to_dict(self) -> dict[str, Any]:
        """The tool's JSON, with long lists cut."""
        data: dict[str, Any] = {"success": self.success, "verdict": self.verdict}
        if self.error:
            data["error"] = self.error
        if self.advice:
            data["advice"] = self.advice
        # A refused command may not be valid text.
        data["command"] = self.command.encode(errors="replace").decode()
        data["exit_code"] = self.exit_code
        lists: dict[str, list[Any]] = {
            "blocked": self.blocked,
            "installed": self.installed,
            "findings": [finding._asdict() for finding in self.findings],
        }
        for key, items in lists.items():
            data[key] = list(items[:LIST_LIMIT])
            if len(items) > LIST_LIMIT:
                data[f"{key}_total"] = len(items)
        return data | {"stdout": self.stdout, "stderr": self.stderr}

    @property
    def exit_status(self) -> int:
        """The exit code for a shell: the command's own, but never 0 for a failure."""
        if self.success:
            return 0
        if self.exit_code and self.exit_code < 0:  # a signal ended it
            return 128 - self.exit_code
        return self.exit_code or 1


def stored(result: SFWResult) -> dict[str, Any]:
    """A result as JSON values, whole but for its output."""
    return asdict(replace(result, stdout="", stderr=""))


def restored(values: dict[str, Any]) -> SFWResult:
    """The result that `stored` was given."""
    findings = [Finding(*finding) for finding in values["findings"]]
    return replace(SFWResult(**values), findings=findings, asked_for=tuple(values["asked_for"]))


def unchecked(reasons: Sequence[str], command: str = "") -> SFWResult:
    """The result for downloads that went around the firewall."""
    return SFWResult(
        success=True,
        verdict=Verdict.UNCHECKED.value,
        command=command,
        findings=[Finding("unchecked", reason=reason) for reason in reasons],
        advice="This was not checked by Socket Firewall (see findings). Say so when you report.",
    )


def stopped_at_the_door(command: str, cause: str = "") -> SFWResult:
    """The result for a command in which a hidden install was stopped. A task needs a `cause`."""
    is_simple = not re.search(r"[\n;&|()<>`$=]", command) and not command.startswith("cd ")
    form = f"sfw {command}" if is_simple else f"sfw bash -c {shlex.quote(command)}"
    why_it_could_not = f"It could not go through the firewall, because {cause}"
    way_in = (
        "If it is safe to repeat, run it in the terminal in this form, which puts its installs"
        f" behind the firewall: {form}"
    )
    return SFWResult(
        success=False,
        verdict=Verdict.REFUSED.value,
        command=command,
        error="A program started a package manager outside the firewall. Its download was stopped.",
        advice=f"What came before that has run. {why_it_could_not if cause else way_in}",
    )


def merged(results: Sequence[SFWResult]) -> SFWResult:
    """Several results as one: the worst of them, with all that the others add."""
    errors = dict.fromkeys(result.error for result in results if result.error)
    advice = dict.fromkeys(result.advice for result in results if result.advice)
    return replace(
        _worst(results),
        success=all(result.success for result in results),
        blocked=list(dict.fromkeys(name for result in results for name in result.blocked)),
        installed=list(dict.fromkeys(name for result in results for name in result.installed)),
        findings=list(dict.fromkeys(each for result in results for each in result.findings)),
        advice=" ".join(advice) or None,
        asked_for=tuple(name for result in results for name in result.asked_for),
        error=" ".join(errors) or None,
    )


def _worst(results: Sequence[SFWResult]) -> SFWResult:
    # `refused` says that nothing ran, so it must not hide bad news of what did.
    verdict = Verdict.worst(each.verdict for each in results if each.verdict != Verdict.REFUSED)
    if verdict is Verdict.CLEAN:
        verdict = Verdict.worst(result.verdict for result in results)
    return next(result for result in results if result.verdict == verdict)
