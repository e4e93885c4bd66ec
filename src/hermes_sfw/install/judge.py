"""Turns evidence into a result: findings first, and the worst of them is the verdict."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ..config import SFWConfig
from ..firewall.report import without_routine_lines
from ..history.record import Listed
from ..managers.facts import THE_COMMAND, NoProxy, OtherProxy, Source, Unread, Wanted, only
from ..managers.model import Release
from ..policy import allowlist, origins, rules
from ..policy.admission import overrules
from ..policy.locks import key
from ..result import Accepted, Finding, Refusal, SFWResult, Verdict
from ..runtime.output import Excerpt, excerpt
from ..text.untrusted import one_line
from . import advice
from .evidence import Evidence
from .request import Request

Redactor = Callable[[str], str]

_NO_RELEASE = Release("", "", "")
_SPOILING = (Verdict.INTERRUPTED, Verdict.FIREWALL_ERROR, Verdict.FLAGGED, Verdict.UNCHECKED)


def judge(request: Request, evidence: Evidence, redact: Redactor) -> SFWResult:
    """The result of a download."""
    stdout, stderr = _excerpts(evidence, request.verbose, redact)
    found = [
        *evidence.output.report.findings(),
        *evidence.stops,
        *_about_the_ending(evidence),
        *_unchecked_sources(evidence, request.config),
        *_unread_manifests(evidence),
        *_denied_dependencies(evidence, request.config),
        *_denied_versions(evidence, request.config),
        *evidence.findings,
        *_about_withheld_lines(evidence, stdout.withheld + stderr.withheld),
    ]
    findings = list(dict.fromkeys(_safe_to_show(finding, redact) for finding in found))
    verdict = Verdict.worst(finding.verdict for finding in findings)
    stops = [_safe_to_show(finding, redact) for finding in evidence.stops]
    if stops and verdict in (Verdict.UNCHECKED, Verdict.CLEAN):
        verdict = Verdict.REFUSED
    blocked = advice.names(findings, "blocked")
    installed = {one_line(package.name) for _, package in evidence.disk.arrived} - set(blocked)
    return SFWResult(
        success=verdict.allows_success
        and evidence.exit_code == 0
        and not stops
        and not _is_forbidden(request.config, findings, evidence),
        verdict=verdict.value,
        command=redact(request.command),
        exit_code=evidence.exit_code,
        stdout=stdout.text,
        stderr=stderr.text,
        blocked=blocked,
        installed=sorted(installed),
        findings=findings,
        advice=advice.next_steps(findings, stops, evidence, request.config),
        error=advice.refusal(stops) if verdict is Verdict.REFUSED else None,
        asked_for=_asked_for(evidence),
    )


def _is_forbidden(config: SFWConfig, findings: list[Finding], evidence: Evidence) -> bool:
    """Whether a setting makes a failure of an install that went through."""
    flags = (finding for finding in findings if finding.verdict == Verdict.FLAGGED)
    return (
        (config.unchecked == "block" and bool(evidence.account.unaccounted))
        or (config.flagged == "block" and any(not overrules(evidence.allowed, f) for f in flags))
        or any(_denied_versions(evidence, config))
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
    """Whether the run may have left something in our cache that another project must not get."""
    doubts = (each for each in result.findings if not isinstance(each, Accepted))
    spoiling = (each for each in doubts if each.verdict in _SPOILING)
    return bool(evidence.account.malware_on_disk or evidence.traffic.shown_young or any(spoiling))


def listed(result: SFWResult, evidence: Evidence) -> list[Listed]:
    """The packages for a run's record: what it installed, and what sfw objected to."""
    packages = []
    for sighting in evidence.disk.arrived:
        release, name = sighting.release, sighting.package.name
        source = one_line(evidence.account.sources.get(release, origins.UNKNOWN))
        if name not in result.blocked or release in evidence.account.malware_on_disk:
            is_a_copy = release in evidence.account.mirrored
            packages.append(
                Listed(name, release.version, "installed", release.registry, source, is_a_copy)
            )
    arrived = {sighting.release for sighting in evidence.disk.arrived}
    for release, package in evidence.account.downloaded.items():
        if release not in arrived:
            source, is_a_copy = (
                evidence.account.sources[release],
                release in evidence.account.mirrored,
            )
            packages.append(Listed(*package[:2], "downloaded", release.registry, source, is_a_copy))
    packages.sort()
    for finding in result.findings:
        if finding.package and finding.verdict in ("blocked", "flagged"):
            release, *others = evidence.releases_in(finding) or [_NO_RELEASE]
            registry = "" if others else release.registry
            source = evidence.account.sources.get(release, origins.PUBLIC)
            version = finding.version or ""
            is_held = None if evidence.repairs is None else release in evidence.repairs
            facts = finding.package, version, finding.verdict, registry, source
            packages.append(Listed(*facts, held=is_held))
    stopped = (each for each in evidence.stops if each.verdict not in ("blocked", "flagged"))
    packages += (Listed(str(f.package), f.version or "", "requested") for f in stopped if f.package)
    return list(dict.fromkeys(packages))


