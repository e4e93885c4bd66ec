"""A ticket: the private file that carries the plugin's settings to `exec`."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from typing import NamedTuple

from ..config import SFWConfig
from ..profile import Profile
from ..result import Refusal


class Ticket(NamedTuple):
    """What the plugin tells `exec`."""

    config: SFWConfig
    profile: Profile
    mailbox: str = ""  # for the results; there is none if the plugin did not start `exec`
    typed: Sequence[str] = ()  # the command's words as the agent wrote them, with nothing expanded
    is_task: bool = False  # the command, or a file that it runs, mentions a manager


def write(path: str, ticket: Ticket) -> None:
    """Make a new ticket that only this user can read."""
    defaults = vars(SFWConfig())  # they are left out, since checking a value takes `exec` time
    changed = {name: each for name, each in vars(ticket.config).items() if each != defaults[name]}
    document = [changed, *ticket[1:]]
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        file.write(json.dumps(document) + "\n")


def read(path: str) -> Ticket:
    """What the plugin wrote. Raises Refusal."""
    try:
        with open(path) as file:
            config, profile, mailbox, typed, is_task = json.loads(file.readline())
        whose = Profile(*profile)
        whose = whose._replace(steps=tuple(whose.steps))
        return Ticket(SFWConfig(**config), whose, mailbox, tuple(typed), is_task)
    except (OSError, ValueError, TypeError) as error:
        raise Refusal(
            f"the ticket cannot be read ({error}). Run the command again without the prefix."
        ) from None
