"""Registers the tool, the commands and the guard's callbacks with Hermes."""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from . import compat
from .callbacks import InProcessCallbacks, offer
from .isolated import IsolatedCallbacks
from .schema import HOW_TO_INSTALL, HOW_TO_INSTALL_ISOLATED, SCHEMA

logger = logging.getLogger(__name__)
_HELP = "Socket Firewall: report, doctor, recheck, exposed, explain, log, status"


class Plugin:
    """Everything heavy is imported on first use, so that Hermes starts as fast as without it."""

    def __init__(
        self,
        ctx: Any,
        command_line: Callable[[Sequence[str], str], int],
        chat: Callable[[str], str],
    ) -> None:
        self._ctx, self._command_line, self._chat = ctx, command_line, chat
        self._isolated = compat.is_plugin_host()
        self._callbacks = IsolatedCallbacks(ctx) if self._isolated else InProcessCallbacks(ctx)

    def register(self) -> None:
        """Register all that this Hermes has a place for. Only the tool is required."""
        ctx = self._ctx
        self._callbacks.register()
        ctx.register_tool(name="sfw", toolset="sfw", schema=SCHEMA, handler=self.tool, emoji="🛡️")
        _link_the_dashboard_tab()
        advice = HOW_TO_INSTALL_ISOLATED if self._isolated else HOW_TO_INSTALL
        offer(ctx, "register_system_prompt_section", "hermes-sfw", advice)
        offer(ctx, "register_command", "sfw", self.slash, _HELP + ", unlock, allow", "COMMAND")
        if not self._isolated:
            offer(ctx, "register_cli_command", "sfw", _HELP, _take_everything, self.command_line)

    def tool(self, args: object = None, **ids: Any) -> str:
        """The `sfw` tool's handler."""
        try:
            from .tool import handle

            result = handle(self._callbacks.gate, args, ids)
        except Exception as error:
            logger.exception("hermes-sfw: the tool failed")
            advice = (
                f"hermes-sfw failed ({error!r:.200}). Tell the user; do not install another way."
            )
            result = {"success": False, "verdict": "firewall_error", "advice": advice}
            result |= {"blocked": [], "installed": [], "findings": []}
        return json.dumps(result, ensure_ascii=False, separators=(",", ":"))

    def slash(self, text: str = "") -> str:
        """`/sfw` in chat."""
        return self._chat(text)

    def command_line(self, parsed: Any) -> None:
        """`hermes sfw` in a shell."""
        raise SystemExit(self._command_line(parsed.words, "hermes sfw"))


def _link_the_dashboard_tab() -> None:
    """The dashboard looks for tabs in `plugins/` alone, where pip puts nothing."""
    if not (__name__.startswith("hermes_sfw.") and (home := compat.home())):
        return
    tab = os.path.join(os.path.dirname(os.path.dirname(os.path.realpath(__file__))), "dashboard")
    link = f"{home}/plugins/hermes-sfw-tab/dashboard"
    with suppress(OSError):
        if os.path.realpath(link) != tab:
            os.makedirs(os.path.dirname(link), exist_ok=True)
            if os.path.islink(link):
                os.remove(link)
            os.symlink(tab, link)


def _take_everything(parser: Any) -> None:
    parser.add_argument("words", nargs="...", help="`hermes sfw help` lists the commands")
    parser.prefix_chars = "+"  # so that --help and --version reach our own parser
