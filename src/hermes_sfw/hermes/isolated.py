"""The callbacks that Hermes calls under `plugins.isolation: host`.

The plugin then runs in a process of its own, where middleware cannot wrap a call and the other
guards cannot be asked. So the hook routes, with a `modify` reply: Hermes shows every hook the
same original text, and applies the reply afterwards.
"""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from .callbacks import Callbacks, Directive, block, is_watched, keep_routed, offer

if TYPE_CHECKING:
    from ..result import SFWResult
    from .gate import Ruling


class IsolatedCallbacks(Callbacks):
    """Admits and routes in `pre_tool_call`, and adds the verdict in `transform_tool_result`."""

    def __init__(self, ctx: Any) -> None:
        super().__init__(ctx)
        self._running: dict[str, Ruling] = {}
        self._sent: dict[str, tuple[Ruling, list[SFWResult]]] = {}

    def register(self) -> None:
        super().register()
        offer(self._ctx, "register_middleware", "tool_request", self.tool_request)

    def register_last(self) -> None:
        offer(self._ctx, "register_hook", "pre_tool_call", self.last_hook)
        # The first transform that answers is the only one that counts, and another may be a guard.
        offer(self._ctx, "register_hook", "transform_tool_result", self.transform_tool_result)

    def tool_request(self, tool_name: str = "", **_: Any) -> None:
        """Load the gate, so that our last callbacks are in place before the hooks run."""
        if is_watched(tool_name):
            with suppress(Exception):  # the hook meets the same fault, and deals with it
                self.load()

    def check(self, tool: str, args: Any, ids: Mapping[str, Any]) -> Directive:
        ruling = self.gate.admit(tool, args, ids)
        if ruling.objection:
            return block(ruling.objection)
        self._running[_identity(tool, ids)] = ruling
        return keep_routed(ruling)

    def last_hook(self, tool_name: str = "", **ids: Any) -> Directive:
        """Repeat our `modify`, so that another plugin's cannot take the prefixes out."""
        ruling = self._running.get(_identity(tool_name, ids))
        return keep_routed(ruling) if ruling else None

    def transform_tool_result(
        self, tool_name: str = "", args: Any = None, result: Any = None, **ids: Any
    ) -> str | None:
        """Add the verdict to the result."""
        ruling = self._running.pop(_identity(tool_name, ids), None)
        if ruling is None:
            return None
        self.gate.release(ruling)
        ruling.ran_with = args
        verdicts = self.gate.finish(ruling, result)
        completed = self.gate.outcomes.deliver(ruling.call, verdicts, result)
        if completed is result:
            return None
        if ids.get("tool_call_id"):
            self._sent[_identity(tool_name, ids)] = ruling, verdicts
        return str(completed)

    def post_tool_call(self, tool_name: str = "", args: Any = None, **ids: Any) -> None:
        """Forget a call that never ran, and keep a verdict that another transform displaced."""
        super().post_tool_call(tool_name, args, **ids)
        identity, status, result = _identity(tool_name, ids), ids.get("status"), ids.get("result")
        if status not in ("ok", "error") and identity in self._running:
            self.gate.release(self._running.pop(identity))
        if identity in self._sent:
            ruling, verdicts = self._sent.pop(identity)
            if not str(result).startswith('{"sfw"'):
                self.gate.outcomes.tell_later(ruling.call, verdicts)


def _identity(tool: str, ids: Mapping[str, Any]) -> str:
    return f"{ids.get('task_id') or ''} {ids.get('tool_call_id') or ''} {tool}"
