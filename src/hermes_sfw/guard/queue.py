"""Decides about a command while earlier ones, which may change directory, have yet to run.

Hermes's desktop app shows the guard a whole batch of commands before it runs the first.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence

from ..shell.syntax import UNKNOWN
from .decision import Action, Decision, Rules, Situation, decide

_MAX_DIRECTORIES = 8
SEND_AGAIN = (
    "this command's directory or script cannot be known while other commands of its batch have yet"
    " to run, so the guard cannot tell whether it downloads. Send it again, as a call of its own."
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
        return Decision(Action.DENY, SEND_AGAIN)
    return expected


def _directories(
    queued: Sequence[str], situation: Situation, rules: Callable[[], Rules]
) -> list[str]:
    """Where the terminal may be afterwards, since any command may fail. The likeliest is last."""
    places = [situation.cwd or UNKNOWN]
    for command in queued:
        decisions = [decide(command, situation._replace(cwd=place), rules) for place in places]
        ends = [end for decision in decisions for end in (*decision.entered, decision.cwd)]
        known = [end if end and os.path.isdir(end) else UNKNOWN for end in ends]
        places = [place for place in dict.fromkeys(places + known) if place != known[-1]]
        if len(places) > _MAX_DIRECTORIES:
            return [UNKNOWN]
        places.append(known[-1])
    return places


def _covers(chosen: Decision, other: Decision) -> bool:
    """Whether acting on `chosen` does all that `other` asks for."""
    routed = {site.spot.offset for site in chosen.sites}
    script_is_unknown = other.unseen_script and other.cwd == UNKNOWN
    return (
        other.action is not Action.DENY
        and not script_is_unknown
        and all(site.spot.offset in routed for site in other.sites)
        and set(other.notes) <= set(chosen.notes)
    )
