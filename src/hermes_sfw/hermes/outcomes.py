"""Gathers what routed commands came to: at once, or whenever they end."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from ..guard import calls
from ..result import Refusal
from ..routing import ticket
from ..routing.routes import Route, Routes
from . import settings
from .call import Call, Process, Processes, Recent
from .verdicts import Summary, attach

NOT_RUN = ("blocked", "pending_approval", "error", "not_found", "disabled")
_ENDED = ("exited", "killed", "already_exited")


class Outcomes:
    def __init__(self, loader: settings.Settings, routes: Routes, processes: Processes) -> None:
        self._settings, self._routes, self._processes = loader, routes, processes
        self._nested: dict[str, list[Summary]] = {}  # by task, while its execute_code runs
        self._undelivered = Recent[list[Summary]]()  # by session

    def begin(self, call: Call) -> None:
        if call.tool == "execute_code":
            self._nested[call.session.task] = []

    def gather(
        self,
        call: Call,
        routes: Sequence[Route],
        notes: list[Summary],
        reply: Mapping[str, Any],
        cwd: str | None,
    ) -> list[Summary]:
        """Everything that the result of this call should say."""
        task, process = call.session.task, call.process
        if not process and "session_id" in reply:
            listener = calls.listener(self._routes.original(call.text))
            started = Process(task, call.session.id, cwd, listener)
            process = self._processes.started(str(reply["session_id"]), started)
        if process:
            summaries = self._of_process(call, process, routes, notes, reply)
        else:
            summaries = notes + self._of_command(call, routes, reply)
        if call.tool == "execute_code":
            summaries += self._nested.pop(task, [])
        summaries += self.untold(task, call.session.id)
        # A script that calls terminal() may never print what came back.
        self._nested.get(task, []).extend(_bad(summaries))
        return summaries

    def untold(self, task: str, session: str) -> list[Summary]:
        """Bad news from commands that the agent has not asked after."""
        news = [s for process in self._processes.of(task, session) for s in _news(process)]
        return _bad(news + (self._undelivered.take(session or task) or []))

    def deliver(self, call: Call, summaries: Sequence[Summary], result: object) -> object:
        """The call's result with the verdicts in it."""
        if summaries and isinstance(result, str):
            return attach(result, summaries)
        if summaries:  # a screenshot, say, which has no room for them
            self.tell_later(call, summaries)
        return result

    def tell_later(self, call: Call, summaries: Sequence[Summary]) -> None:
        """Keep verdicts that this call's result could not carry, for the next call or turn."""
        self._undelivered.remember(call.session.id or call.session.task, []).extend(summaries)

    def _of_command(
        self, call: Call, routes: Sequence[Route], reply: Mapping[str, Any]
    ) -> list[Summary]:
        local = [route for route in routes if route.path]
        command = Process(call.session.task, call.session.id, routes=local)
        may_go_on = "&" in call.text.replace("&&", "").replace(">&", "").replace("&>", "")
        if local and (may_go_on or any(ticket.is_running(route.path) for route in local)):
            self._processes.remember(f"route {local[0].token}", command)
        self._routes.close(routes)
        return _news(command) + self._remote(call, routes, reply)

    def _of_process(
        self,
        call: Call,
        process: Process,
        routes: Sequence[Route],
        notes: list[Summary],
        reply: Mapping[str, Any],
    ) -> list[Summary]:
        if routes or notes:  # a new line in a shell: the verdicts so far are not about it
            process.told = []
        process.routes += routes
        process.told += notes
        _news(process)
        if reply.get("status") in _ENDED:
            process.told += self._remote(call, process.routes, reply)
            self._routes.close(process.routes)
            process.routes = [route for route in process.routes if route.path]
        return list(process.told)

    def _remote(
        self, call: Call, routes: Sequence[Route], reply: Mapping[str, Any]
    ) -> list[Summary]:
        routes = [route for route in routes if not route.path]
        if not routes or reply.get("status") in NOT_RUN:
            return []
        from ..manager import SFWManager
        from . import remote

        profile = call.session.profile
        manager = SFWManager(self._settings.load(profile), profile)
        output = str(reply.get("output") or reply.get("output_preview") or "")
        summaries: list[Summary] = []
        for route in routes:
            report = ""
            with suppress(Refusal):
                report = remote.take_report(call.session, route.token)
            run = remote.after_the_fact(reply.get("exit_code") or 0, output, report)
            command = " ".join(route.ops[0].argv).replace("\0", "$")
            judged = manager.judge_remote(command, route.ops, run, "", visible=False)
            summaries.append(ticket.summary(judged))
        return summaries


def _news(process: Process) -> list[Summary]:
    """The results that have come in since the last look."""
    news: list[Summary] = []
    for route in (route for route in process.routes if route.path):
        results = ticket.results(route.path, route.ops[0].title)
        news += results[process.heard.get(route.token, 0) :]
        process.heard[route.token] = len(results)
    process.told += news
    return news


def _bad(summaries: Sequence[Summary]) -> list[Summary]:
    return [summary for summary in summaries if summary["verdict"] != "clean"]
