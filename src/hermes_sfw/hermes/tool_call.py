"""One call to a tool of Hermes's that can run a command."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..guard.names import TEXT_ARGUMENT
from ..guard.service import Text
from .processes import Process
from .session import Session


class ToolCall(NamedTuple):
    """Hermes's arguments, and the text in them as the guard reads it."""

    tool: str
    args: Mapping[str, Any]
    session: Session
    text: Text
    process: Process | None = None  # the one that it types into or asks about

    @property
    def key(self) -> str:
        """The argument that holds the text."""
        return TEXT_ARGUMENT[self.tool]

    @property
    def argument(self) -> str:
        """The value of that argument."""
        return str(self.args[self.key])

    @property
    def is_foreground(self) -> bool:
        """Whether it is a terminal command that ends before the call does."""
        return self.tool == "terminal" and not (self.args.get("background") or self.args.get("pty"))

    def with_args(self, args: Mapping[str, Any]) -> ToolCall:
        """The same call, from the same directory, with other arguments."""
        workdir = "" if self.process else workdir_in(args)
        text = self.text._replace(text=text_in(self.tool, args), workdir=workdir)
        copy = dict(args)  # others may edit theirs
        return ToolCall(self.tool, copy, self.session, text, self.process)

    def with_argument(self, value: str) -> ToolCall:
        """The same call with another command, code or typed text."""
        return self.with_args({**self.args, self.key: value})


def workdir_in(args: Mapping[str, Any]) -> str:
    """The directory that a call asks for, if any."""
    return str(args.get("workdir") or "")


def text_in(tool: str, args: Mapping[str, Any]) -> str:
    """The command, the code or the keys that a call sends."""
    key = TEXT_ARGUMENT[tool]
    value = args.get(key)
    if key != "data":
        return value if isinstance(value, str) else ""
    typed = "" if value is None else str(value)
    keys = {"write": typed, "submit": typed + "\n", "close": "\x04"}
    return keys.get(str(args.get("action")), "")
