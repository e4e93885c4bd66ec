"""Asks everyone else who has a say about a routed call: the other guards, and Hermes itself."""

from __future__ import annotations

import shlex
from contextlib import suppress

from ..routing.routes import Routes
from . import approval, other_guards
from .session import TerminalBusy
from .tool_call import ToolCall


def ask_other_guards(call: ToolCall, routes: Routes, seen_by_others: bool) -> ToolCall | None:
    """Raise Refusal if one refuses the original text. Return their call, if one rewrites it.

    `seen_by_others`: Hermes itself shows them the call before it is routed.
    """
    original = call.with_argument(routes.original(call.argument))
    wanted = original.args
    if not seen_by_others:
        wanted = other_guards.consult(call.tool, original.args, call.session)
    # They know an install as a terminal call, and without an `sfw` in front.
    wrapped = [route for route in routes.within(call.argument) if route.wrapped]
    commands = [shlex.join(op.argv) for route in wrapped for op in route.ops]
    if call.process and not seen_by_others:
        commands.append((call.process.keyboard.waiting + original.text.text).strip())
    for command in commands:
        other_guards.consult("terminal", {"command": command}, call.session)
    return None if wanted == original.args else call.with_args(wanted)


def ask_hermes(call: ToolCall, routes: Routes) -> None:
    """Raise Refusal if Hermes would refuse the original text, or its backend has no sfw."""
    if call.tool == "terminal":
        original = routes.original(call.argument)
        approval.carry_over(original, call.argument, call.text.directory, call.session)
    if not call.session.local:
        from . import remote

        with suppress(TerminalBusy):  # without sfw, the routed command fails by itself
            remote.require_sfw(call.session)
