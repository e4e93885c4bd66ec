"""`exec` as a command: gives it the settings and the `run` command that only the CLI knows."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..result import SFWResult
from ..tasks import execute as routing
from ..tasks.ticket import Ticket


def execute(words: Sequence[str]) -> int:
    """Run `hermes-sfw exec WORDS`."""
    return routing.execute(words, _own_settings, _run)


def _own_settings() -> Ticket:
    from ..hermes import settings

    profile = settings.profile()
    return Ticket(settings.Settings().load(profile), profile)


def _run(words: Sequence[str], given: Ticket, on_result: Callable[[SFWResult], None]) -> int:
    from .commands import dispatch
    from .console import Console

    console = Console.for_shell("hermes-sfw", (given.config, given.profile))
    code = dispatch(words, console._replace(on_result=on_result))
    print(end="", flush=True)  # `exec` ends without Python's clearing up
    return code
