"""The agent's terminal: its backend, directory and environment, and the user's stop."""

from __future__ import annotations

import json
import os
import shlex
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib import import_module
from typing import Any

from ..caller import Place
from ..result import Refusal

# Builtins only: no program from the terminal's PATH, and nothing that a deny rule would match.
_EXPORTS = (
    """( for n in $(compgen -e); do printf '%s=%s\\0' "$n" "${!n}"; done;"""
    """ printf 'PWD=%s' "$PWD" )"""
)


def terminal_config() -> Mapping[str, Any]:
    terminal = sys.modules.get("tools.terminal_tool")
    if terminal and hasattr(terminal, "_get_env_config"):
        return dict(terminal._get_env_config())
    scope = sys.modules.get("tools.terminal_scope")
    get = scope.terminal_env if scope else os.environ.get
    return {"env_type": get("TERMINAL_ENV", "") or "local", "cwd": get("TERMINAL_CWD", "")}


class Session:
    def __init__(self, ctx: Any, ids: Mapping[str, Any]) -> None:
        self._ctx = ctx
        self.id, self.task = str(ids.get("session_id") or ""), str(ids.get("task_id") or "")
        self.config = terminal_config()
        self.local = self.config["env_type"] == "local"

    def cwd(self) -> str:
        terminal, approval = (sys.modules.get(f"tools.{n}") for n in ("terminal_tool", "approval"))
        recorded = None
        if terminal and approval and hasattr(terminal, "get_session_cwd"):
            key = approval.get_current_session_key(default="") or self.task
            recorded = terminal.get_session_cwd(key)
        chosen = recorded or self.config.get("cwd") or os.getcwd()
        return chosen if chosen[0] == "/" else os.path.abspath(os.path.expanduser(chosen))

    def dispatch(self, command: str, timeout: float = 60) -> tuple[int, str]:
        """Run our own text in the terminal. No hook sees it; Hermes's approvals do."""
        arguments = {"command": command, "timeout": max(1, min(round(timeout), 600))}
        raw = self._ctx.dispatch_tool("terminal", arguments, task_id=self.task, session_id=self.id)
        reply = json.loads(raw)
        code = reply.get("exit_code")
        if code is None or (code == -1 and reply.get("status")):
            why = reply.get("error") or reply.get("status")
            raise Refusal(f"the terminal did not run the command: {why}")
        return int(code), str(reply.get("output") or reply.get("error") or "")

    def place(self) -> Place:
        """The terminal's own view, which is already without Hermes's provider keys."""
        with tempfile.TemporaryDirectory(prefix="terminal-") as folder:
            path = os.path.join(folder, "exports")
            code, output = self.dispatch(f"{_EXPORTS} > {shlex.quote(path)}")
            if code:
                raise Refusal(
                    f"the terminal's environment could not be read (exit {code}: {output[:300]})."
                    " Run `cd` to an existing directory in the terminal, then try again."
                )
            with open(path, "rb") as file:
                pairs = [os.fsdecode(pair).partition("=") for pair in file.read().split(b"\0")]
        # bash passes on names that it cannot list, such as npm_config_@scope:registry.
        env = {name: value for name, value in os.environ.items() if not name.isidentifier()}
        env.update((name, value) for name, _, value in pairs)
        return Place(env["PWD"], env)


def stop_signal() -> Callable[[], bool]:
    """Poll it on the handler's own thread. It also tells Hermes that the tool is alive."""
    activity = {"start": time.monotonic(), "last_touch": time.monotonic()}

    def stopped() -> bool:
        with suppress(Exception):
            import_module("tools.environments.base").touch_activity_if_due(activity, "sfw")
        try:
            return bool(import_module("tools.interrupt").is_interrupted())
        except (ImportError, AttributeError):
            return False

    return stopped


def redact(text: str) -> str:
    try:
        return str(import_module("agent.redact").redact_sensitive_text(text))
    except (ImportError, AttributeError):
        return text
