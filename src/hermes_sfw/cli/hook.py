"""`hook`: the guard as one of Hermes's shell hooks."""

from __future__ import annotations

import gc
import json
import os
import sys
from typing import Any

from ..guard.names import ORIGINAL_TEXT, TEXT_ARGUMENT, names_manager


def hook() -> int:
    """Answer the one event on stdin. The exit code is 2 to block the call, and else 0."""
    gc.disable()  # most of a call goes to imports, where the collector only costs time
    try:
        objection = _objection_to_stdin()
    finally:
        gc.freeze()
        gc.enable()
    if objection is None:
        return 0
    # Hermes 0.19 reads only the JSON, and later versions also the exit code.
    answer = {"decision": "block", "reason": objection, "action": "block", "message": objection}
    print(json.dumps(answer))
    return 2


def _objection_to_stdin() -> str | None:
    try:
        event = json.loads(sys.stdin.buffer.read().decode("utf-8-sig", "replace"))
        text = _text_of(event)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OSError) as error:
        return (
            f"blocked by hermes-sfw: the hook's input is malformed ({error!r:.200})."
            " It takes one JSON object with `tool_name` and `tool_input`."
        )
    try:
        return _objection(event, text) if text and not _is_from_the_plugin(event) else None
    except Exception as error:
        if not names_manager(text):
            return None
        return f"blocked by hermes-sfw: its guard failed ({error!r:.200}). Tell the user."


def _text_of(event: dict[str, Any]) -> str:
    tool, arguments = event["tool_name"], event["tool_input"]
    if not isinstance(tool, str):
        raise TypeError("`tool_name` is not a string")
    if tool not in TEXT_ARGUMENT:
        return ""
    key = TEXT_ARGUMENT[tool]
    text = arguments.get(key)
    if key == "data" and text is None:  # a poll, say, types nothing
        return ""
    if not isinstance(text, str):
        raise TypeError(f"`tool_input.{key}` is not a string")
    return text


def _is_from_the_plugin(event: dict[str, Any]) -> bool:
    """The plugin shows other guards an install that it is about to put behind the firewall."""
    extra = event.get("extra")
    trace = extra.get("middleware_trace") if isinstance(extra, dict) else None
    return isinstance(trace, list) and ORIGINAL_TEXT in trace


def _objection(event: dict[str, Any], command: str) -> str | None:
    from ..guard.decision import Action, Decision
    from ..guard.service import Guard, Text
    from ..hermes import compat, settings
    from ..tasks.prefix import without_ticket

    profile = settings.profile(str(event.get("session_id") or ""))
    local = compat.terminal_config()["env_type"] == "local"
    guard = Guard(lambda: profile, settings.Settings().load, local)
    text = Text(
        command,
        cwd=str(event.get("cwd") or os.getcwd()) if local else None,
        workdir=str(event["tool_input"].get("workdir") or ""),
        is_python=TEXT_ARGUMENT[event["tool_name"]] == "code",
    )
    # An exported setting would reach `exec`, which has no ticket here.
    brings_settings = "HERMES_SFW_" in command or "FIREWALL_TASK" in command
    decision = guard.decide(text, redirects=False, trust_own=not brings_settings)
    if decision.action is not Action.ROUTE:
        guard.log(text, decision)
    elif not local and all(site.call.name == "sfw" for site in decision.sites):
        return None
    elif brings_settings:
        reason = "a download cannot set HERMES_SFW_ variables. Leave them out."
        decision = Decision(Action.DENY, reason, packages=decision.packages)
        guard.log(text, decision)
    else:  # a shell hook cannot route in place, so the agent is sent to the routed form
        guard.log(text, decision._replace(action=Action.REDIRECT))
    return guard.objection(text, decision, lambda: without_ticket(command, decision.sites, local))
