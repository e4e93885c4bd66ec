"""Hermes's dangerous-command approval, always applied to the text that the agent wrote."""

from __future__ import annotations

from ..result import Refusal
from . import compat
from .session import Session


def require(command: str, session: Session) -> None:
    """Raise Refusal unless Hermes approves of the command. The user may be asked."""
    try:
        # The plugin host has no user to ask, so Hermes would make up the answer.
        unasked = compat.concerns(command).warnings if compat.is_plugin_host() else ()
        refusal = None if unasked else compat.ask_approval(command, session.config)
    except Exception as error:
        raise Refusal(
            f"Hermes's approval system is unavailable ({error!r:.200}), so nothing was run."
            " Ask the user to run `hermes sfw doctor`."
        ) from None
    if unasked:
        raise Refusal(
            f"this command needs the user's approval ({unasked[0]}), and under"
            " `plugins.isolation: host` the plugin cannot ask for it. Run the install as a plain"
            " command of its own, or ask the user to set `plugins.isolation: in_process`."
        )
    if refusal:
        raise Refusal(f"approval was not given: {refusal}")


def carry_over(original: str, routed: str, directory: str | None, session: Session) -> None:
    """Raise Refusal if Hermes would refuse `original`, although the terminal will see `routed`.

    The terminal checks the routed text itself. Where that puts the same question to the user, it
    is left to the terminal, so that the user is asked once.
    """
    if directory and (objection := compat.gateway_objection(original, directory, session.task)):
        raise Refusal(objection)
    try:
        before, after = compat.concerns(original), compat.concerns(routed)
    except Exception:  # another version of Hermes: the user may be asked twice
        require(original, session)
        return
    if after.forbidden and not before.forbidden:
        raise Refusal(
            f"the user's deny rule {after.forbidden!r} matches the prefix that puts this command"
            " behind the firewall. Use the sfw tool, or ask the user to narrow the rule."
        )
    same_question = before.warnings and before.warnings == after.warnings
    if before.forbidden or not same_question:
        require(original, session)
