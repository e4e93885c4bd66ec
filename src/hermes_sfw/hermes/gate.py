"""Applies the guard's decisions to Hermes's tool calls, at each of Hermes's three checkpoints."""

from __future__ import annotations

import logging
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..guard import message
from ..guard.decision import Action, Decision
from ..guard.definitions import Definitions
from ..guard.names import TEXT_ARGUMENT
from ..guard.service import Guard, Text
from ..result import Refusal, SFWResult, unchecked
from ..shell.syntax import UNKNOWN
from ..tasks.routes import Routes
from . import clearance, compat, settings, verdicts
from .afterwards import Watch
from .closed_door import ClosedDoor
from .other_guards import OtherGuardRefusal
from .outcomes import Outcomes
from .processes import Process, Processes
from .recent import Recent
from .session import Session
from .tool_call import ToolCall, text_in, workdir_in

logger = logging.getLogger(__name__)


@dataclass(eq=False)
class Ruling:
    """A call and the guard's decision about it. `Gate.admit` fills in the rest."""

    call: ToolCall  # with the arguments that are to run
    decision: Decision
    objection: str | None = None  # why it must not run
    is_routed: bool = False
    ran_with: Mapping[str, Any] | None = None  # the arguments that Hermes used in the end
    watch: Watch = Watch("", (), 0)


