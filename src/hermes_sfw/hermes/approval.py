"""Hermes's dangerous-command approval, always asked about the text that the agent wrote."""

from __future__ import annotations

from contextlib import ExitStack
from importlib import import_module
from typing import Any, NamedTuple

from ..result import Refusal
from .session import Session


def require(command: str, session: Session) -> None:
    try:
        terminal = import_module("tools.terminal_tool")
        sees_host = getattr(terminal, "_docker_has_host_access", lambda _: True)
        answer = import_module("tools.approval").check_all_command_guards(
            command,
            session.config["env_type"],
            approval_callback=terminal._get_approval_callback(),
            has_host_access=sees_host(session.config),
        )
        approved = answer.get("approved")
        message = answer.get("message") or answer.get("description")
    except Exception as error:
        raise Refusal(
            f"Hermes's approval system is unavailable ({error!r:.200}), so nothing was run."
            " Ask the user to run `hermes sfw doctor`."
        ) from None
    if approved is not True:
        raise Refusal(f"approval was not given: {message or 'the command was denied'}")


def carry_over(original: str, routed: str, session: Session, running: ExitStack) -> None:
    """Give routed text the answer that the original gets, with one question at most.

    The terminal checks the routed text itself. Hermes lets a single command through by its exact
    text, so that one is listed while it runs. For a longer text, the terminal's own question
    serves whenever it is the same question.
    """
    try:
        rules = import_module("tools.approval")
        before, after = _concerns(rules, original), _concerns(rules, routed)
        single = not rules._has_allowlist_shell_operator(routed)
        listed, add = rules._permanent_approved, rules.approve_permanent
    except Exception:  # another version of Hermes: the user may be asked twice
        require(original, session)
        return
    if after.denied and not before.denied:
        raise Refusal(
            f"the user's deny rule {after.denied!r} matches the prefix that puts this command"
            " behind the firewall. Use the sfw tool, or ask the user to narrow the rule."
        )
    if single or before.denied or before != after or not any(after):
        require(original, session)
    if single and any(after):
        add(routed.strip())
        running.callback(listed.discard, routed.strip())


class _Concerns(NamedTuple):
    denied: str
    pattern: str
    scanned: str


def _concerns(rules: Any, text: str) -> _Concerns:
    denied = rules._match_user_deny_rule(text) or rules.detect_hardline_command(text)[1] or ""
    if rules.is_approval_bypass_active():
        return _Concerns(denied, "", "")
    scan = import_module("tools.tirith_security").check_command_security(text)
    found = [finding.get("rule_id") for finding in scan["findings"]]
    scanned = "" if scan["action"] == "allow" else repr(found)
    return _Concerns(denied, rules.detect_dangerous_command(text)[1] or "", scanned)
