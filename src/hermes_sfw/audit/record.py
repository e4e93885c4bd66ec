"""What follows a verdict: the log, the lock and the alert. None of them can change it."""

from __future__ import annotations

import dataclasses
import os
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from ..config import SFWConfig
from ..ecosystems import recognise
from ..ecosystems.model import FactKind, Package
from ..policy.locks import Locks
from ..profile import Profile
from ..result import Finding, SFWResult, Verdict
from ..text.redact import redact
from .log import AuditLog

_MAX_COMMAND = 8192
_ALARMING = ("blocked", "flagged")


def log_of(profile: Profile) -> AuditLog:
    """The profile's log."""
    return AuditLog(profile.state("audit.jsonl"))


def run(
    result: SFWResult,
    directory: str,
    arrived: Iterable[Package],
    config: SFWConfig,
    profile: Profile,
) -> SFWResult:
    """Lock, alert and log after a run. Returns the result, with a finding for each that failed."""
    failures: list[Finding] = []
    if config.lockdown:
        with _attempt("locked", failures):
            for name in result.blocked:
                Locks(profile).add(name)
    if config.alert_target and any(finding.kind in _ALARMING for finding in result.findings):
        from . import alert

        with _attempt("alerted", failures):
            alert.send(config.alert_target, result, profile)
    details = {
        "exit_code": result.exit_code,
        "packages": list(_packages(result, arrived)),
        "findings": [finding._asdict() for finding in result.findings],
        "reason": result.error,
    }
    with _attempt("logged", failures):
        _append(profile, "run", directory, result.command, result.verdict, details)
    return dataclasses.replace(result, findings=[*result.findings, *failures])


def intervention(
    profile: Profile,
    directory: str,
    command: str,
    verdict: str,
    reason: str,
    requested: Iterable[str] = (),
) -> None:
    """Log what the guard did about a command. A log that cannot be written changes nothing."""
    packages = [_entry(name, "", "requested") for name in requested]
    with suppress(OSError):
        details = {"packages": packages, "reason": reason}
        _append(profile, "guard", directory, command, verdict, details)


def unlock(profile: Profile, command: str, name: str) -> None:
    """Log that the user lifted a lock."""
    with suppress(OSError):
        details = {"packages": [_entry(name, "", "unlocked")]}
        _append(profile, "unlock", "", command, "unlocked", details)


@contextmanager
def _attempt(done: str, failures: list[Finding]) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError) as error:
        failures.append(Finding(f"not_{done}", reason=f"this run was not {done}: {error}"))


def _append(
    profile: Profile,
    event: str,
    directory: str,
    command: str,
    verdict: str,
    details: Mapping[str, Any],
) -> None:
    entry = {
        "event": event,
        "session": profile.session,
        "directory": redact(directory, os.environ),
        "command": redact(command[: 2 * _MAX_COMMAND], os.environ)[:_MAX_COMMAND],
        "verdict": verdict,
        **details,
    }
    if details.get("reason"):
        entry["reason"] = redact(details["reason"], os.environ)
    log_of(profile).append(entry)


def _packages(result: SFWResult, arrived: Iterable[Package]) -> Iterator[Mapping[str, str]]:
    for package in sorted(arrived):
        if package.name not in result.blocked:
            yield _entry(package.name, package.version, "installed")
    for finding in result.findings:
        if finding.package and finding.kind in _ALARMING:
            yield _entry(finding.package, finding.version or "", finding.kind)
    if result.verdict == Verdict.REFUSED:
        for name in _requested(result.command):
            yield _entry(name, "", "requested")


def _entry(name: str, version: str, status: str) -> Mapping[str, str]:
    return {"name": name, "version": version, "status": status}


def _requested(command: str) -> list[str]:
    try:
        op = recognise(shlex.split(command) or [""])
    except ValueError:
        return []
    facts = op.ecosystem.command_facts(op) if op else ()
    return [fact.value for fact in facts if fact.kind is FactKind.WANTED]
