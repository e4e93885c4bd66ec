"""The private file through which the plugin hands `exec` its settings and gets results back."""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from .config import SFWConfig
from .ecosystems import recognise
from .ecosystems.common.model import Task
from .profile import Profile
from .result import Finding, Refusal, SFWResult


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


def add(path: str, result: SFWResult | None = None) -> None:
    """Without a result: this process has started a download. The verdict is printed too."""
    entry = json.dumps([os.getpid(), result and summary(result)])
    with suppress(OSError), open(os.open(path, os.O_WRONLY | os.O_APPEND), "wb", 0) as file:
        file.write(entry.encode() + b"\n")


def summary(result: SFWResult) -> dict[str, Any]:
    return {key: v for key, v in result.to_dict().items() if key not in ("stdout", "stderr")}


def results(path: str, command: str) -> list[Mapping[str, Any]]:
    found, running = [], set()
    with suppress(FileNotFoundError), open(path) as file:
        for pid, result in _entries(file.readlines()[1:]):
            running.add(pid)
            if result:
                found.append(result)
                running.remove(pid)
    if not all(map(_alive, running)):
        reason = "it was killed before sfw could report, so what arrived is unchecked"
        findings, advice = [Finding("interrupted", reason=reason)], "Run the install again."
        killed = SFWResult(False, "interrupted", command, findings=findings, advice=advice)
        found.append(summary(killed))
    return found


def _entries(lines: Iterable[str]) -> Iterable[Any]:
    for line in lines:
        with suppress(ValueError):
            yield json.loads(line)


def _alive(pid: int) -> bool:
    try:
        os.kill(pid, 0)
        with suppress(FileNotFoundError), open(f"/proc/{pid}/stat") as file:
            return file.read().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
    return True
