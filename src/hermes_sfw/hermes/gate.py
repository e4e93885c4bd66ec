"""Applies the guard's decisions to Hermes's tool calls."""

from __future__ import annotations

import logging
import shlex
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any

from ..guard import calls, message
from ..guard.decision import Action, Decision, Rules, Situation, decide
from ..guard.definitions import Definitions
from ..guard.prefilter import is_idle
from ..guard.queue import decide_after
from ..guard.service import log_decision, rules_for
from ..result import Refusal
from ..routing.routes import Routes
from ..shell.syntax import UNKNOWN, shown
from . import approval, compat, other_guards, settings, verdicts
from .call import Call, Processes, Recent, read
from .outcomes import NOT_RUN, Outcomes
from .session import Session, TerminalBusy
from .verdicts import Summary

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class Admission:
    """The guard's answer about a call that is about to run."""

    call: Call  # with the arguments that are to run
    decision: Decision
    objection: str = ""  # why it must not run
    is_routed: bool = False
    ran_with: Mapping[str, Any] | None = None  # the arguments that Hermes used in the end


class Gate:
    """The guard's state in one Hermes process: routes, background processes, running calls."""

    def __init__(self, ctx: Any) -> None:
        self.ctx = ctx
        self.settings = settings.Settings()
        self._routes, self._processes = Routes(), Processes()
        self._interpreters = Recent[Definitions]()  # of execute_code, by session
        self._running: list[Admission] = []
        self.outcomes = Outcomes(self.settings, self._routes, self._processes)

    def route(self, tool: str, args: Any, ids: Mapping[str, Any]) -> Mapping[str, Any] | None:
        """The arguments with our prefix before each download, or None if there is none."""
        if _is_idle(tool, args):
            return None
        call = self._read(tool, args, ids)
        decision = self._decide(call)
        return self._routed(call, decision).args if decision.action is Action.ROUTE else None

    def objection(self, tool: str, args: Any, ids: Mapping[str, Any]) -> str:
        """Why the call must not run as it stands. A raw download that gets this far is blocked."""
        if _is_idle(tool, args):
            return ""
        call = self._read(tool, args, ids)
        return self._objection(call, self._decide(call))

    def admit(self, tool: str, args: Any, ids: Mapping[str, Any]) -> Admission:
        """The last check before a call runs. Unless it objects, call `release` afterwards."""
        call = self._read(tool, args, ids)
        # In the plugin host, routing comes after the other guards have seen the call.
        admission = self._judge(call, may_route=compat.is_plugin_host())
        if admission.objection:
            return admission
        self._running.append(admission)  # now, since the user may take long to answer
        try:
            if admission.is_routed:
                self._clear(admission, seen_by_others=not self._routes.within(call.text))
        except BaseException:
            self.release(admission)
            raise
        if admission.objection:
            self.release(admission)
            return admission
        if admission.decision.notes:
            self._log(admission.call, admission.decision)
        self.outcomes.begin(call)
        return admission

    def release(self, admission: Admission) -> None:
        """The call has ended, or will never start."""
        if admission in self._running:
            self._running.remove(admission)

    def finish(self, admission: Admission, result: Any) -> list[Summary]:
        """The verdicts that the result of an admitted call should carry."""
        call, decision = admission.call, admission.decision
        routes = self._routes.within(call.text)
        try:
            reply = verdicts.parsed(result)
            ran = call.key == "code" or reply.get("status") not in NOT_RUN
            notes = [*decision.notes, *self._hindsight(admission)] if ran else []
            if ran:
                self._remember(call, decision, reply)
            said = verdicts.unchecked(notes)
            return self.outcomes.gather(call, routes, said, reply, decision.cwd)
        except Exception as error:
            logger.exception("hermes-sfw: the verdict was lost")
            lost = [f"the verdict was lost: {error!r:.200}"] if routes else []
            return verdicts.unchecked([*lost, *decision.notes])

    def _read(self, tool: str, args: Any, ids: Mapping[str, Any]) -> Call:
        call = read(tool, args, Session(self.ctx, ids), self._processes)
        earlier = [each.call for each in list(self._running)]
        earlier = [c for c in earlier if c.is_foreground and c.session.task == call.session.task]
        # A call with a `workdir` leaves the terminal where it was.
        queued = tuple("" if c.workdir else self._routes.original(c.text) for c in earlier)
        return call._replace(queued=queued)

    def _decide(self, call: Call, redirects: bool = True) -> Decision:
        @cache
        def rules() -> Rules:
            profile = call.session.profile
            return rules_for(self.settings.load(profile), profile, call.session.local)

        may_be_routed = call.process or self._routes.within(call.text)
        routed = self._routes.prefix_length if may_be_routed else None
        situation = Situation(call.directory, redirects and call.is_foreground, routed)
        if process := call.process:
            needed_by = process.definitions.needed_by
            return calls.decide_typed(
                process.waiting, call.text, process.kind, situation, rules, needed_by
            )
        if call.key == "code":
            earlier = self._definitions(call).needed_by(call.text)
            return calls.decide_code(earlier + call.text, situation, rules)
        if call.cwd and (call.queued or call.cwd == UNKNOWN):
            situation = situation._replace(cwd=call.cwd)
            return decide_after(call.queued, call.text, call.workdir, situation, rules)
        return decide(call.text, situation, rules)

    def _definitions(self, call: Call) -> Definitions:
        """What the call's interpreter remembers. Only that of execute_code lives on."""
        if call.tool != "execute_code" or call.args.get("reset") is True:
            return Definitions()
        return self._interpreters.remember(call.session.id or call.session.task, Definitions())

    def _judge(self, call: Call, may_route: bool) -> Admission:
        decision = self._decide(call, redirects=not may_route)
        if may_route and decision.action is Action.ROUTE:
            call = self._routed(call, decision)
            decision = self._decide(call)
        objection = self._objection(call, decision)
        return Admission(call, decision, objection, bool(self._routes.within(call.text)))

    def _routed(self, call: Call, decision: Decision) -> Call:
        routed = call.with_text(self._prefixed(call, decision))
        self._log(call, decision)
        return routed

    def _prefixed(self, call: Call, decision: Decision) -> str:
        profile = call.session.profile
        config, text = self.settings.load(profile), str(call.args[call.key])
        return self._routes.issue(text, decision.sites, config, profile, call.session.local)

    def _log(self, call: Call, decision: Decision) -> None:
        try:
            text = self._routes.original((call.process.waiting if call.process else "") + call.text)
            log_decision(call.session.profile, shown(call.directory or ""), text, decision)
        except Exception:  # it must not undo the decision
            logger.exception("hermes-sfw: a decision was not logged")

    def _objection(self, call: Call, decision: Decision) -> str:
        if decision.action is Action.ALLOW:
            return ""
        if decision.action is Action.REDIRECT:
            self._log(call, decision)
            return message.redirect(decision, str(call.args.get("workdir") or ""))
        self._log(call, decision._replace(action=Action.DENY))
        if decision.action is Action.DENY:
            return message.denial(decision.reason)
        try:
            return message.not_routed(self._prefixed(call, decision))
        except Exception as error:  # the text may name no manager, as in `./setup.sh`
            return message.denial(
                f"{decision.reason}, and it could not be routed ({error!r:.200}). Use the sfw tool,"
                " and ask the user to run `hermes sfw doctor`."
            )

    def _clear(self, admission: Admission, seen_by_others: bool) -> None:
        """Give a routed call the answers that its original text gets from everyone else."""
        try:
            self._consult_other_guards(admission, seen_by_others)
            call = admission.call
            if admission.objection or not admission.is_routed:
                return
            if call.tool == "terminal":
                original = self._routes.original(call.text)
                approval.carry_over(original, call.text, call.directory, call.session)
            if not call.session.local:
                from . import remote

                with suppress(TerminalBusy):  # without sfw, the routed command fails by itself
                    remote.require_sfw(call.session)
        except Refusal as refusal:
            self._log(admission.call, Decision(Action.DENY, str(refusal)))
            self._routes.close(self._routes.within(admission.call.text))
            theirs = isinstance(refusal, other_guards.OtherGuardRefusal)
            admission.objection = str(refusal) if theirs else message.denial(str(refusal))

    def _consult_other_guards(self, admission: Admission, seen_by_others: bool) -> None:
        """Raises Refusal if one refuses. If one rewrites the text, their text is routed instead."""
        call, routes = admission.call, self._routes.within(admission.call.text)
        original = call.with_text(self._routes.original(str(call.args[call.key])))
        wanted = original.args
        if not seen_by_others:
            wanted = other_guards.consult(call.tool, original.args, call.session)
        # They know an install as a terminal call, and without an `sfw` in front.
        commands = [shlex.join(op.argv) for route in routes if route.wrapped for op in route.ops]
        if call.process and not seen_by_others:
            commands.append((call.process.waiting + original.text).strip())
        for command in commands:
            other_guards.consult("terminal", {"command": command}, call.session)
        if wanted != original.args:
            self._routes.close(routes)
            rewritten = read(call.tool, wanted, call.session, self._processes)
            instead = self._judge(rewritten._replace(queued=call.queued), may_route=True)
            admission.call, admission.decision = instead.call, instead.decision
            admission.objection, admission.is_routed = instead.objection, instead.is_routed

    def _remember(self, call: Call, decision: Decision, reply: Mapping[str, Any]) -> None:
        """Keep what later calls can build on: typed keys, and Python's definitions."""
        if call.process and call.text and not reply.get("error"):
            call.process.receive(call.text)
            call.process.cwd = decision.cwd or call.process.cwd
        elif call.tool == "execute_code":
            if call.args.get("reset") is True:
                self._interpreters.take(call.session.id or call.session.task)
            definitions = self._definitions(call._replace(args={}))
            definitions.learn(call.text, completed=reply.get("status") == "success")

    def _hindsight(self, admission: Admission) -> list[str]:
        """Notes on downloads that could not be seen before the call ran."""
        call, before = admission.call, admission.decision
        final = admission.ran_with or call.args
        if any(final.get(name) != call.args.get(name) for name in (call.key, "workdir", "action")):
            cause = (
                "another plugin changed the call after the guard, and it ran without the firewall"
            )
            ran = read(call.tool, final, call.session, self._processes)._replace(cwd=call.cwd)
        elif (before.unseen_script or call.queued) and not call.process:
            cause = "a script that did not exist beforehand may have run outside the firewall"
            ran = call
            if call.args.get("background"):
                return []
        else:
            return []
        after = self._decide(ran, redirects=False)
        if after.action is Action.ALLOW and set(after.notes) <= set(before.notes):
            return []
        note = f"{cause}: {after.reason}"
        self._log(ran, Decision(Action.ALLOW, note, notes=[note], packages=after.packages))
        return [note]


def _is_idle(tool: str, args: Any) -> bool:
    return tool == "terminal" and isinstance(text := args.get("command"), str) and is_idle(text)
