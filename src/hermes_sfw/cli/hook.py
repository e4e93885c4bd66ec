"""`hook`: the guard as one of Hermes's shell hooks."""

from __future__ import annotations

import gc
import json
import os
import sys
from functools import cache
from typing import Any

from ..guard.names import ORIGINAL_TEXT, TEXT_ARGUMENT, names_manager


def hook() -> int:
    """Most of a call goes to imports, where the collector only costs time, as it does at exit."""
    gc.disable()
    try:
        return _answer()
    finally:
        gc.freeze()
        gc.enable()


def _answer() -> int:
    try:
        event = json.loads(sys.stdin.buffer.read().decode("utf-8-sig", "replace"))
        tool, given = event["tool_name"], event["tool_input"]
        key = TEXT_ARGUMENT.get(tool)
        text = given.get(key) if key else ""
        text = "" if key == "data" and text is None else text  # only typing has any
        if not isinstance(tool, str) or not isinstance(text, str):
            raise TypeError(f"`tool_input.{key}` is not a string")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OSError) as error:
        return _block(
            f"blocked by hermes-sfw: the hook's input is malformed ({error!r:.200})."
            " It takes one JSON object with `tool_name` and `tool_input`."
        )
    try:
        objection = _objection(event, text) if text and not _is_from_the_plugin(event) else ""
    except Exception as error:
        failure = f"blocked by hermes-sfw: its guard failed ({error!r:.200}). Tell the user."
        objection = failure if names_manager(text) else ""
    return _block(objection) if objection else 0


def _is_from_the_plugin(event: dict[str, Any]) -> bool:
    """The plugin shows other guards an install that it is about to put behind the firewall."""
    return ORIGINAL_TEXT in ((event.get("extra") or {}).get("middleware_trace") or ())


def _block(reason: str) -> int:
    """Hermes 0.19 reads only the JSON, and later versions also the exit code."""
    print(json.dumps({"decision": "block", "reason": reason, "action": "block", "message": reason}))
    return 2


def _objection(event: dict[str, Any], text: str) -> str:
    from ..guard import calls, message
    from ..guard.decision import Action, Rules, Situation, decide
    from ..guard.service import log_decision, rules_for
    from ..hermes import settings

    tool, given = event["tool_name"], event["tool_input"]
    profile = settings.profile(str(event.get("session_id") or ""))
    local = os.environ.get("TERMINAL_ENV", "local") == "local"
    workdir = os.path.expanduser(str(given.get("workdir") or ""))
    cwd = os.path.normpath(os.path.join(str(event.get("cwd") or os.getcwd()), workdir))
    # An exported setting would reach `exec`, which has no ticket here.
    situation = Situation(cwd if local else None, False, trust_own="HERMES_SFW_" not in text)

    @cache
    def rules() -> Rules:
        return rules_for(settings.Settings().load(profile), profile, local)

    judge = calls.decide_code if TEXT_ARGUMENT[tool] == "code" else decide
    decision = judge(text, situation, rules)
    if decision.sites and not local and all(site.call.name == "sfw" for site in decision.sites):
        return ""
    if decision.action is Action.ROUTE and not situation.trust_own:
        reason = "a download cannot set HERMES_SFW_ variables. Leave them out."
        decision = decision._replace(action=Action.DENY, reason=reason)
    if decision.action is Action.ROUTE:
        log_decision(profile, cwd, text, decision._replace(action=Action.REDIRECT))
        return message.not_routed(message.without_ticket(text, decision, local))
    if decision.action is Action.DENY or decision.notes:
        log_decision(profile, cwd, text, decision)
    return message.denial(decision.reason) if decision.action is Action.DENY else ""
