"""The agent's terminal: its backend, directory and environment."""

from __future__ import annotations

import json
import os
import shlex
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from ..install.request import Place
from ..profile import Profile
from ..result import Refusal
from ..tasks.routes import neutral_folder
from . import compat, settings, trail

# Builtins only: no program from the terminal's PATH, and nothing that a deny rule would match.
_EXPORTS = (
    """( for n in $(compgen -e); do printf '%s=%s\\0' "$n" "${!n}"; done;"""
    """ printf 'PWD=%s' "$PWD" )"""
)


class TerminalBusy(Refusal):
    """The terminal did not run our own text. It never does during a batch of the desktop app."""


class Session:
    """The conversation that makes a call. `ids` are the identifiers that Hermes passed with it."""

    def __init__(self, ctx: Any, ids: Mapping[str, Any]) -> None:
        self._ctx, self.ids = ctx, ids
        self.id, self.task = str(ids.get("session_id") or ""), str(ids.get("task_id") or "")
        self.conversation = self.id or self.task  # a call from execute_code has only the task
        self.call_id = f"{self.task} {ids.get('tool_call_id') or ''}"
        self.config = compat.terminal_config()
        self.local = self.config["env_type"] == "local"

    @cached_property
    def profile(self) -> Profile:
        """The Hermes profile that this conversation belongs to."""
        return settings.profile(self.id)._replace(steps=trail.of(self.conversation))

    @cached_property
    def interpreter(self) -> str:
        """A name for the Python interpreter that this conversation's `execute_code` calls share."""
        return compat.interpreter_owner(self.task) or self.conversation

    def cwd(self) -> str:
        """The local terminal's current directory."""
        if compat.is_plugin_host():  # Hermes's record of it is in the other process
            return self._redirected("""printf %s "$PWD\"""")
        chosen = compat.terminal_directory(self.task) or self.config.get("cwd") or os.getcwd()
        return chosen if chosen[0] == "/" else os.path.abspath(os.path.expanduser(chosen))

    def dispatch(self, command: str, timeout: float = 60) -> tuple[int, str]:
        """Run our own text in the terminal. No hook sees it; Hermes's approvals do."""
        arguments = {"command": command, "timeout": max(1, min(round(timeout), 600))}
        raw = self._ctx.dispatch_tool("terminal", arguments, task_id=self.task, session_id=self.id)
        reply = json.loads(raw)
        code = reply.get("exit_code")
        if code is None or (code == -1 and reply.get("status")):
            why = reply.get("error") or reply.get("status")
            raise TerminalBusy(f"the terminal did not run the command: {why}")
        return int(code), str(reply.get("output") or reply.get("error") or "")

    def place(self) -> Place:
        """The terminal's own view, which is already without Hermes's provider keys."""
        # bash passes on names that it cannot list, such as npm_config_@scope:registry.
        env = {name: value for name, value in os.environ.items() if not name.isidentifier()}
        for pair in self._redirected(_EXPORTS).split("\0"):
            name, _, value = pair.partition("=")
            env[name] = value
        return Place(env["PWD"], env)

    def export(self, changes: Mapping[str, str | None]) -> None:
        """Set variables in the terminal. None is for one to remove."""
        lines = (
            f"unset {name}\n" if value is None else f"export {name}={shlex.quote(value)}\n"
            for name, value in changes.items()
            if name.isidentifier()
        )
        with neutral_folder("terminal", self.profile) as folder:
            with open(f"{folder}/state", "wb") as file:
                file.write(os.fsencode("".join(lines)))
            self.dispatch(f". {folder}/state")

    def _redirected(self, command: str) -> str:
        """A command's output by way of a file, since Hermes cuts and redacts what is printed."""
        with neutral_folder("terminal", self.profile) as folder:
            path = os.path.join(folder, "state")
            code, output = self.dispatch(f"{command} > {shlex.quote(path)}")
            if code:
                raise Refusal(
                    f"the terminal's environment could not be read (exit {code}: {output[:300]})."
                    " Run `cd` to an existing directory in the terminal, then try again."
                )
            with open(path, "rb") as file:
                return os.fsdecode(file.read())
