"""A result as the few lines that follow a command's own output in a terminal."""

from __future__ import annotations

from ..result import Finding, SFWResult
from ..text.untrusted import escaped

_SHOWN = 20


def verdict_lines(result: SFWResult, painted_verdict: str = "") -> list[str]:
    """The findings, then the verdict. It comes last, so that `| tail -1` shows it."""
    lines = [escaped(_describe(finding)) for finding in result.findings[:_SHOWN]]
    lines.append(f"{painted_verdict or result.verdict}. {escaped(_detail(result))}")
    return [f"hermes-sfw: {line}" for line in lines]


def _describe(finding: Finding) -> str:
    reason = finding.reason and f"({finding.reason})"
    return " ".join(filter(None, (f"{finding.kind}:", finding.package, finding.version, reason)))


def _detail(result: SFWResult) -> str:
    if result.error or result.advice:
        return " ".join(filter(None, (result.error, result.advice)))
    if result.exit_code:
        return f"Nothing was blocked, but the command failed (exit code {result.exit_code})."
    if not result.installed:
        return "Nothing new was installed."
    more = ", …" if len(result.installed) > _SHOWN else ""
    return f"installed {len(result.installed)}: {', '.join(result.installed[:_SHOWN])}{more}"
