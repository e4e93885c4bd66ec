"""Asks everyone else who has a say about a routed call: the other guards, and Hermes itself."""

from __future__ import annotations

import json
import shlex
from contextlib import suppress

from ..result import Refusal
from ..tasks.routes import Routes
from . import approval, other_guards
from .session import TerminalBusy
from .tool_call import ToolCall


def ask_other_guards(call: ToolCall, routes: Routes, hooks_see_original: bool) -> ToolCall | None:
    """Raise Refusal if one refuses the original text. Return their call, if one rewrites it.

    `hooks_see_original` is true where Hermes itself shows them the call before it is routed.
    """
    original = call.with_argument(routes.original(call.argument))
    wanted = original.args
    if not hooks_see_original:
        wanted = other_guards.consult(call.tool, original.args, call.session)
    # They know an install as a terminal call, and without an `sfw` in front.
    wrapped = [route for route in routes.within(call.argument) if route.wrapped]
    commands = [shlex.join(op.argv) for route in wrapped for op in route.ops]
    if call.process and not hooks_see_original:
        commands.append((call.process.keyboard.waiting + original.text.text).strip())
    for command in commands:
        _require_as_it_stands(command, call)
    return None if wanted == original.args else call.with_args(wanted)


def _require_as_it_stands(command: str, call: ToolCall) -> None:
    """Put a part of the call before the other guards. A part cannot take their rewrite."""
    arguments = {"command": command}
    if call.text.workdir:
        arguments["workdir"] = call.text.workdir
    wanted = other_guards.consult("terminal", arguments, call.session)
    if wanted != arguments:
        raise Refusal(
            f"another guard changes `{command}` to {json.dumps(wanted, default=str)}, and that"
            " cannot be applied to this call. Send the command as a terminal call of its own."
        )


def ask_hermes(call: ToolCall, routes: Routes) -> None:
    """Raise Refusal if Hermes would refuse the original text, or its backend has no sfw."""
    if call.tool == "terminal":
        original = routes.original(call.argument)
        approval.carry_over(original, call.argument, call.text.directory, call.session)
    if not call.session.local:
        from . import remote

        with suppress(TerminalBusy):  # without sfw, the routed command fails by itself
            remote.require_sfw(call.session)
