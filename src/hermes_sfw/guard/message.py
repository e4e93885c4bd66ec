"""What the agent is told, and the routed form of a command."""

from __future__ import annotations

import json
import os
import shlex
import sys
from collections.abc import Iterable

from ..shell.edit import insert
from .decision import Decision
from .sites import Site

ENTRY = os.path.join(os.path.dirname(os.path.dirname(os.path.realpath(__file__))), "__main__.py")


def with_prefixes(text: str, prefixes: Iterable[tuple[Site, str]]) -> str:
    return insert(text, [(site.spot, prefix) for site, prefix in prefixes])


def without_ticket(text: str, decision: Decision, local: bool = True) -> str:
    """Routed so that it works from any shell, with the settings that the command line finds."""
    prefix = shlex.join([sys.executable, "-I", ENTRY, "exec", "--"] if local else ["sfw"]) + " "
    return with_prefixes(text, [(site, prefix) for site in decision.sites])


def denial(reason: str) -> str:
    return f"blocked by hermes-sfw: {reason}"


def redirect(decision: Decision, workdir: str = "") -> str:
    workdir = (
        os.path.join(workdir, decision.workdir) if decision.workdir[:1] != "~" else decision.workdir
    )
    arguments = {"action": "run", "command": decision.tool_command}
    call = f"sfw action=run command={quoted(decision.tool_command)}"
    if workdir:
        arguments["workdir"] = workdir = workdir.removesuffix("/") or "/"
        call += f" workdir={quoted(workdir)}"
    return (
        f"dependency operation blocked by hermes-sfw. run it with the sfw tool instead:\n{call}\n"
        "If sfw is not among your tools, reach it through tool_call: "
        + json.dumps({"name": "sfw", "arguments": arguments}, ensure_ascii=False)
    )


def not_routed(routed: str) -> str:
    return denial(
        f"this download would not go through the firewall. Run it in this form:\n{routed}"
    )


def quoted(text: str) -> str:
    """Always in quotes, unlike `shlex.quote`."""
    return "'" + text.replace("'", "'\\''") + "'"
