"""What the agent is told when the guard steps in."""

from __future__ import annotations

import json

from .decision import Decision


def denial(reason: str) -> str:
    """The message for a call that is refused."""
    return f"blocked by hermes-sfw: {reason}"


def redirect(decision: Decision, workdir: str = "", is_first: bool = True) -> str:
    """The message that gives the call of the tool to make instead. `workdir` is the call's own."""
    arguments = {"action": "run", "command": decision.tool_command}
    call = f"sfw action=run command={quoted(decision.tool_command)}"
    if workdir:
        arguments["workdir"] = workdir = workdir.removesuffix("/") or "/"
        call += f" workdir={quoted(workdir)}"
    deferred = {"name": "sfw", "arguments": arguments}  # for a Hermes that does not list the tool
    if is_first:
        call += f"\nor tool_call: {json.dumps(deferred, ensure_ascii=False, separators=(',', ':'))}"
    return f"dependency operation blocked by hermes-sfw. run it with the sfw tool instead:\n{call}"


def not_routed(routed: str) -> str:
    """The message that gives the routed form of a command, when we could not put it in place."""
    return denial(
        f"what this downloads would not go through the firewall. Run it in this form:\n{routed}"
    )


def quoted(text: str) -> str:
    """Text as one shell word. It is always in quotes, unlike with `shlex.quote`."""
    return "'" + text.replace("'", "'\\''") + "'"
