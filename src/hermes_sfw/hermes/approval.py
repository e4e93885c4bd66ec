"""Hermes's dangerous-command approval, always asked about the text that the agent wrote."""

from __future__ import annotations

from importlib import import_module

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
        approved, message = answer.get("approved"), answer.get("message") or answer.get(
            "description"
        )
    except Exception as error:
        raise Refusal(
            f"Hermes's approval system is unavailable ({error!r:.200}), so nothing was run."
            " Ask the user to run `hermes sfw doctor`."
        ) from None
    if approved is not True:
        raise Refusal(f"approval was not given: {message or 'the command was denied'}")


def terminal_will_ask(original: str, routed: str) -> bool:
    """Whether the terminal's own check raises the same question, so that it is asked only once."""
    try:
        rules = import_module("tools.approval")
        if rules.detect_hardline_command(original)[0] or rules._match_user_deny_rule(original):
            return False
        flagged = rules.detect_dangerous_command(original)
        return bool(flagged[0]) and flagged == rules.detect_dangerous_command(routed)
    except Exception:
        return False
