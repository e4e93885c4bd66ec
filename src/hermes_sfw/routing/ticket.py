"""A ticket: the private file that carries the plugin's settings to `exec`."""

from __future__ import annotations

import dataclasses
import json
import os
from collections.abc import Sequence
from typing import NamedTuple

from ..config import SFWConfig
from ..ecosystems import recognise
from ..ecosystems.model import Task
from ..profile import Profile
from ..result import Refusal


class Ticket(NamedTuple):
    """What the plugin tells `exec`."""

    config: SFWConfig
    profile: Profile
    tasks: Sequence[Task] = ()  # what a script starts, for when `exec` cannot read it again
    typed: Sequence[str] = ()  # the command's words as the agent wrote them, with nothing expanded


def write(path: str, ticket: Ticket) -> None:
    """Make a new ticket that only this user can read."""
    tasks = [[task.op.argv, task.cwd, dict(task.env)] for task in ticket.tasks]
    document = [dataclasses.asdict(ticket.config), ticket.profile, tasks, ticket.typed]
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        file.write(json.dumps(document) + "\n")


def read(path: str) -> Ticket:
    """What the plugin wrote. Raises Refusal."""
    try:
        with open(path) as file:
            config, profile, listed, typed = json.loads(file.readline())
        tasks = [Task(op, cwd, env) for argv, cwd, env in listed if (op := recognise(argv))]
        whose = Profile(*profile)
        return Ticket(
            SFWConfig(**config), whose._replace(steps=tuple(whose.steps)), tasks, tuple(typed)
        )
    except (OSError, ValueError, TypeError) as error:
        raise Refusal(
            f"the ticket cannot be read ({error}). Run the command again without the prefix."
        ) from None
