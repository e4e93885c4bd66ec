"""The private file through which the plugin hands `exec` its settings and gets results back."""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from ..config import SFWConfig
from ..ecosystems import recognise
from ..ecosystems.model import Task
from ..profile import Profile
from ..result import Finding, Refusal, SFWResult


class Ticket(NamedTuple):
    config: SFWConfig
    profile: Profile
    tasks: Sequence[Task] = ()  # what a script starts, for when `exec` cannot read it again


def write(path: str, ticket: Ticket) -> None:
    tasks = [[task.op.argv, task.cwd, dict(task.env)] for task in ticket.tasks]
    document = [dataclasses.asdict(ticket.config), ticket.profile, tasks]
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        file.write(json.dumps(document) + "\n")


def read(path: str) -> Ticket:
    try:
        with open(path) as file:
            config, profile, listed = json.loads(file.readline())
        tasks = [Task(op, cwd, env) for argv, cwd, env in listed if (op := recognise(argv))]
        return Ticket(SFWConfig(**config), Profile(*profile), tasks)
    except (OSError, ValueError, TypeError) as error:
        raise Refusal(
            f"the ticket cannot be read ({error}). Run the command again without the prefix."
        ) from None


def add(path: str, result: SFWResult | None = None, pid: int = 0) -> None:
    """Without a result: this process has started a download. The verdict is printed too."""
    entry = json.dumps([pid or os.getpid(), result and summary(result)])
    with suppress(OSError), open(os.open(path, os.O_WRONLY | os.O_APPEND), "wb", 0) as file:
        file.write(entry.encode() + b"\n")


def summary(result: SFWResult) -> dict[str, Any]:
    return {key: v for key, v in result.to_dict().items() if key not in ("stdout", "stderr")}


def unchecked(reasons: Sequence[str]) -> SFWResult:
    findings = [Finding("unchecked", reason=reason) for reason in reasons]
    advice = "This was not checked by Socket Firewall (see findings). Say so when you report."
    return SFWResult(True, "unchecked", "", findings=findings, advice=advice)


def results(path: str, command: str) -> list[Mapping[str, Any]]:
    """In the order of their arrival: a later call gives the same list, or a longer one."""
    found, running = _history(path)
    dead = [pid for pid in running if not _alive(pid)]
    if not dead:
        return found
    found, running = _history(path)  # it may have reported just before it ended
    for pid in running.intersection(dead):
        reason = "it was killed before sfw could report, so what arrived is unchecked"
        findings, advice = [Finding("interrupted", reason=reason)], "Run the install again."
        killed = SFWResult(False, "interrupted", command, findings=findings, advice=advice)
        add(path, killed, pid)
        found.append(summary(killed))
    return found


def is_running(path: str) -> bool:
    return any(map(_alive, _history(path)[1]))


def _history(path: str) -> tuple[list[Mapping[str, Any]], set[int]]:
    """The results, and the processes that still owe one."""
    found, running = [], set()
    with suppress(FileNotFoundError), open(path) as file:
        for line in file.readlines()[1:]:
            with suppress(ValueError):
                pid, result = json.loads(line)
                running.add(pid)
                if result:
                    found.append(result)
                    running.remove(pid)
    return found, running


def _alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
        with suppress(FileNotFoundError), open(f"/proc/{pid}/stat") as file:
            return file.read().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
    return True
