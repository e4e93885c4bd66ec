"""Applies the guard's decisions to Hermes's tool calls."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from typing import Any

from ..guard import calls, message
from ..guard.decision import Decision, Rules, Situation, decide
from ..guard.prefilter import is_idle
from ..result import Refusal
from ..rulebook import log_decision, rules_for
from . import approval, settings, verdicts
from .call import Call, Processes, read
from .outcomes import NOT_RUN, Outcomes
from .routes import Route, Routes
from .session import Session

logger = logging.getLogger(__name__)


class Gate:
    def __init__(self, ctx: Any, routes_in_place: bool) -> None:
        self.ctx = ctx
        self.settings = settings.Settings()
        self._routes_in_place = routes_in_place
        self._routes, self._processes = Routes(), Processes()
        self.outcomes = Outcomes(self.settings, self._routes, self._processes)

    def route(self, tool: str, args: Any, ids: Mapping[str, Any]) -> dict[str, Any] | None:
        if _is_idle(tool, args):
            return None
        call = self._read(tool, args, ids)
        decision = self._decide(call)
        if decision.decision != "route":
            return None
        routed = self._routed(call, decision)
        self._log(call, decision)
        return {**args, call.key: routed}

    def objection(self, tool: str, args: Any, ids: Mapping[str, Any]) -> str:
        """A raw download that gets this far is blocked, whatever the middleware meant to do."""
        if _is_idle(tool, args):
            return ""
        call = self._read(tool, args, ids)
        objection = self._objection(call, self._decide(call))
        if objection or self._routes_in_place:
            return objection
        with ExitStack() as stack:  # without middleware, this is our only look at the call
            objection = self._clear(call, self._routes.within(call.text), stack)
        if call.process and not objection:
            call.process.receive(call.text)
        return objection

    def admit(
        self, tool: str, args: Any, ids: Mapping[str, Any], running: ExitStack
    ) -> tuple[str, Callable[[Any], Any] | None]:
        """An objection, or else the function that completes the call's result."""
        call = self._read(tool, args, ids)
        decision, routes = self._decide(call), self._routes.within(call.text)
        if objection := self._objection(call, decision) or self._clear(call, routes, running):
            return objection, None
        if decision.notes:
            self._log(call, decision)
        self.outcomes.begin(call)
        return "", lambda result: self._finish(call, decision, routes, result)

    def _read(self, tool: str, args: Any, ids: Mapping[str, Any]) -> Call:
        return read(tool, args, Session(self.ctx, ids), self._processes)

    def _decide(self, call: Call) -> Decision:
        def rules() -> Rules:
            profile = settings.profile(call.session.id)
            return rules_for(self.settings.load(profile), profile, call.session.local)

        foreground = not (call.args.get("background") or call.args.get("pty"))
        may_be_routed = call.process or self._routes.within(call.text)
        routed = self._routes.prefix_length if may_be_routed else None
        situation = Situation(call.cwd, foreground, routed)
        if process := call.process:
            return calls.decide_typed(process.waiting, call.text, process.kind, situation, rules)
        judge = decide if call.tool == "terminal" else calls.decide_code
        return judge(call.text, situation, rules)

    def _routed(self, call: Call, decision: Decision) -> str:
        profile = settings.profile(call.session.id)
        config, text = self.settings.load(profile), str(call.args[call.key])
        return self._routes.issue(text, decision.sites, config, profile, call.session.local)

    def _log(self, call: Call, decision: Decision) -> None:
        try:
            text = self._routes.original((call.process.waiting if call.process else "") + call.text)
            log_decision(settings.profile(call.session.id), call.cwd or "", text, decision)
        except Exception:  # it must not undo the decision
            logger.exception("hermes-sfw: a decision was not logged")

    def _objection(self, call: Call, decision: Decision) -> str:
        if decision.decision == "allow":
            return ""
        if decision.decision == "redirect":
            self._log(call, decision)
            return message.redirect(decision, str(call.args.get("workdir") or ""))
        self._log(call, decision._replace(decision="deny"))
        if decision.decision == "deny":
            return message.denial(decision.reason)
        try:
            return message.not_routed(self._routed(call, decision))
        except Exception as error:  # the text may name no manager, as in `./setup.sh`
            return message.denial(
                f"{decision.reason}, and it could not be routed ({error!r:.200}). Use the sfw tool,"
                " and ask the user to run `hermes sfw doctor`."
            )

    def _clear(self, call: Call, routes: Sequence[Route], running: ExitStack) -> str:
        """What stands in the way of routed text, if anything."""
        try:
            if routes and call.tool == "terminal":
                original = self._routes.original(call.text)
                approval.carry_over(original, call.text, call.session, running)
            if routes and not call.session.local:
                from . import remote

                remote.require_sfw(call.session)
        except Refusal as refusal:
            self._log(call, Decision("deny", str(refusal)))
            self._routes.close(routes)
            return message.denial(str(refusal))
        return ""

    def _finish(self, call: Call, decision: Decision, routes: list[Route], result: Any) -> Any:
        try:
            reply, notes = verdicts.parsed(result), list(decision.notes)
            if reply.get("status") in NOT_RUN and call.tool != "execute_code":
                notes = []
            elif call.process and call.text and not reply.get("error"):
                call.process.receive(call.text)
                call.process.cwd = decision.cwd or call.process.cwd
            elif decision.unseen_script and not (call.process or call.args.get("background")):
                notes += self._hindsight(call, decision)
            said = verdicts.unchecked(notes)
            summaries = self.outcomes.gather(call, routes, said, reply, decision.cwd)
        except Exception as error:
            logger.exception("hermes-sfw: the verdict was lost")
            lost = [f"the verdict was lost: {error!r:.200}"] if routes else []
            summaries = verdicts.unchecked([*lost, *decision.notes])
        return verdicts.attach(result, summaries)

    def _hindsight(self, call: Call, before: Decision) -> list[str]:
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


def _is_idle(tool: str, args: Any) -> bool:
    return tool == "terminal" and isinstance(text := args.get("command"), str) and is_idle(text)
