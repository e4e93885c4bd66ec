"""From what was observed to a verdict."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ..config import SFWConfig
from ..ecosystems.model import Ecosystem, Fact, FactKind, Operation, Package
from ..firewall.report import Report
from ..policy import rules as policy
from ..result import VERDICTS, Finding, SFWResult
from ..runtime.output import Echo, Stream
from ..text.untrusted import one_line
from . import advice

_MAX_PRINTED = 20_000


class Observation:
    """Reads a run's output as it comes."""

    def __init__(self, ops: Iterable[Operation], relays: Sequence[Echo | None]) -> None:
        self.report = Report()
        self.streams = [Stream(self.read, relay) for relay in relays]
        self.added: dict[Package, Ecosystem] = {}
        self.removed: dict[Package, Ecosystem] = {}
        self.sources: set[str] = set()
        self._ecosystems = list(dict.fromkeys(op.ecosystem for op in ops))

    def read(self, lines: str) -> None:
        text = self.report.read(lines)
        for ecosystem in self._ecosystems if text else ():
            if len(self.sources) < _MAX_PRINTED:
                self.sources.update(ecosystem.printed_sources(text))
            for found, removed in ((self.added, False), (self.removed, True)):
                if len(found) < _MAX_PRINTED:
                    found.update(dict.fromkeys(ecosystem.printed(text, removed), ecosystem))

    @property
    def text(self) -> str:
        return "\n".join(stream.kept for stream in self.streams)


class Outcome(NamedTuple):
    command: str
    exit_code: int
    interruption: str
    observation: Observation
    arrived: dict[Package, Ecosystem]
    facts: Sequence[Fact]
    findings: Sequence[Finding] = ()
    withheld: Sequence[str] = ()
    cutoff: str = ""


def judge(
    outcome: Outcome, config: SFWConfig, verbose: bool, redact: Callable[[str], str]
) -> SFWResult:
    report, streams = outcome.observation.report, outcome.observation.streams
    findings, silent = report.findings(), not any(stream.size for stream in streams)
    if outcome.interruption:
        findings.append(Finding("interrupted", reason=outcome.interruption))
    elif outcome.exit_code and silent and not findings:
        findings.append(Finding("firewall_error", reason="sfw ended without any output"))
    elif outcome.exit_code < 0:
        findings.append(Finding("firewall_error", reason="sfw was killed before it could report"))
    findings += _unchecked(outcome)
    findings += [
        Finding("denied", package.name, package.version, f"it matches `{pattern}` in deny_packages")
        for package, ecosystem in outcome.arrived.items()
        if (pattern := policy.denying_pattern(config, ecosystem, package.name))
    ]
    findings += outcome.findings
    shown = [stream.shown(verbose, redact) for stream in streams] + [("", 0)]
    relayed = sum(stream.relay.withheld for stream in streams if stream.relay)
    if count := max(relayed, sum(count for _, count in shown)):
        reason = f"{count} line(s) of output read like instructions to the agent and were withheld"
        findings.append(Finding("suspicious_output", reason=reason))
    findings = list(dict.fromkeys(_safe(finding, redact) for finding in findings))
    kinds = {finding.kind for finding in findings}
    verdict = next((verdict for verdict in VERDICTS if verdict in kinds), "clean")
    success = verdict in ("flagged", "unchecked", "clean") and outcome.exit_code == 0
    blocked = advice.names(findings, "blocked")
    installed = {one_line(package.name) for package in outcome.arrived} - set(blocked)
    steps = list(advice.for_findings(findings, outcome.interruption, silent))
    if verdict != "blocked" and (outcome.exit_code or "firewall_error" in kinds):
        steps += advice.for_failure(report.symptoms, outcome.withheld, outcome.cutoff)
    return SFWResult(
        success=success,
        verdict=verdict,
        command=redact(outcome.command),
        exit_code=outcome.exit_code,
        stdout=shown[0][0],
        stderr=shown[1][0],
        blocked=blocked,
        installed=sorted(installed),
        findings=findings,
        advice=" ".join(steps) or None,
    )


def _unchecked(outcome: Outcome) -> list[Finding]:
    findings = [policy.unchecked(f) for f in outcome.facts if f.kind is FactKind.SOURCE]
    findings += [
        Finding("unchecked", reason=f"the proxy setting `{f.value}` appeared in {f.where}")
        for f in outcome.facts
        if f.kind is FactKind.PROXY
    ]
    named = {finding.url for finding in findings}
    for package in outcome.arrived:
        for source in package.sources:
            finding = policy.unchecked(Fact(FactKind.SOURCE, source, f"by way of {package.name}"))
            if finding.url is None or finding.url not in named:
                findings.append(finding._replace(package=package.name, version=package.version))
    if not findings:  # nothing on disk tells of a source that was only built or resolved
        printed = sorted(outcome.observation.sources)
        findings += [
            policy.unchecked(Fact(FactKind.SOURCE, url, "a dependency")) for url in printed
        ]
    return findings


def _safe(finding: Finding, redact: Callable[[str], str]) -> Finding:
    kind, *parts = finding
    return Finding(kind, *(redact(one_line(part, 500)) if part else None for part in parts))
