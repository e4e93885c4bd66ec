"""Decides about a command while earlier ones, which may change directory, have yet to run.

Hermes's desktop app shows the guard a whole batch of commands before it runs the first.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

from ..shell.syntax import UNKNOWN
from .decision import Action, Decision, Rules, Situation, decide

_MAX_DIRECTORIES = 8
_SEND_AGAIN = (
    "what this command downloads depends on a directory or a file that cannot be known while"
    " other commands of its batch have yet to run. Send it again, as a call of its own."
)


def decide_after(
    queued: Sequence[str],
    text: str,
    directory_from: Callable[[str], str],
    situation: Situation,
    rules: Callable[[], Rules],
) -> Decision:
    """The decision in the directory where `queued` should end, if it is safe in the others too.

    `situation.cwd` is where the terminal is now, and `directory_from` applies the call's `workdir`.
    """
    places = map(directory_from, _directories(queued, situation, rules))
    *others, expected = (decide(text, situation._replace(cwd=place), rules) for place in places)
    if expected.action in (Action.DENY, Action.REDIRECT):
        return expected
    if expected.unseen_script or not all(_covers(expected, other) for other in others):
        return Decision(Action.DENY, _SEND_AGAIN)
    return expected


def _directories(
    queued: Sequence[str], situation: Situation, rules: Callable[[], Rules]
) -> list[str]:
    """Where the terminal may be afterwards, since any command may fail. The likeliest is last."""
    places = [situation.cwd or UNKNOWN]
    for command in queued:
        ends = [decide(command, situation._replace(cwd=place), rules).cwd for place in places]
        known = [end if end and os.path.isdir(end) else UNKNOWN for end in ends]
        places = [place for place in dict.fromkeys(places + known) if place != known[-1]]
        if len(places) > _MAX_DIRECTORIES:
            return [UNKNOWN]
        places.append(known[-1])
    return places


def _covers(chosen: Decision, other: Decision) -> bool:
    """Whether acting on `chosen` does all that `other` asks for."""
    routed = {site.spot.offset for site in chosen.sites}
    return (
        other.action is not Action.DENY
        and all(site.spot.offset in routed for site in other.sites)
        and set(other.notes) <= set(chosen.notes)
    )