class Gate:
    """The guard's state in one Hermes process.

    A call meets `route`, `objection` and `admit`. Its text is read at the first of them, and
    again only if its arguments or its directory change, or another call ends in between.
    """

    def __init__(self, ctx: Any) -> None:
        self.ctx = ctx
        self.settings = settings.Settings()
        self._routes, self._processes = Routes(), Processes()
        self._interpreters = Recent[Definitions]()  # of execute_code
        self._rulings = Recent[Ruling]()  # by call, from `route` until `admit`
        self._redirected = Recent[bool]()  # by conversation
        self._running: list[Ruling] = []
        self._door = ClosedDoor()
        self.outcomes = Outcomes(self.settings, self._routes, self._processes, self._door)

    def route(self, tool: str, args: Any, ids: Mapping[str, Any]) -> Mapping[str, Any] | None:
        """The arguments with our prefix before each download, or None if there is none."""
        call = self._call(tool, args, ids)
        self._rulings.take(call.session.call_id)
        ruling = self._routed(call)
        self._rulings.remember(call.session.call_id, ruling)
        return None if ruling.call is call else ruling.call.args

    def objection(self, tool: str, args: Any, ids: Mapping[str, Any]) -> str | None:
        """Why the call must not run as it stands. A raw download that gets this far is blocked."""
        return self._objection(self._read(self._call(tool, args, ids)))

    def admit(self, tool: str, args: Any, ids: Mapping[str, Any]) -> Ruling:
        """The last check before a call runs. Unless it objects, call `release` afterwards."""
        call = self._call(tool, args, ids)
        self._door.follow(self.settings.load(call.session.profile), call.session)
        if compat.is_plugin_host():  # there, routing comes after the other guards have looked
            ruling = self._routed(call, redirects=False)
        else:
            ruling = self._read(call)
        self._rulings.take(call.session.call_id)
        ruling.objection = self._objection(ruling)
        if ruling.objection:
            return ruling
        self._running.append(ruling)  # now, since the user may take long to answer
        try:
            self._clear(ruling, hooks_see_original=ruling.call is not call)
        except BaseException:
            self.release(ruling)
            raise
        if ruling.objection:
            self.release(ruling)
        else:
            self._log(ruling.call, ruling.decision)
            self.outcomes.begin(call)
            ruling.watch = self._watch(ruling)
        return ruling

    def release(self, ruling: Ruling) -> None:
        """The call has ended, or will never start."""
        if ruling in self._running:
            self._running.remove(ruling)
        self.forget_rulings()

    def forget_rulings(self) -> None:
        """Some call has ended, and may have changed the files that a decision rested on."""
        self._rulings.clear()

    def finish(self, ruling: Ruling, result: Any) -> list[SFWResult]:
        """The verdicts that the result of an admitted call should carry."""
        call, decision = ruling.call, ruling.decision
        try:
            reply = verdicts.parsed(result)
            notes = []
            if call.text.is_python or not verdicts.did_not_run(reply):
                notes = [*decision.notes, *self._late_notes(ruling)]
                self._remember(call, decision, reply)
            return self.outcomes.gather(call, notes, reply, decision.cwd, ruling.watch)
        except Exception as error:
            logger.exception("hermes-sfw: the verdict was lost")
            notes = list(decision.notes)
            if ruling.is_routed:
                notes.insert(0, f"the verdict was lost: {error!r:.200}")
            return [unchecked(notes)] if notes else []

    def _watch(self, ruling: Ruling) -> Watch:
        text, decision = ruling.call.text, ruling.decision
        command = self._routes.original(text.text)
        if text.is_python:
            command = f"python -c {shlex.quote(command)}"
        watch = Watch.begin(command, [decision.cwd, text.directory, *decision.entered])
        return watch._replace(may_start_a_manager=not decision.is_harmless)

    def _call(self, tool: str, args: Any, ids: Mapping[str, Any]) -> ToolCall:
        session = Session(self.ctx, ids)
        try:
            cwd, failure = session.cwd() if session.local else None, ""
        except Refusal as refusal:
            cwd, failure = UNKNOWN, f"its directory could not be read, since {refusal}"
        if TEXT_ARGUMENT[tool] == "data":
            unknown = Process(session.task, session.id, cwd)
            process = self._processes.named(str(args.get("session_id")), unknown)
            text = Text("", process.cwd, keyboard=process.keyboard)
            return ToolCall(tool, {}, session, text, process).with_args(args)
        text = Text(
            text_in(tool, args),
            cwd,
            workdir_in(args),
            is_python=TEXT_ARGUMENT[tool] == "code",
            queued=self._queued(session) if self._running else (),
            why_cwd_is_unknown=failure,
        )
        return ToolCall(tool, dict(args), session, text)

    def _queued(self, session: Session) -> tuple[str, ...]:
        """The commands of this turn that were admitted and have yet to end."""
        calls = [ruling.call for ruling in list(self._running)]
        texts = [c.text for c in calls if c.is_foreground and c.session.task == session.task]
        # A call with a `workdir` leaves the terminal where it was.
        return tuple("" if text.workdir else self._routes.original(text.text) for text in texts)

    def _guard(self, call: ToolCall) -> Guard:
        session = call.session
        return Guard(lambda: session.profile, self.settings.load, session.local, settings.home)

    def _read(self, call: ToolCall) -> Ruling:
        earlier = self._rulings.get(call.session.call_id)
        if earlier and (earlier.call.args, earlier.call.text) == (call.args, call.text):
            return Ruling(call, earlier.decision)
        return Ruling(call, self._decide(call))

    def _decide(self, call: ToolCall, redirects: bool = True) -> Decision:
        text = call.text
        if call.tool == "execute_code" and call.args.get("reset") is not True:
            text = text._replace(earlier_code=self._interpreter(call).needed_by(text.text))
        may_be_routed = call.process or self._routes.within(text.text)
        routed = self._routes.prefix_length if may_be_routed else None
        redirects = redirects and call.is_foreground
        return self._guard(call).decide(text, redirects, routed, has_a_door=call.session.local)

    def _interpreter(self, call: ToolCall) -> Definitions:
        return self._interpreters.remember(call.session.interpreter, Definitions())

    def _routed(self, call: ToolCall, redirects: bool = True) -> Ruling:
        """Decide about the call, and put its prefixes in place if the decision is to route."""
        decision = self._decide(call, redirects)
        if decision.action is not Action.ROUTE:
            return Ruling(call, decision)
        routed = call.with_argument(self._prefixed(call, decision))
        self._log(call, decision)
        reason = "; ".join(decision.notes) or "it is routed"
        return Ruling(routed, decision._replace(action=Action.ALLOW, reason=reason, sites=()))

    def _prefixed(self, call: ToolCall, decision: Decision) -> str:
        guard = self._guard(call)
        config = guard.rules.config
        return self._routes.issue(call.argument, decision.sites, config, guard.profile, guard.local)

    def _log(self, call: ToolCall, decision: Decision) -> None:
        try:
            original = call.text._replace(text=self._routes.original(call.text.text))
            self._guard(call).log(original, decision)
        except Exception:  # it must not undo the decision
            logger.exception("hermes-sfw: a decision was not logged")

    def _objection(self, ruling: Ruling) -> str | None:
        call, decision = ruling.call, ruling.decision
        if decision.action is Action.ALLOW:
            return None
        lost_its_prefix = decision.action is Action.ROUTE
        self._log(call, decision._replace(action=Action.DENY) if lost_its_prefix else decision)
        is_first = not self._redirected.get(call.session.conversation)
        if decision.action is Action.REDIRECT:
            self._redirected.remember(call.session.conversation, True)
        guard = self._guard(call)
        return guard.objection(
            call.text, decision, lambda: self._prefixed(call, decision), is_first
        )

    def _clear(self, ruling: Ruling, hooks_see_original: bool) -> None:
        """Give a routed call the answers that its original text gets from everyone else."""
        routes = self._routes
        if not routes.within(ruling.call.text.text):
            return
        try:
            if rewritten := clearance.ask_other_guards(ruling.call, routes, hooks_see_original):
                routes.close(routes.within(ruling.call.text.text))
                anew = self._routed(rewritten, redirects=False)
                ruling.call, ruling.decision = anew.call, anew.decision
                ruling.objection = self._objection(ruling)
            ruling.is_routed = bool(routes.within(ruling.call.text.text))
            if ruling.is_routed and not ruling.objection:
                clearance.ask_hermes(ruling.call, routes)
        except Refusal as refusal:
            self._log(ruling.call, Decision(Action.DENY, str(refusal)))
            routes.close(routes.within(ruling.call.text.text))
            is_theirs = isinstance(refusal, OtherGuardRefusal)
            ruling.objection = str(refusal) if is_theirs else message.denial(str(refusal))

    def _remember(self, call: ToolCall, decision: Decision, reply: Mapping[str, Any]) -> None:
        """Keep what later calls can build on: typed keys, and Python's definitions."""
        if call.process and call.text.text and not reply.get("error"):
            call.process.keyboard.receive(call.text.text)
            call.process.cwd = decision.cwd or call.process.cwd
        elif call.tool == "execute_code":
            if call.args.get("reset") is True:
                self._interpreters.take(call.session.interpreter)
            self._interpreter(call).learn(call.text.text, reply.get("status") == "success")

    def _late_notes(self, ruling: Ruling) -> list[str]:
        """Notes on downloads that could not be seen before the call ran."""
        call, before = ruling.call, ruling.decision
        ran = call.with_args(ruling.ran_with or call.args)
        has_ended = not (call.process or call.args.get("background"))
        if ran.text != call.text:
            cause = (
                "another plugin changed the call after the guard, so it ran without the firewall"
            )
        elif call.text.queued or (has_ended and before.unseen_script):
            cause = "a script that did not exist beforehand may have run outside the firewall"
        else:
            return []
        after = self._decide(ran, redirects=False)
        if after.action is Action.ALLOW and set(after.notes) <= set(before.notes):
            return []
        note = f"{cause}: {after.reason}"
        self._log(ran, Decision(Action.ALLOW, note, notes=[note], packages=after.packages))
        return [note]
