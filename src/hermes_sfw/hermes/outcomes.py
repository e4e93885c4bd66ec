"""Gathers the results of routed commands: at once, or whenever they end."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from ..guard.keyboard import Keyboard
from ..guard.listener import listener_of
from ..result import SFWResult, Verdict, unchecked
from ..tasks.routes import Route, Routes
from . import verdicts
from .afterwards import Watch
from .closed_door import ClosedDoor
from .processes import Process, Processes
from .recent import Recent
from .settings import Settings
from .tool_call import ToolCall

_ENDED = ("exited", "killed", "already_exited")
Reply = Mapping[str, Any]


class Outcomes:
    """Sees to it that each result reaches the model, and each piece of bad news without fail."""

    def __init__(
        self, settings: Settings, routes: Routes, processes: Processes, door: ClosedDoor
    ) -> None:
        self._door = door
        self._settings, self._routes, self._processes = settings, routes, processes
        self._nested: dict[str, list[SFWResult]] = {}  # by task, while its execute_code runs
        self._undelivered = Recent[list[SFWResult]]()  # by conversation

    def begin(self, call: ToolCall) -> None:
        """A call is about to run."""
        if call.tool == "execute_code":
            self._nested[call.session.task] = []

    def gather(
        self, call: ToolCall, notes: Sequence[str], reply: Reply, cwd: str | None, watch: Watch
    ) -> list[SFWResult]:
        """All that the result of this call should say. `cwd` is where its text leaves a shell."""
        task = call.session.task
        routes = self._routes.within(call.text.text)
        results = [unchecked(notes)] if notes else []
        if process := call.process or self._started(call, reply, cwd):
            if not call.process:
                process.watch = watch
            elif process.watch and reply.get("status") in _ENDED:
                process.results += self._noticed(call, process.watch, bool(process.routes), reply)
                process.watch = None
            results = self._of_process(call, process, routes, results, reply)
        else:
            results += self._of_command(call, routes, reply)
            results += self._noticed(call, watch, bool(routes), reply)
        if call.tool == "execute_code":
            results += self._nested.pop(task, [])
        results += self.untold(task, call.session.id)
        if task in self._nested:  # a script that calls terminal() may never print what came back
            self._nested[task] += _bad(results)
        return results

    def _noticed(
        self, call: ToolCall, watch: Watch, is_routed: bool, reply: Reply
    ) -> list[SFWResult]:
        """What a command that has ended did, or tried to do, outside the firewall."""
        session = call.session
        config = self._settings.load(session.profile)
        if config.guard == "off" or not session.local:
            return []
        results = watch.hidden_packages(config, session)
        if is_routed or self._door.is_closed:
            results += watch.stopped_install(self._door.has_stopped_one_since(watch.since), reply)
        return results

    def untold(self, task: str, session: str) -> list[SFWResult]:
        """Bad news from commands that the agent has not asked after."""
        news = [each for process in self._processes.of(task, session) for each in process.news()]
        return _bad(news + (self._undelivered.take(session or task) or []))

    def deliver(self, call: ToolCall, results: Sequence[SFWResult], tool_result: object) -> object:
        """The tool's result with the verdicts in it."""
        if results and isinstance(tool_result, str):
            return verdicts.attach(tool_result, results)
        if results:  # a screenshot, say, which has no room for them
            self.tell_later(call, results)
        return tool_result

    def tell_later(self, call: ToolCall, results: Sequence[SFWResult]) -> None:
        """Keep verdicts that this call's result could not carry, for the next call or turn."""
        self._undelivered.remember(call.session.conversation, []).extend(results)

    def _started(self, call: ToolCall, reply: Reply, cwd: str | None) -> Process | None:
        """The background process that the call started, if it did."""
        if "session_id" not in reply:
            return None
        keyboard = Keyboard(listener_of(self._routes.original(call.text.text)))
        process = Process(call.session.task, call.session.id, cwd, keyboard)
        return self._processes.started(str(reply["session_id"]), process)

    def _of_command(self, call: ToolCall, routes: list[Route], reply: Reply) -> list[SFWResult]:
        command = Process(call.session.task, call.session.id, routes=routes)
        running = [route.mailbox.is_running() for route in routes if route.mailbox]
        if running and (_starts_a_job(call.text.text) or any(running)):
            self._processes.remember(f"route {routes[0].token}", command)
        self._routes.close(routes)
        return command.news() + self._remote_results(call, routes, reply)

    def _of_process(
        self,
        call: ToolCall,
        process: Process,
        routes: Sequence[Route],
        notes: list[SFWResult],
        reply: Reply,
    ) -> list[SFWResult]:
        if routes or notes:  # a new line in a shell: the verdicts so far are not about it
            process.results = []
        process.routes += routes
        process.results += notes
        process.news()
        if reply.get("status") in _ENDED:
            process.results += self._remote_results(call, process.routes, reply)
            self._routes.close(process.routes)
            process.routes = [route for route in process.routes if route.mailbox]
        return list(process.results)

    def _remote_results(
        self, call: ToolCall, routes: Sequence[Route], reply: Reply
    ) -> list[SFWResult]:
        remote_routes = [route for route in routes if not route.mailbox]
        if not remote_routes or verdicts.did_not_run(reply):
            return []
        from . import remote

        config = self._settings.load(call.session.profile)
        return [remote.result_of(route, reply, config, call.session) for route in remote_routes]


def _starts_a_job(command: str) -> bool:
    return "&" in command.replace("&&", "").replace(">&", "").replace("&>", "")


def _bad(results: Iterable[SFWResult]) -> list[SFWResult]:
    return [result for result in results if result.verdict != Verdict.CLEAN]
