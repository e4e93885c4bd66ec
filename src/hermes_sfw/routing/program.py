"""Starts the program that follows a routed command's downloads, outside the firewall."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cache

from ..audit import record
from ..pipeline.handover import Access, Handover
from ..pipeline.request import Request
from ..result import stopped_at_the_door
from ..runtime import borrowed, door, environment, shims
from ..runtime.temporary import Folder


def variables(handover: Handover, request: Request, env: Mapping[str, str]) -> dict[str, str]:
    """The program's variables. If they lead to a door, a process is left to keep it."""
    changes = handover.program.env
    if handover.access is Access.AS_FOUND:
        return environment.override(env, changes)
    own = borrowed.given_back(env)
    if handover.access is Access.OPEN:
        return environment.override(own, changes)

    folder = Folder.make("program")
    listener = door.Door(_report_once(request))
    listener.keep_for_program(folder)
    caches = request.profile.state(".cache", "closed") if request.config.isolated_cache else ""
    closed = environment.override(door.closed(own, listener.url, caches, handover.runners), changes)
    if handover.access is Access.ROUTED and request.routed:
        closed = shims.routing(closed, folder.path, request.routed.prefix)
    return borrowed.with_note(own, closed)


def _report_once(request: Request) -> Callable[[], None]:
    directory = request.caller.place().cwd

    @cache
    def report() -> None:
        result = stopped_at_the_door(request.command)
        record.intervention(request.profile, directory, request.command, "deny", str(result.error))
        if request.caller.on_result:
            request.caller.on_result(result)

    return report
