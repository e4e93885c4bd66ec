"""Turns evidence into a result: findings first, and the worst of them is the verdict."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ..config import SFWConfig
from ..ecosystems.model import Fact, FactKind
from ..firewall.report import without_routine_lines
from ..policy import allowlist, rules
from ..result import Finding, Refusal, SFWResult, Verdict
from ..runtime.output import Excerpt
from ..text.untrusted import one_line
from . import advice
from .evidence import Evidence
from .request import Request

Redactor = Callable[[str], str]

_SPOILING = (Verdict.INTERRUPTED, Verdict.FIREWALL_ERROR, Verdict.FLAGGED, Verdict.UNCHECKED)


def judge(request: Request, evidence: Evidence, redact: Redactor) -> SFWResult:
    """The result of a download."""
    stdout, stderr = _excerpts(evidence, request.verbose, redact)
    found = [
        *evidence.output.report.findings(),
        *_about_the_ending(evidence),
        *_unchecked_sources(evidence),
        *_denied_dependencies(evidence, request.config),
        *evidence.findings,
        *_about_withheld_lines(evidence, stdout.withheld + stderr.withheld),
    ]
    findings = list(dict.fromkeys(_safe_to_show(finding, redact) for finding in found))
    verdict = Verdict.worst(finding.kind for finding in findings)
    blocked = advice.names(findings, "blocked")
    installed = {one_line(package.name) for package in evidence.arrived} - set(blocked)
    return SFWResult(
        success=verdict.allows_success and evidence.exit_code == 0,
        verdict=verdict.value,
        command=redact(request.command),
        exit_code=evidence.exit_code,
        stdout=stdout.text,
        stderr=stderr.text,
        blocked=blocked,
        installed=sorted(installed),
        findings=findings,
        advice=advice.next_steps(findings, evidence),
    )


def refused(request: Request, error: Exception, redact: Redactor) -> SFWResult:
    """The result of a request that did not run."""
    message = f"the command could not be prepared: {error}. Repair that, then try again."
    exit_code = None
    if isinstance(error, Refusal):
        message, exit_code = str(error), error.exit_code
    command = request.command if isinstance(request.command, str) else ""
    return SFWResult(
        success=False,
        verdict=Verdict.REFUSED.value,
        command=redact(command[: 2 * allowlist.MAX_LENGTH]),
        exit_code=exit_code,
        error=redact(one_line(message, 2000)),
    )


def spoils_cache(result: SFWResult, evidence: Evidence) -> bool:
    """Whether the run may have left something in our cache that sfw did not pass."""
    if any(finding.kind in _SPOILING for finding in result.findings):
        return True
    # Downloads that were not installed leave nothing that tells where their dependencies lie.
    downloaded_in_vain = not evidence.completed and evidence.output.report.fetched > 0
    return downloaded_in_vain and result.verdict == Verdict.CLEAN


def _excerpts(evidence: Evidence, verbose: bool, redact: Redactor) -> tuple[Excerpt, Excerpt]:
    def tidy(text: str) -> str:
        return redact(text if verbose else without_routine_lines(text))

    stdout, *stderr = (stream.excerpt(tidy) for stream in evidence.output.streams)
    return stdout, stderr[0] if stderr else Excerpt("", 0)


def _about_the_ending(evidence: Evidence) -> Iterator[Finding]:
    if evidence.interruption:
        yield Finding("interrupted", reason=evidence.interruption)
    elif evidence.exit_code and evidence.output.is_empty and not evidence.output.report.findings():
        yield Finding("firewall_error", reason="sfw ended without any output")
    elif evidence.exit_code < 0:
        yield Finding("firewall_error", reason="sfw was killed before it could report")


def _unchecked_sources(evidence: Evidence) -> list[Finding]:
    findings = [rules.unchecked(fact) for fact in evidence.facts if fact.kind is FactKind.SOURCE]
    for fact in evidence.facts:
        if fact.kind is FactKind.PROXY:
            reason = f"the proxy setting `{fact.value}` appeared in {fact.where}"
            findings.append(Finding("unchecked", reason=reason))
    already_named = {finding.url for finding in findings if finding.url}
    for package in evidence.arrived:
        for source in package.sources:
            finding = rules.unchecked(Fact(FactKind.SOURCE, source, f"by way of {package.name}"))
            if finding.url not in already_named:
                findings.append(finding._replace(package=package.name, version=package.version))
    if findings:
        return findings
    # Nothing on disk tells of a source that was only built or resolved.
    printed = sorted(evidence.output.sources)
    return [rules.unchecked(Fact(FactKind.SOURCE, url, "a dependency")) for url in printed]


def _denied_dependencies(evidence: Evidence, config: SFWConfig) -> Iterator[Finding]:
    for package, ecosystem in evidence.arrived.items():
        if pattern := rules.denying_pattern(config, ecosystem, package.name):
            reason = f"it matches `{pattern}` in deny_packages"
            yield Finding("denied", package.name, package.version, reason)


def _about_withheld_lines(evidence: Evidence, from_excerpts: int) -> Iterator[Finding]:
    if count := max(evidence.output.lines_withheld_from_echo, from_excerpts):
        reason = f"{count} line(s) of output read like instructions to the agent and were withheld"
        yield Finding("suspicious_output", reason=reason)


def _safe_to_show(finding: Finding, redact: Redactor) -> Finding:
    kind, *parts = finding
    return Finding(kind, *(redact(one_line(part, 500)) if part else None for part in parts))
