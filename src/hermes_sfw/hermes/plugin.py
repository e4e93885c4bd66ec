"""Registration, and the callbacks' last line of defence: Hermes 0.19 runs on when one raises."""

from __future__ import annotations

import json
import logging
import os
import threading
from collections.abc import Callable, Mapping
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from ..guard.names import names_manager
from .schema import SCHEMA

if TYPE_CHECKING:
    from .gate import Gate

logger = logging.getLogger(__name__)
WATCHED = ("terminal", "process", "process_manage", "execute_code")
_HELP = "Socket Firewall: doctor, explain, log, status"


class Plugin:
    """Everything heavy is imported on first use, so that Hermes starts as fast as without it."""

    def __init__(self, ctx: Any) -> None:
        self._ctx = ctx
        self._gate: Gate | None = None
        self._lock = threading.Lock()
        self._admitted: ContextVar[tuple[str, str]] = ContextVar("admitted", default=("", ""))
        self.routes_in_place = False

    def register(self) -> None:
        offers = self._offers
        if not offers("register_hook", "pre_tool_call", self.pre_tool_call):
            logger.warning(
                "hermes-sfw: this host has no hooks, so terminal installs are NOT guarded"
            )
        self.routes_in_place = offers(
            "register_middleware", "tool_execution", self.tool_execution
        ) and offers("register_middleware", "tool_request", self.tool_request)
        offers("register_hook", "pre_llm_call", self.pre_llm_call)
        self._ctx.register_tool(
            name="sfw", toolset="sfw", schema=SCHEMA, handler=self.tool, emoji="🛡️"
        )
        offers("register_command", "sfw", self.slash, _HELP + ", unlock", "COMMAND")
        offers("register_cli_command", "sfw", _HELP, _take_everything, self.command_line)

    def _offers(self, method: str, *arguments: object) -> bool:
        try:
            getattr(self._ctx, method)(*arguments)
        except Exception as error:
            logger.info("hermes-sfw: %s(%s) is unavailable: %s", method, arguments[0], error)
            return False
        return True

    @property
    def gate(self) -> Gate:
        with self._lock:
            if self._gate is None:
                from .gate import Gate

                self._gate = Gate(self._ctx, self.routes_in_place)
                if self.routes_in_place:  # every plugin has loaded by now, so this one comes last
                    self._offers("register_middleware", "tool_execution", self.tool_execution)
            return self._gate

    def tool(self, args: object = None, **ids: Any) -> str:
        try:
            from .tool import handle

            result = handle(self.gate, args, ids)
        except Exception as error:
            logger.exception("hermes-sfw: the tool failed")
            advice = (
                f"hermes-sfw failed ({error!r:.200}). Tell the user; do not install another way."
            )
            result = {"success": False, "verdict": "firewall_error", "advice": advice}
            result |= {"blocked": [], "installed": [], "findings": []}
        return json.dumps(result, ensure_ascii=False)

    def tool_request(
        self, tool_name: str = "", args: Any = None, **ids: Any
    ) -> dict[str, Any] | None:
        try:
            routed = self.gate.route(tool_name, args, ids) if tool_name in WATCHED else None
        except Exception:
            logger.exception("hermes-sfw: routing failed; the hook will block the download")
            return None
        return {"args": routed, "source": "hermes-sfw"} if routed else None

    def pre_tool_call(
        self, tool_name: str = "", args: Any = None, **ids: Any
    ) -> dict[str, str] | None:
        try:
            message = self.gate.objection(tool_name, args, ids) if tool_name in WATCHED else ""
        except Exception as error:
            message = after_failure(args, error)
        return {"action": "block", "message": message} if message else None

    def tool_execution(
        self, *, tool_name: str, args: Any, next_call: Callable[[Any], Any], **ids: Any
    ) -> Any:
        """Looks again, since a hook's block can be hidden, or the arguments changed after it.

        A call passes here once more after the other plugins' middleware, which can change it too.
        """
        if tool_name not in WATCHED:
            return next_call(args)
        seen, earlier = (tool_name, repr(args)), self._admitted.get()
        with ExitStack() as running:
            message, finish = "", None
            try:
                if earlier[0] != tool_name:
                    message, finish = self.gate.admit(tool_name, args, ids, running)
                elif earlier != seen:
                    message = self.gate.objection(tool_name, args, ids)
            except Exception as error:
                message = after_failure(args, error)
            if message:
                return json.dumps({"error": message}, ensure_ascii=False)
            running.callback(self._admitted.reset, self._admitted.set(seen))
            result = next_call(args)
        return finish(result) if finish else result

    def pre_llm_call(self, task_id: str = "", session_id: str = "", **_: Any) -> object:
        """The notice that a background command has ended holds only the tail of its output."""
        news = self._gate.outcomes.untold(task_id, session_id) if self._gate else []
        if not news:
            return None
        from .verdicts import notice

        return {"context": notice(news)}

    def slash(self, text: str = "") -> str:
        from ..cli.chat import answer

        return answer(text)

    def command_line(self, parsed: Any) -> None:
        from ..cli import main

        raise SystemExit(main(parsed.words, "hermes sfw"))


def _take_everything(parser: Any) -> None:
    parser.add_argument("words", nargs="...", help="`hermes sfw help` lists the commands")
    parser.prefix_chars = "+"  # so that --help and --version reach our own parser


def after_failure(args: object, error: Exception) -> str:
    """Block what names a manager, and let the rest run."""
    logger.error("hermes-sfw: the guard failed", exc_info=error)
    if _is_switched_off():
        return ""
    values = args.values() if isinstance(args, Mapping) else [args]
    if not any(names_manager(str(value)) for value in values):
        return ""
    return (
        f"blocked by hermes-sfw: its guard failed ({error!r:.200}) on text that names a package"
        " manager. Use the sfw tool for installs, and ask the user to run `hermes sfw doctor`."
    )


def _is_switched_off() -> bool:
    with suppress(Exception):
        from . import settings

        return settings.Settings().load(settings.profile()).guard == "off"
    switches = (os.environ.get(f"HERMES_SFW_{name}", "") for name in ("GUARD", "ENFORCE_DIRECT"))
    return any(value.strip().lower() in ("off", "0", "false", "no") for value in switches)
