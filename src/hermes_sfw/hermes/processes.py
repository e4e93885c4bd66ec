"""The commands that outlive their tool call, and what has become of their downloads."""

from __future__ import annotations

from dataclasses import dataclass, field

from ..guard.keyboard import Keyboard
from ..result import SFWResult
from ..tasks.routes import Route
from .afterwards import Watch
from .recent import Recent

_SHORTEST_NAME = 4  # of a process, as Hermes accepts it


@dataclass
class Process:
    """A background command, or a job that a foreground command left running."""

    task: str
    session: str
    cwd: str | None = None
    keyboard: Keyboard = field(default_factory=Keyboard)
    routes: list[Route] = field(default_factory=list)
    results: list[SFWResult] = field(default_factory=list)  # since its latest routed line
    watch: Watch | None = None  # until it has ended
    _seen: dict[str, int] = field(default_factory=dict)  # how many results of each route

    def news(self) -> list[SFWResult]:
        """The results that have come in since the last look."""
        news: list[SFWResult] = []
        for route in self.routes:
            if route.mailbox:
                results = route.mailbox.results(route.ops[0].title)
                news += results[self._seen.get(route.token, 0) :]
                self._seen[route.token] = len(results)
        self.results += news
        return news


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
