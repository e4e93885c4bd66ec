"""One call to a tool that can run a command, and the background process that it speaks to."""

from __future__ import annotations

import os
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from ..guard import calls
from .routes import Route
from .session import Session
from .verdicts import Summary

_MAX_REMEMBERED = 256


@dataclass
class Process:
    """A command that outlives its call: what has been typed into it, and what it has come to."""

    task: str
    session: str
    cwd: str | None = None
    kind: str = calls.SHELL
    waiting: str = ""
    routes: list[Route] = field(default_factory=list)
    told: list[Summary] = field(default_factory=list)
    heard: dict[str, int] = field(default_factory=dict)  # how many results of each route

    def receive(self, keys: str) -> None:
        typed = calls.as_edited(self.waiting + keys)
        abandoned = "\x03" in keys and not keys.rpartition("\x03")[2].strip()
        self.waiting = "" if abandoned else calls.unfinished(typed, self.kind)


class Processes:
    def __init__(self) -> None:
        self._known: dict[str, Process] = {}
        self._lock = threading.Lock()

    def remember(self, name: str, process: Process) -> Process:
        """The one already known by this name wins. The longest unused is forgotten first."""
        with self._lock:
            process = self._known[name] = self._known.pop(name, process)
            if len(self._known) > _MAX_REMEMBERED:
                del self._known[next(iter(self._known))]
            return process

    def of(self, task: str, session: str) -> list[Process]:
        """A task can last for one turn only, and a call inside execute_code has no session."""
        with self._lock:
            known = list(self._known.values())
        return [p for p in known if p.task == task or (session and p.session == session)]


class Call(NamedTuple):
    tool: str
    args: Mapping[str, Any]
    session: Session
    key: str  # the argument that holds the text
    text: str
    cwd: str | None
    process: Process | None


def read(tool: str, args: Any, session: Session, processes: Processes) -> Call:
    key = {"terminal": "command", "execute_code": "code"}.get(tool, "data")
    text, process = args.get(key), None
    cwd = session.cwd() if session.local else None
    if cwd and args.get("workdir"):
        cwd = os.path.join(cwd, os.path.expanduser(str(args["workdir"])))
    if key == "data":
        unknown = Process(session.task, session.id, cwd)
        process = processes.remember(str(args.get("session_id")), unknown)
        cwd, typed = process.cwd, "" if text is None else str(text)
        keys = {"write": typed, "submit": typed + "\n", "close": "\x04"}
        text = keys.get(str(args.get("action")), "")
    return Call(tool, args, session, key, text if isinstance(text, str) else "", cwd, process)
