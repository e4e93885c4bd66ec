"""What follows a verdict: the log, the lock and the alert. None of them can change it."""

from __future__ import annotations

import dataclasses
import os
import shlex
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, NamedTuple

from ..config import SFWConfig
from ..managers import recognise
from ..policy.locks import Locks
from ..profile import Profile
from ..result import Finding, SFWResult, Verdict
from ..text.redact import redact
from ..text.untrusted import one_line
from . import running
from .ledger import Ledger
from .log import AuditLog, timestamp

_MAX_COMMAND = 8192
_ALARMING = ("blocked", "flagged")
KILLED = "it was killed before sfw could report, so what arrived is unchecked"


def log_of(profile: Profile) -> AuditLog:
    """The profile's log."""
    return AuditLog(profile.state("audit.jsonl"))


class Listed(NamedTuple):
    """A package as a record lists it. docs/reference.md has the values."""

    name: str
    version: str
    status: str
    ecosystem: str = ""
    source: str = ""
    mirror: bool = False  # the source is a mirror, and this is its copy of a public package
    held: bool | None = None  # of a bad one: whether the project has it, if that is known

    def as_logged(self) -> dict[str, object]:
        """Its fields, with `mirror` only where that is true. The record itself has `held`."""
        fields = {**self._asdict(), "mirror": self.mirror or None, "held": None}
        return {key: value for key, value in fields.items() if value is not None}


class Observed(NamedTuple):
    """What a run's record holds beside its result."""

    directory: str
    packages: Sequence[Listed] = ()
    hosts: Sequence[str] = ()
    layers: Sequence[str] = ()  # of the sandbox
    folders: Sequence[str] = ()  # the projects and environments that it installed into
    event: str = "run"


def in_progress(profile: Profile, directory: str, command: str) -> AbstractContextManager[None]:
    """Run a download and record it inside this block. If it is killed, `killed_runs` logs it."""
    killed_runs(profile)
    facts = _common(profile.session, directory, command)
    return running.noted(profile, {**facts, "place": directory, "since": time.time_ns()})


def killed_runs(profile: Profile) -> None:
    """Log the runs that were killed, and have the next run in their directory look at the disk."""
    finding = Finding("interrupted", reason=KILLED)
    with suppress(OSError):
        for facts in running.killed(profile):
            place, since = facts.pop("place", ""), facts.pop("since", 0)
            with suppress(OSError):
                Ledger(profile).add_unjudged(place, since)
            entry = {
                "event": "run",
                **facts,
                "verdict": "interrupted",
                "started": timestamp(since / 1e9),
                "exit_code": None,
                "packages": [],
                "hosts": [],
                "reason": None,
                "findings": [finding._asdict()],
            }
            log_of(profile).append(entry)


def run(result: SFWResult, observed: Observed, config: SFWConfig, profile: Profile) -> SFWResult:
    """Lock, log and alert after a run. Returns the result, with a finding for each that failed."""
    failures: list[Finding] = []
    if config.lockdown:
        flagged = (each.package for each in result.findings if each.verdict == "flagged")
        with _attempt("locked", failures):
            stops_flags = config.flagged == "block" and not result.success  # or it is overruled
            for name in (*result.blocked, *(flagged if stops_flags else ())):
                if name:
                    Locks(profile).add(name)

    is_alarming = any(finding.verdict in _ALARMING for finding in result.findings)
    is_refused = result.verdict == Verdict.REFUSED
    packages = observed.packages or (_requested(result.command) if is_refused else [])
    details: dict[str, Any] = {
        "exit_code": result.exit_code,
        "packages": [package.as_logged() for package in packages],
        "hosts": list(observed.hosts),
        "sandbox": list(observed.layers),
        "folders": list(observed.folders),
        "findings": [finding._asdict() for finding in result.findings],
        "reason": result.error,
    }
    if any(each.held is not None for each in packages):
        details["held"] = [f"{each.name}@{each.version}" for each in packages if each.held]
    steps = [redact(one_line(step), os.environ) for step in profile.steps if is_alarming]
    if steps:
        details["steps"] = steps
    with _attempt("logged", failures):
        directory, event = observed.directory, observed.event
        _append(profile, event, directory, result.command, result.verdict, details)

    if is_alarming and observed.event == "run":  # an inquiry sends one alert for all its records
        failures += raise_alarm(result, config, profile._replace(steps=steps), observed.directory)
    return dataclasses.replace(result, findings=[*result.findings, *failures])


def raise_alarm(
    result: SFWResult,
    config: SFWConfig,
    profile: Profile,
    directory: str = "",
    always: bool = False,
) -> list[Finding]:
    """Look for a result's bad packages in all projects, and alert the user if they want that.

    With `always`, an alert goes out even just after another. Returns a finding if it failed.
    """
    from . import alert
    from .problems import Problems

    failures: list[Finding] = []
    with _attempt("alerted", failures):
        problems = Problems(config, profile, "/sfw")
        found = problems.open(since=timestamp(time.time() - 3600))
        news = alert.news_in(result, found, directory)
        if config.alert_target and news:
            text = alert.message(news, result.command, profile.steps, problems.digest.last)
            alert.send(config.alert_target, text, profile, always)
    return failures


def intervention(
    profile: Profile,
    directory: str,
    command: str,
    verdict: str,
    reason: str,
    requested: Iterable[str] = (),
) -> None:
    """Log what the guard did about a command. A log that cannot be written changes nothing."""
    packages = [Listed(name, "", "requested").as_logged() for name in requested]
    with suppress(OSError):
        details = {"packages": packages, "reason": reason}
        _append(profile, "guard", directory, command, verdict, details)


def decision(profile: Profile, event: str, command: str, name: str, verdict: str) -> None:
    """Log what the user decided about a package, in chat."""
    with suppress(OSError):
        details = {"packages": [Listed(name, "", verdict).as_logged()]}
        _append(profile, event, "", command, verdict, details)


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
    killed_runs(profile)
    common = _common(profile.session, directory, command)
    entry = {"event": event, **common, "verdict": verdict, **details}
    if details.get("reason"):
        entry["reason"] = redact(details["reason"], os.environ)
    log_of(profile).append(entry)


def _common(session: str, directory: str, command: str) -> dict[str, str]:
    return {
        "session": session,
        "directory": redact(directory, os.environ),
        "command": redact(command[: 2 * _MAX_COMMAND], os.environ)[:_MAX_COMMAND],
    }


def _requested(command: str) -> list[Listed]:
    try:
        op = recognise(shlex.split(command) or [""])
    except ValueError:
        return []
    if op is None:
        return []
    names = (each.name for each in op.wanted)
    return [Listed(name, "", "requested", op.grammar.registry.name) for name in names]
