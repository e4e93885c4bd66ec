"""The callbacks that Hermes calls, when the plugin runs in Hermes's own process.

None may raise, since Hermes 0.19 then runs the command unguarded.
"""

from __future__ import annotations

import json
import logging
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any

from ..guard.names import ORIGINAL_TEXT, TEXT_ARGUMENT, names_manager
from . import trail

if TYPE_CHECKING:
    from .gate import Gate, Ruling

logger = logging.getLogger(__name__)
Directive = dict[str, Any] | None


class Callbacks:
    """What both ways of running share. The gate is imported at the first call that needs it."""

    def __init__(self, ctx: Any) -> None:
        self._ctx = ctx
        self._gate: Gate | None = None
        self._lock = threading.Lock()

    def register(self) -> None:
        """Register the hooks and the middleware."""
        if not offer(self._ctx, "register_hook", "pre_tool_call", self.pre_tool_call):
            logger.warning(
                "hermes-sfw: this host has no hooks, so terminal installs are NOT guarded"
            )
        offer(self._ctx, "register_hook", "pre_llm_call", self.pre_llm_call)
        offer(self._ctx, "register_hook", "post_tool_call", self.post_tool_call)

    def register_last(self) -> None:
        """Register what must come after the other plugins' callbacks. All have loaded by now."""

    @property
    def gate(self) -> Gate:
        """The guard's state."""
        return self._gate or self.load()

    def load(self) -> Gate:
        """Import and make the gate, once."""
        with self._lock:
            if self._gate is None:
                from .gate import Gate

                self._gate = Gate(self._ctx)
                self.register_last()
            return self._gate

    def pre_tool_call(
        self, tool_name: str = "", args: Any = None, middleware_trace: Any = (), **ids: Any
    ) -> Directive:
        """Block a call that must not run as it stands."""
        if not is_watched(tool_name, middleware_trace):
            return None
        try:
            return self.check(tool_name, args, ids)
        except Exception as error:
            return block(after_failure(args, error))

    def check(self, tool: str, args: Any, ids: Mapping[str, Any]) -> Directive:
        """The hook's reply about a call that can run a command."""
        raise NotImplementedError

    def post_tool_call(self, tool_name: str = "", args: Any = None, **ids: Any) -> None:
        """Add the call to its conversation's trail."""
        trail.add(str(ids.get("session_id") or ids.get("task_id") or ""), str(tool_name), args)

    def pre_llm_call(self, task_id: str = "", session_id: str = "", **_: Any) -> Directive:
        """Start a turn with the bad news that no tool result has carried."""
        news = self._gate.outcomes.untold(task_id, session_id) if self._gate else []
        if not news:
            return None
        from .verdicts import notice

        return {"context": notice(news)}


