"""What a run comes to."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

# Worst first: the first that fits is the verdict.
VERDICTS = ("refused", "blocked", "interrupted", "firewall_error", "flagged", "unchecked", "clean")
LIST_LIMIT = 100


class Refusal(Exception):
    """Nothing ran. The message names the cause and the next step."""

    def __init__(self, message: str, exit_code: int | None = None) -> None:
        super().__init__(message)
        self.exit_code = exit_code


class Finding(NamedTuple):
    kind: str
    package: str | None = None
    version: str | None = None
    reason: str | None = None
    url: str | None = None


@dataclass(frozen=True)
class SFWResult:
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

    def to_dict(self) -> dict[str, Any]:
        data: dict[str, Any] = {"success": self.success, "verdict": self.verdict}
        data |= {key: text for key in ("error", "advice") if (text := getattr(self, key))}
        command = self.command.encode(errors="replace").decode()  # a refused one may not be text
        data |= {"command": command, "exit_code": self.exit_code}
        findings = [finding._asdict() for finding in self.findings]
        lists: dict[str, list[Any]] = {
            "blocked": self.blocked,
            "installed": self.installed,
            "findings": findings,
        }
        for key, items in lists.items():
            data[key] = list(items[:LIST_LIMIT])
            if len(items) > LIST_LIMIT:
                data[f"{key}_total"] = len(items)
        return data | {"stdout": self.stdout, "stderr": self.stderr}

    @property
    def exit_status(self) -> int:
        """The command's own code, but never 0 for a failure."""
        code = self.exit_code or 0
        return 0 if self.success else 128 - code if code < 0 else code or 1
