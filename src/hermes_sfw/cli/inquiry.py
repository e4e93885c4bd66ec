"""How `scan` and `recheck` show what sfw has said."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Mapping
from typing import Any

from ..history.inquiry import Outcome
from ..history.problems import Problems
from ..managers.model import Release
from ..managers.names import plain_version
from ..policy.locks import key
from .console import Console


def exit_code(outcome: Outcome) -> int:
    """1 for a bad package, and 2 for a check in doubt."""
    return 1 if outcome.bad else 2 if outcome.doubt else 0


def as_json(outcome: Outcome, console: Console) -> dict[str, Any]:
    """The keys that both have."""
    new = set(outcome.new)
    problems = (
        Problems(console.config, console.profile, console.name).open("9") if outcome.bad else []
    )

    def described(release: Release) -> dict[str, Any]:
        name, directory = outcome.subjects[release]
        package = {"name": name, "version": release.version, "ecosystem": release.registry}
        labels = ((each, *each.subject.rpartition("@")[::2]) for each in problems)
        same = key(name), plain_version(release.version)
        held = [
            {"directory": each.directory, "state": each.state, "next_step": each.next_step}
            for each, other, version in labels
            if (key(other), plain_version(version)) == same
        ]
        return {**package, "directory": directory, "new": release in new, "held": held}

    def with_status(name: str) -> list[dict[str, Any]]:
        return [described(r) for r, entry in outcome.bad.items() if entry.status.name == name]

    return {
        "trusted": not outcome.doubt,
        "error": outcome.doubt or None,
        "checked": len(outcome.subjects) - len(outcome.unanswered),
        "skipped": outcome.skipped,
        "blocked": with_status("BLOCKED"),
        "flagged": with_status("FLAGGED"),
        "removed": list(map(described, outcome.removed)),
        "warnings": [finding.reason for finding in outcome.failures],
    }


def findings(report: Mapping[str, Any], program: str) -> Iterator[str]:
    """The lines for all but the last word."""
    for kind in ("blocked", "flagged"):
        for package in report[kind]:
            start = f"{'newly ' * package['new']}{kind}: {_label(package)}"
            for each in package["held"]:
                yield f"{start}, {each['state']} in {each['directory']}"
                yield f"    {each['next_step']}"
            if not package["held"]:
                yield f"{start}, last seen in {package['directory'] or 'the terminal'}"
                yield f"    Run `{program} exposed {shlex.quote(_label(package))}`."
    for package in report["removed"][:10]:
        yield f"warning: the registry no longer has {_label(package)}, as when it removes malware"
    if len(report["removed"]) > 10:
        yield f"warning: nor {len(report['removed']) - 10} more, which --json names"
    yield from (f"warning: {each}" for each in report["warnings"])
    if report["skipped"]:
        yield f"{report['skipped']} package(s) were not asked about: they may be private."


def _label(package: Mapping[str, Any]) -> str:
    return f"{package['name']}@{package['version']}"
