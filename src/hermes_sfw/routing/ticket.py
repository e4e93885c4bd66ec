"""A ticket: the private file that carries the plugin's settings to `exec`, and results back.

Its first line is the Ticket. Each later line is `[pid, null]` when a process starts a download,
or `[pid, result]` when that download has been judged.
"""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from ..config import SFWConfig
from ..ecosystems import recognise
from ..ecosystems.model import Task
from ..profile import Profile
from ..result import Finding, Refusal, SFWResult, Verdict, restored, stored
from ..runtime.process import is_alive


class Ticket(NamedTuple):
    """What the plugin tells `exec`."""

    config: SFWConfig
    profile: Profile
    tasks: Sequence[Task] = ()  # what a script starts, for when `exec` cannot read it again


def write(path: str, ticket: Ticket) -> None:
    """Make a new ticket that only this user can read."""
    tasks = [[task.op.argv, task.cwd, dict(task.env)] for task in ticket.tasks]
    document = [dataclasses.asdict(ticket.config), ticket.profile, tasks]
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        file.write(json.dumps(document) + "\n")


def read(path: str) -> Ticket:
    """What the plugin wrote. Raises Refusal."""
    try:
        with open(path) as file:
            config, profile, listed = json.loads(file.readline())
        tasks = [Task(op, cwd, env) for argv, cwd, env in listed if (op := recognise(argv))]
        return Ticket(SFWConfig(**config), Profile(*profile), tasks)
    except (OSError, ValueError, TypeError) as error:
        raise Refusal(
            f"the ticket cannot be read ({error}). Run the command again without the prefix."
        ) from None


def add_start(path: str) -> None:
    """Note that this process has started a download."""
    _append(path, os.getpid(), None)


def add_result(path: str, result: SFWResult) -> None:
    """Note the result of this process's download."""
    _append(path, os.getpid(), result)


def results(path: str, command: str) -> list[SFWResult]:
    """The results in the order of their arrival: a later call gives the same list, or more.

    A process that died without giving a result counts as an interrupted `command`.
    """
    found, owing = _history(path)
    dead = [pid for pid in owing if not is_alive(pid)]
    if not dead:
        return found
    found, owing = _history(path)  # it may have reported just before it ended
    for pid in owing.intersection(dead):
        found.append(_killed(command))
        _append(path, pid, found[-1])
    return found


def is_running(path: str) -> bool:
    """Whether a download with this ticket is still going on."""
    _, owing = _history(path)
    return any(map(is_alive, owing))


def _killed(command: str) -> SFWResult:
    reason = "it was killed before sfw could report, so what arrived is unchecked"
    return SFWResult(
        success=False,
        verdict=Verdict.INTERRUPTED.value,
        command=command,
        findings=[Finding("interrupted", reason=reason)],
        advice="Run the install again.",
    )


def _append(path: str, pid: int, result: SFWResult | None) -> None:
    line = json.dumps([pid, result and stored(result)]) + "\n"
    with suppress(OSError), open(os.open(path, os.O_WRONLY | os.O_APPEND), "wb", 0) as file:
        file.write(line.encode())


def _history(path: str) -> tuple[list[SFWResult], set[int]]:
    """The results, and the processes that still owe one."""
    found: list[SFWResult] = []
    owing: set[int] = set()
    with suppress(FileNotFoundError), open(path) as file:
        for line in file.readlines()[1:]:
            with suppress(ValueError):  # a line that is still being written
                pid, result = json.loads(line)
                if result:
                    found.append(restored(result))
                    owing.discard(pid)
                else:
                    owing.add(pid)
    return found, owing
