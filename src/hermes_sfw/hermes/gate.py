"""Applies the guard's decisions to Hermes's tool calls."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from .. import ticket
from ..guard import calls, message
from ..guard.decision import Decision, Rules, Situation, decide
from ..guard.prefilter import is_idle
from ..result import Refusal
from ..rulebook import log_decision, rules_for
from . import approval, settings, verdicts
from .routes import Route, Routes
from .session import Session
from .verdicts import Summary

logger = logging.getLogger(__name__)
_MAX_REMEMBERED = 256


@dataclass
class _Process:
    """A background command, and what has been typed into it."""

    kind: str = calls.SHELL
    cwd: str | None = None
    task: str = ""
    waiting: str = ""
    routes: list[Route] = field(default_factory=list)
    notes: list[Summary] = field(default_factory=list)
    told: list[Summary] = field(default_factory=list)


class _Call(NamedTuple):
    tool: str
    args: Mapping[str, Any]
    session: Session
    key: str  # the argument that holds the text
    text: str
    cwd: str | None
    process: _Process | None


class Gate:
    def __init__(self, ctx: Any, routes_in_place: bool) -> None:
        self.ctx = ctx
        self.settings = settings.Settings()
        self._routes_in_place = routes_in_place
        self._routes = Routes()
        self._processes: dict[str, _Process] = {}
        self._nested: dict[str, list[Summary]] = {}  # by task, while its execute_code runs

    def _read(self, tool: str, args: Any, ids: Mapping[str, Any]) -> _Call:
        session, process = Session(self.ctx, ids), None
        key = {"terminal": "command", "execute_code": "code"}.get(tool, "data")
        text = args.get(key)
        cwd = session.cwd() if session.local else None
        if cwd and args.get("workdir"):
            cwd = os.path.join(cwd, os.path.expanduser(str(args["workdir"])))
        if key == "data":
            process = self._remember(
                str(args.get("session_id")), _Process(cwd=cwd, task=session.task)
            )
            cwd, typed = process.cwd, "" if text is None else str(text)
            keys = {"write": typed, "submit": typed + "\n", "close": "\x04"}
            text = keys.get(str(args.get("action")), "")
        return _Call(tool, args, session, key, text if isinstance(text, str) else "", cwd, process)

    def _remember(self, name: str, process: _Process) -> _Process:
        process = self._processes[name] = self._processes.pop(name, process)
        if len(self._processes) > _MAX_REMEMBERED:
            self._processes.pop(next(iter(self._processes)), None)
        return process

    def _decide(self, call: _Call) -> Decision:
        def rules() -> Rules:
            profile = settings.profile(call.session.id)
            return rules_for(self.settings.load(profile), profile, call.session.local)

        foreground = not (call.args.get("background") or call.args.get("pty"))
        routed = (
            self._routes.prefix_length if self._routes.within(call.text) or call.process else None
        )
        situation = Situation(call.cwd, foreground, routed, not self._routes_in_place)
        if call.process:
            return calls.decide_typed(
                call.process.waiting, call.text, call.process.kind, situation, rules
            )
        return (decide if call.tool == "terminal" else calls.decide_code)(
            call.text, situation, rules
        )

    def _routed(self, call: _Call, decision: Decision) -> str:
        profile = settings.profile(call.session.id)
        config, text = self.settings.load(profile), str(call.args[call.key])
        return self._routes.issue(text, decision.sites, config, profile, call.session.local)

    def _log(self, call: _Call, decision: Decision) -> None:
        text = self._routes.original((call.process.waiting if call.process else "") + call.text)
        log_decision(settings.profile(call.session.id), call.cwd or "", text, decision)

    def route(self, tool: str, args: Any, ids: Mapping[str, Any]) -> dict[str, Any] | None:
        if _is_idle(tool, args):
            return None
        call = self._read(tool, args, ids)
        decision = self._decide(call)
        if decision.decision != "route":
            return None
        self._log(call, decision)
        return {**args, call.key: self._routed(call, decision)}

    def objection(self, tool: str, args: Any, ids: Mapping[str, Any]) -> str:
        """A raw download that gets this far is blocked, whatever the middleware meant to do."""
        if _is_idle(tool, args):
            return ""
        call = self._read(tool, args, ids)
        objection = self._objection(call, self._decide(call))
        if not objection and not self._routes_in_place:
            _type(call)
        return objection

    def _objection(self, call: _Call, decision: Decision) -> str:
        if decision.decision == "allow":
            return ""
        if decision.decision == "redirect":
            self._log(call, decision)
            return message.redirect(decision, str(call.args.get("workdir") or ""))
        self._log(call, decision._replace(decision="deny"))
        if decision.decision == "deny":
            return message.denial(decision.reason)
        if self._routes_in_place:
            return message.not_routed(self._routed(call, decision))
        return message.not_routed(message.without_ticket(call.text, decision, call.session.local))

    def admit(
        self, tool: str, args: Any, ids: Mapping[str, Any]
    ) -> tuple[str, Callable[[Any], Any] | None]:
        """An objection, or else the function that completes the call's result."""
        call = self._read(tool, args, ids)
        decision = self._decide(call)
        if objection := self._objection(call, decision):
            return objection, None
        routes = self._routes.within(call.text)
        try:
            self._clear(call, routes)
        except Refusal as refusal:
            self._log(call, Decision("deny", str(refusal)))
            self._routes.close(routes)
            return message.denial(str(refusal)), None
        if decision.notes:
            self._log(call, decision)
        if call.process:
            _type(call)
            call.process.cwd = decision.cwd or call.process.cwd
        if tool == "execute_code":
            self._nested[call.session.task] = []
        return "", partial(self._finish, call, decision, routes)

    def _clear(self, call: _Call, routes: Sequence[Route]) -> None:
        if routes and call.tool == "terminal":
            original = self._routes.original(call.text)
            if not approval.terminal_will_ask(original, call.text):
                approval.require(original, call.session)
        if routes and not call.session.local:
            from . import remote

            remote.require_sfw(call.session)

    def _finish(self, call: _Call, decision: Decision, routes: list[Route], result: Any) -> Any:
        try:
            summaries = self._summaries(call, decision, routes, result)
        except Exception as error:
            logger.exception("hermes-sfw: the verdict was lost")
            summaries = verdicts.unchecked(
                [f"the verdict was lost: {error!r:.200}"] if routes else []
            )
        return verdicts.attach(result, summaries)

    def _summaries(
        self, call: _Call, decision: Decision, routes: list[Route], result: Any
    ) -> list[Summary]:
        task, process = call.session.task, call.process
        background = call.tool == "terminal" and call.args.get("background")
        reply = verdicts.parsed(result) if routes or process or background or decision.notes else {}
        notes = (
            [] if reply.get("status") in ("blocked", "pending_approval") else list(decision.notes)
        )
        if decision.unseen_script and not (process or background):
            notes += self._hindsight(call, decision)
        summaries = verdicts.unchecked(notes)
        if not process and "session_id" in reply:
            started = _Process(calls.listener(self._routes.original(call.text)), decision.cwd, task)
            process = self._remember(str(reply["session_id"]), started)
        if process:
            process.routes += routes
            process.notes += summaries
            if reply.get("status") in ("exited", "killed", "already_exited"):
                process.notes += self._remote_verdicts(call, process.routes, reply)
                process.routes = [route for route in process.routes if route.path]
            summaries = process.told = process.notes + _ticketed(process.routes)
        else:
            summaries += _ticketed(routes) + self._remote_verdicts(call, routes, reply)
            self._routes.close(routes)
        if call.tool == "execute_code":
            summaries += self._nested.pop(task, [])
        summaries = summaries + self._untold(task)
        # A script that calls terminal() may never print what came back.
        self._nested.get(task, []).extend(s for s in summaries if s["verdict"] != "clean")
        return summaries

    def _hindsight(self, call: _Call, before: Decision) -> list[str]:
        """A script that the command itself fetched or built can be read only now."""
        after = self._decide(call)
        if after.decision == "allow" and after.notes == before.notes:
            return []
        note = (
            "a script that did not exist beforehand may have run outside the firewall:"
            f" {after.reason}"
        )
        self._log(call, Decision("allow", note, notes=[note]))
        return [note]

    def _untold(self, task: str) -> list[Summary]:
        """Bad news from background commands that the agent has not asked after."""
        news: list[Summary] = []
        for process in [p for p in list(self._processes.values()) if p.task == task and p.routes]:
            fresh = [
                summary for summary in _ticketed(process.routes) if summary not in process.told
            ]
            process.told = process.told + fresh
            news += [summary for summary in fresh if summary["verdict"] != "clean"]
        return news

    def _remote_verdicts(
        self, call: _Call, routes: Sequence[Route], reply: Mapping[str, Any]
    ) -> list[Summary]:
        routes = [route for route in routes if not route.path]
        if not routes or reply.get("status") in ("blocked", "pending_approval", "error"):
            return []
        from ..manager import SFWManager
        from . import remote

        profile = settings.profile(call.session.id)
        manager = SFWManager(self.settings.load(profile), profile)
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


def _is_idle(tool: str, args: Any) -> bool:
    return tool == "terminal" and isinstance(text := args.get("command"), str) and is_idle(text)


def _ticketed(routes: Sequence[Route]) -> list[Summary]:
    found = (ticket.results(r.path, r.ops[0].title) for r in routes if r.path)
    return [summary for summaries in found for summary in summaries]


def _type(call: _Call) -> None:
    if process := call.process:
        typed = calls.as_edited(process.waiting + call.text)
        abandoned = "\x03" in call.text and not call.text.rpartition("\x03")[2].strip()
        process.waiting = "" if abandoned else calls.unfinished(typed, process.kind)
