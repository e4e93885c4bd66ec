"""What follows a verdict: the log, the lock and the alert. None of them can change it."""

from __future__ import annotations

import dataclasses
import os
import shlex
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from ..config import SFWConfig
from ..ecosystems import recognise
from ..ecosystems.model import FactKind, Package
from ..policy.locks import Locks
from ..profile import Profile
from ..result import Finding, SFWResult
from ..text.redact import redact
from .log import AuditLog

_MAX_COMMAND = 8192


def log_of(profile: Profile) -> AuditLog:
    return AuditLog(profile.state("audit.jsonl"))


def note(
    profile: Profile, event: str, directory: str, command: str, verdict: str, **more: Any
) -> None:
    hide = partial(redact, env=os.environ)
    command = hide(command[: 2 * _MAX_COMMAND])[:_MAX_COMMAND]
    entry = {"session": profile.session, "directory": hide(directory), "command": command}
    if more.get("reason"):
        more["reason"] = hide(more["reason"])
    log_of(profile).append({"event": event, **entry, "verdict": verdict, **more})


def packages(found: Iterable[Package], status: str) -> list[Mapping[str, str]]:
    return [{"name": p.name, "version": p.version, "status": status} for p in found]


def run(
    result: SFWResult,
    directory: str,
    arrived: Iterable[Package],
    config: SFWConfig,
    profile: Profile,
) -> SFWResult:
    listed = packages(sorted(p for p in arrived if p.name not in result.blocked), "installed")
    for kind, name, version, *_ in result.findings:
        if name and kind in ("blocked", "flagged"):
            listed += packages([Package(name, version or "")], kind)
    if result.verdict == "refused":
        listed += packages((Package(name, "") for name in _requested(result.command)), "requested")
    details = {
        "exit_code": result.exit_code,
        "packages": listed,
        "findings": [finding._asdict() for finding in result.findings],
        "reason": result.error,
    }
    steps = {}
    if config.lockdown and result.blocked:
        steps["locked"] = partial(_lock, profile, result.blocked)
    if config.alert_target and any(f.kind in ("blocked", "flagged") for f in result.findings):
        from . import alert

        steps["alerted"] = partial(alert.send, config.alert_target, result, profile)
    log = partial(note, profile, "run", directory, result.command, result.verdict)
    steps["logged"] = partial(log, **details)
    failures = []
    for done, step in steps.items():
        try:
            step()
        except (OSError, ValueError) as error:
            failures.append(Finding(f"not_{done}", reason=f"this run was not {done}: {error}"))
    return dataclasses.replace(result, findings=[*result.findings, *failures])


def _requested(command: str) -> list[str]:
    try:
        op = recognise(shlex.split(command) or [""])
    except ValueError:
        return []
    return (
        [fact.value for fact in op.ecosystem.command_facts(op) if fact.kind is FactKind.WANTED]
        if op
        else []
    )


def _lock(profile: Profile, names: Iterable[str]) -> None:
    for name in names:
        Locks(profile).add(name)