def _excerpts(evidence: Evidence, verbose: bool, redact: Redactor) -> tuple[Excerpt, Excerpt]:
    """The command's stdout, and its stderr with what sfw said at the end."""

    def tidy(text: str) -> str:
        return redact(text if verbose else without_routine_lines(text))

    stdout, *stderr = evidence.output.streams
    return excerpt([stdout], tidy), excerpt([*stderr, evidence.output.of_sfw], tidy)


def _about_the_ending(evidence: Evidence) -> Iterator[Finding]:
    if evidence.interruption:
        yield Finding("interrupted", reason=evidence.interruption)


def _unchecked_sources(evidence: Evidence, config: SFWConfig) -> Iterator[Finding]:
    """One finding for each source, however many files and packages name it."""
    named: dict[str, Finding] = {}
    for fact in evidence.facts:
        if isinstance(fact, Source) and fact.address not in named:
            named[fact.address] = rules.unchecked(config, fact)
        elif isinstance(fact, OtherProxy | NoProxy):
            reason = f"the proxy setting `{fact.setting}` appeared in {fact.where}"
            yield Finding("unchecked", reason=reason)
    for _, package in (
        each for each in evidence.disk.used if each.release not in evidence.account.mirrored
    ):
        for source in only(Source, package.facts):
            finding = rules.unchecked(config, source)
            finding = finding._replace(package=package.name, version=package.version)
            named.setdefault(source.address, finding)
    yield from named.values()


def _unread_manifests(evidence: Evidence) -> Iterator[Finding]:
    for path, problem in only(Unread, evidence.facts):
        yield Finding("unread", reason=f"{path} could not be read: {problem}")


def _denied_dependencies(evidence: Evidence, config: SFWConfig) -> Iterator[Finding]:
    for manager, package in evidence.disk.arrived:
        if pattern := rules.denying_pattern(config, manager.registry.normalise, package.name):
            reason = f"it matches `{pattern}` in deny_packages"
            yield Finding("denied", package.name, package.version, reason)


def _denied_versions(evidence: Evidence, config: SFWConfig) -> Iterator[Finding]:
    here = (each for each in evidence.disk.used if each.release not in evidence.traffic.refused)
    for _, package in here if config.deny_versions else ():
        if entry := rules.denying_version(config, package.name, package.version):
            yield Finding("denied", package.name, package.version, f"deny_versions has `{entry}`")


def _asked_for(evidence: Evidence) -> tuple[str, ...]:
    """The installed packages that the command names, and then those that the project does."""
    installed = {key(package.name): one_line(package.name) for _, package in evidence.disk.arrived}
    wanted = sorted(only(Wanted, evidence.facts), key=lambda each: each.where != THE_COMMAND)
    names = (installed[key(each.name)] for each in wanted if key(each.name) in installed)
    return tuple(dict.fromkeys(names))[:20]


def _about_withheld_lines(evidence: Evidence, from_excerpts: int) -> Iterator[Finding]:
    count = max(evidence.output.lines_withheld_from_echo, from_excerpts)
    if count:
        reason = f"{count} line(s) of output read like instructions to the agent and were withheld"
        yield Finding("suspicious_output", reason=reason)


def _safe_to_show(finding: Finding, redact: Redactor) -> Finding:
    parts = (redact(one_line(part, 500)) if part else None for part in finding[1:])
    return type(finding)(finding.kind, *parts)
