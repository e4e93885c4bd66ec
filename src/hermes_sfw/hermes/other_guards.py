"""Lets other plugins' hooks and the user's shell hooks judge the text that the agent wrote.

Left to Hermes, they would see only our prefix or the `sfw` tool, and know neither.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..guard.names import ORIGINAL_TEXT
from ..managers import files
from ..result import Refusal
from . import compat
from .session import Session
from .settings import NAME


class OtherGuardRefusal(Refusal):
    """Another guard refused the call. The message is its own."""


def consult(tool: str, arguments: Mapping[str, Any], session: Session) -> Mapping[str, Any]:
    """Put a call before the other guards, and return its arguments as they want them.

    Raises Refusal when one refuses, or asks for an approval that is not given.
    """
    if compat.is_plugin_host():
        _require_none()
        return arguments
    try:
        answer = compat.ask_hooks(tool, arguments, session.ids, ORIGINAL_TEXT)
    except Exception as error:
        raise Refusal(
            f"Hermes's other guards could not be asked ({error!r:.200}), so nothing was run."
            " Ask the user to run `hermes sfw doctor`."
        ) from None
    if answer.refusal is not None:
        raise OtherGuardRefusal(answer.refusal)
    return answer.arguments


def configured() -> list[str]:
    """The other plugins and the shell hooks in Hermes's configuration. Any may be a guard."""
    config = compat.config()
    plugins = files.table(config, "plugins").get("enabled") or []
    names = [f"the plugin {name}" for name in plugins if name != NAME]
    if files.table(config, "hooks").get("pre_tool_call"):
        names.append("a shell hook")
    return names


def _require_none() -> None:
    if others := configured():
        raise Refusal(
            f"under `plugins.isolation: host`, the plugin cannot let {others[0]} judge this"
            " command. Run the manager's own command in the terminal, where every guard sees it"
            " and it is routed through the firewall."
        )