class InProcessCallbacks(Callbacks):
    """Routes in `tool_request`, and admits the call and adds its verdict in `tool_execution`."""

    def __init__(self, ctx: Any) -> None:
        super().__init__(ctx)
        self._has_middleware = False
        # The call that is running, and its arguments as they were admitted.
        self._current: ContextVar[tuple[Ruling, str] | None] = ContextVar("call", default=None)

    def register(self) -> None:
        super().register()
        ctx = self._ctx
        if offer(ctx, "register_middleware", "tool_execution", self.tool_execution):
            self._has_middleware = offer(
                ctx, "register_middleware", "tool_request", self.tool_request
            )
        offer(ctx, "register_hook", "transform_tool_result", self.note_final_arguments)

    def register_last(self) -> None:
        if self._has_middleware:
            offer(self._ctx, "register_middleware", "tool_execution", self.tool_execution)
            offer(self._ctx, "register_hook", "pre_tool_call", self.last_hook)

    def tool_request(self, tool_name: str = "", args: Any = None, **ids: Any) -> Directive:
        """Put our prefix before each download. Another plugin can undo that."""
        try:
            routed = self.gate.route(tool_name, args, ids) if is_watched(tool_name) else None
        except Exception:
            logger.exception("hermes-sfw: routing failed; the hook will block the download")
            return None
        return {"args": routed, "source": "hermes-sfw"} if routed else None

    def check(self, tool: str, args: Any, ids: Mapping[str, Any]) -> Directive:
        if self._has_middleware:
            return None if self._admitted(tool) else block(self.gate.objection(tool, args, ids))
        ruling = self.gate.admit(tool, args, ids)  # this is our only look at the call
        self.gate.release(ruling)
        if ruling.call.process and not ruling.objection:
            ruling.call.process.keyboard.receive(ruling.call.text.text)
        return block(ruling.objection)

    def last_hook(
        self, tool_name: str = "", args: Any = None, middleware_trace: Any = (), **ids: Any
    ) -> Directive:
        """Later versions of Hermes run the hooks after the middleware, so look once more."""
        ruling = self._admitted(tool_name) if is_watched(tool_name, middleware_trace) else None
        if ruling is None:
            return None
        return block(self._objection_to_change(tool_name, args, ids)) or keep_routed(ruling)

    def tool_execution(
        self, *, tool_name: str, args: Any, next_call: Callable[[Any], Any], **ids: Any
    ) -> Any:
        """Admit the call, run it, and add the verdict to its result.

        A call passes here once more after the other plugins' middleware, which can change it.
        """
        if not is_watched(tool_name):
            result = next_call(args)
            if self._gate:
                self._gate.forget_rulings()
            return result
        if self._admitted(tool_name):
            objection = self._objection_to_change(tool_name, args, ids)
            return _error(objection) if objection else next_call(args)
        try:
            ruling = self.gate.admit(tool_name, args, ids)
        except Exception as error:
            objection = after_failure(args, error)
            return _error(objection) if objection else next_call(args)
        if ruling.objection:
            return _error(ruling.objection)
        admitted = dict(ruling.call.args)  # a copy, since others may edit it in place
        with ExitStack() as running:
            running.callback(self.gate.release, ruling)
            running.callback(self._current.reset, self._current.set((ruling, repr(admitted))))
            result = next_call(admitted)
        return self.gate.outcomes.deliver(ruling.call, self.gate.finish(ruling, result), result)

    def note_final_arguments(self, tool_name: str = "", args: Any = None, **_: Any) -> None:
        """No earlier callback sees what the hooks' `modify` replies made of the arguments."""
        if ruling := self._admitted(tool_name):
            ruling.ran_with = args

    def _admitted(self, tool: str) -> Ruling | None:
        """The ruling on the call we are inside of. One from within execute_code is another call."""
        current = self._current.get()
        return current[0] if current and current[0].call.tool == tool else None

    def _objection_to_change(self, tool: str, args: Any, ids: Mapping[str, Any]) -> str | None:
        current = self._current.get()
        if current and current[1] == repr(args):
            return None
        try:
            return self.gate.objection(tool, args, ids)
        except Exception as error:
            return after_failure(args, error)


def offer(ctx: Any, method: str, *arguments: object) -> bool:
    """Call a method of the plugin's context that this Hermes may not have. True if it worked."""
    try:
        getattr(ctx, method)(*arguments)
    except Exception as error:
        logger.info("hermes-sfw: %s(%s) is unavailable: %s", method, arguments[0], error)
        return False
    return True


def is_watched(tool: str, trace: Sequence[object] | None = ()) -> bool:
    """Whether the tool can run a command, and the call is not one that we show to other guards."""
    return tool in TEXT_ARGUMENT and ORIGINAL_TEXT not in (trace or ())


def block(objection: str | None) -> Directive:
    """The hook's reply that blocks a call, if there is an objection."""
    return {"action": "block", "message": objection} if objection else None


def keep_routed(ruling: Ruling) -> Directive:
    """The hook's reply that keeps our prefixes in, since the last `modify` wins."""
    call = ruling.call
    if not ruling.is_routed:
        return None
    return {"action": "modify", "args": {call.key: call.args[call.key]}}


def _error(message: str) -> str:
    return json.dumps({"error": message}, ensure_ascii=False)


def after_failure(args: object, error: Exception) -> str | None:
    """The objection when the guard itself fails: block what names a manager, let the rest run."""
    logger.error("hermes-sfw: the guard failed", exc_info=error)
    if _is_switched_off():
        return None
    values = args.values() if isinstance(args, Mapping) else [args]
    if not any(names_manager(str(value)) for value in values):
        return None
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
