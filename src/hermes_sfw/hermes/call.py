"""One call to a tool that can run a command, and the state that outlives it."""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from ..guard import calls
from ..guard.definitions import Definitions
from ..guard.names import TEXT_ARGUMENT
from ..result import Refusal
from ..routing.routes import Route
from ..shell.syntax import UNKNOWN
from .session import Session
from .verdicts import Summary

_MAX_REMEMBERED = 256
_SHORTEST_NAME = 4  # of a process, as Hermes accepts it
T = TypeVar("T")


class Recent(Generic[T]):
    """Values by name, for any thread. When there are too many, the longest unused is forgotten."""

    def __init__(self) -> None:
        self._values: dict[str, T] = {}
        self._lock = threading.Lock()

    def remember(self, name: str, value: T) -> T:
        """The value that is known by this name. If there is none, `value` becomes it."""
        with self._lock:
            value = self._values[name] = self._values.pop(name, value)
            if len(self._values) > _MAX_REMEMBERED:
                del self._values[next(iter(self._values))]
            return value

    def get(self, name: str) -> T | None:
        """The value that is known by this name, if any."""
        return self._values.get(name)

    def take(self, name: str) -> T | None:
        """The same, and forget it."""
        with self._lock:
            return self._values.pop(name, None)

    def items(self) -> list[tuple[str, T]]:
        """Every name with its value."""
        with self._lock:
            return list(self._values.items())


@dataclass
class Process:
    """A command that outlives its call: what has been typed into it, and its verdicts so far."""

    task: str
    session: str
    cwd: str | None = None
    kind: str = calls.SHELL
    waiting: str = ""
    definitions: Definitions = field(default_factory=Definitions)  # at a Python prompt
    routes: list[Route] = field(default_factory=list)
    told: list[Summary] = field(default_factory=list)
    heard: dict[str, int] = field(default_factory=dict)  # how many results of each route

    def receive(self, keys: str) -> None:
        """Take note of keys that reached the process."""
        typed = calls.as_edited(self.waiting + keys)
        abandoned = "\x03" in keys and not keys.rpartition("\x03")[2].strip()
        self.waiting = "" if abandoned else calls.unfinished(typed, self.kind)
        if self.kind == calls.PYTHON:
            self.definitions.learn(typed.removesuffix(self.waiting), completed=False)


class Processes(Recent[Process]):
    """The background processes, by their id without `proc_`."""

    def started(self, identifier: str, process: Process) -> Process:
        """Remember a process under the whole id that Hermes gave it."""
        return self.remember(identifier.removeprefix("proc_"), process)

    def named(self, name: str, unknown: Process) -> Process:
        """The process that the agent means: Hermes accepts any unique start of an id."""
        start = name.strip().removeprefix("proc_")
        matches = [known for known, _ in self.items() if known.startswith(start)]
        whole_ids = [known for known in matches if len(known) > _SHORTEST_NAME]
        if len(whole_ids) == 1 and len(start) >= _SHORTEST_NAME:
            return self.remember(whole_ids[0], unknown)
        # We did not see it start. Every name that Hermes accepts for it begins like this one.
        return self.remember(start[:_SHORTEST_NAME], unknown)

    def of(self, task: str, session: str) -> list[Process]:
        """A task can last for one turn only, and a call inside execute_code has no session."""
        known = (process for _, process in self.items())
        return [p for p in known if p.task == task or (session and p.session == session)]


class Call(NamedTuple):
    """A tool call, with the text that it would run and the place where it would run it."""

    tool: str
    args: Mapping[str, Any]
    session: Session
    text: str
    cwd: str | None  # the session's or the process's; None on another backend
    process: Process | None
    queued: tuple[str, ...] = ()  # commands that were admitted earlier, and have yet to end

    @property
    def key(self) -> str:
        """The argument that holds the text."""
        return TEXT_ARGUMENT[self.tool]

    @property
    def workdir(self) -> str:
        """The directory that the call asks for, if any."""
        return os.path.expanduser(str(self.args.get("workdir") or ""))

    @property
    def directory(self) -> str | None:
        """Where the text runs."""
        if self.cwd and self.workdir:
            return os.path.join(self.cwd, self.workdir)
        return self.cwd

    def with_text(self, text: str) -> Call:
        """The same call with another command, code or typed text."""
        line_end = "\n" if self.args.get("action") == "submit" else ""
        return self._replace(args={**self.args, self.key: text}, text=text + line_end)

    @property
    def is_foreground(self) -> bool:
        """Whether it is a terminal command that ends before the call does."""
        return self.tool == "terminal" and not (self.args.get("background") or self.args.get("pty"))


def read(tool: str, args: Any, session: Session, processes: Processes) -> Call:
    """The call that Hermes's arguments describe."""
    text = args.get(TEXT_ARGUMENT[tool])
    try:
        cwd = session.cwd() if session.local else None
    except Refusal:
        cwd = UNKNOWN
    if TEXT_ARGUMENT[tool] != "data":
        return Call(tool, args, session, text if isinstance(text, str) else "", cwd, None)
    process = processes.named(str(args.get("session_id")), Process(session.task, session.id, cwd))
    typed = "" if text is None else str(text)
    keys = {"write": typed, "submit": typed + "\n", "close": "\x04"}
    return Call(tool, args, session, keys.get(str(args.get("action")), ""), process.cwd, process)
