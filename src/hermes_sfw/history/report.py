"""The report, as JSON values: the open problems, what was checked, and what has happened."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from . import projects
from .activity import Activity
from .log import AuditLog, timestamp
from .problems import Problem, Problems, ordered

MAX_RECORDS = 10_000  # that are counted, unless the user names a span


def report(
    problems: Problems, faults: Sequence[Problem], log: AuditLog, since: str, limit: int | None
) -> dict[str, Any]:
    """`faults` are those of the protection itself."""
    found = ordered([*faults, *problems.open(since)])
    try:
        activity = Activity(log.newest_first(), since, limit)
    except OSError:  # that is among the problems
        activity = Activity([], since)
    return {
        "all_well": not found,
        "protected": not faults,
        "attention": list(map(_as_json, found)),
        "checked": _checked(problems),
        **activity.to_dict(),
        "last_hash": problems.digest.last.get("hash", ""),
    }


def _as_json(problem: Problem) -> dict[str, Any]:
    entry = problem._asdict()
    subject, times = entry.pop("subject"), entry.pop("times")
    return {**entry, "subjects": [subject], "count": times}


def _checked(problems: Problems) -> dict[str, Any]:
    scans = [scan for scan in problems.scans if not scan.doubt]
    times = [timestamp(scan.time) for scan in scans]
    used = (
        project
        for project, directories in problems.known.logged_as.items()
        for directory in directories & problems.digest.last_install.keys()
        if projects.is_project(project) and not projects.is_for_tests(project, directory)
    )
    return {
        "projects": len(scans),
        "packages": sum(scan.checked for scan in scans),
        "skipped": sum(len(scan.private) for scan in scans),
        "oldest_scan": min(times, default=None),
        "last_scan": max(times, default=None),
        "last_recheck": problems.digest.last_recheck or None,
        "never_scanned": sorted(set(used) - {scan.directory for scan in problems.scans}),
    }
