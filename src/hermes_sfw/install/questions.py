"""The two ways to ask sfw about packages that came without passing it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ..firewall.gateway import Gateway
from ..firewall.report import Report
from ..firewall.sfw import Question
from ..managers.model import Machine, Release
from ..profile import Profile
from ..runtime.process import Supervision
from .output import Sighting


class Replies(NamedTuple):
    """What came of asking sfw about some releases."""

    problems: Mapping[Release, str]  # why each one that did not pass did not
    report: Report | None = None  # of a start of sfw that was only for the questions


Ask = Callable[[Sequence[Sighting]], Replies]


def asking_through(gateway: Gateway) -> Ask:
    """Asks the sfw that a download goes through."""
    return lambda sightings: Replies(_by_release(gateway.ask(_questions(sightings))))


def asking_alone(sfw: str, machine: Machine, profile: Profile, how: Supervision) -> Ask:
    """Starts sfw for the questions alone, where there is no relay."""

    def ask(sightings: Sequence[Sighting]) -> Replies:
        from ..firewall.ask import ask

        program = sightings[0].owner.name
        answers = ask(_questions(sightings), sfw, program, machine, profile, how)
        return Replies(_by_release(answers.unanswered), answers.report)

    return ask


def _questions(sightings: Sequence[Sighting]) -> list[Question]:
    return [Question(each.owner.registry, each.spelled) for each in sightings]


def _by_release(problems: Mapping[Question, str]) -> dict[Release, str]:
    return {registry.release(package): why for (registry, package), why in problems.items()}
