"""One manager call on this machine: its facts, its cache, and the variables and options it gets."""

from __future__ import annotations

import re
from collections.abc import Sequence
from contextlib import ExitStack
from functools import cached_property

from ..managers.facts import Fact, Source, only
from ..managers.installer import Phases, Places, Setup, Switch
from ..managers.model import Invocation, Kind, Machine
from ..policy import rules
from ..result import Finding, Refusal
from ..runtime import environment
from ..sandbox import proof
from .caches import Cache
from .call import ManagerCall
from .request import Request

# A packed source on this machine, or input that a second run of the manager would not get.
_UNSEEN_SOURCE = re.compile(r"\.(?:tar\.\w+|tgz|zip)\b|^-$|/dev/stdin$")


class Install:
    """What the steps of a call share. It holds its cache until `cleanup` ends."""

    def __init__(self, request: Request, call: ManagerCall, cleanup: ExitStack) -> None:
        self.request, self.config, self.profile = request, request.config, request.profile
        self.call, self.op, self.machine, self.manager = call, call.op, call.machine, call.manager
        self.cache, self._scripts = Cache(request, call, cleanup), Switch(True)
        self.facts: list[Fact] = []  # what is known before it downloads
        self.changes: dict[str, str] = {}  # all the variables that the manager gets from us
        self._args: tuple[str, ...] = ()  # and all the options
        self.builds_apart = False  # it builds its dependencies by itself, in the inner ring

    def plan(self) -> Phases:
        """Get ready. Raises Refusal if the command would undo one of the user's settings."""
        if not self.config.install_scripts:
            self._scripts = self._without_scripts()
        self._take_cache()
        phases = self.phases()
        if phases.fetch or phases.run_downloads:
            self.facts = rules.before_running(self.op, self.call.facts())
        if phases.fetch and self.may_get_an_unseen_source():
            self.build_apart()
            return self.phases()
        return phases

    def phases(self) -> Phases:
        """sfw breaks servers and test suites, so a program runs behind it only when it has to."""
        if self.request.is_routed:
            if split := self.manager.phases(*self.call, self.cache.env):
                return split
            if self.op.runs_a_program:
                return Phases((), Invocation(self.op.argv), run_downloads=True)
        return Phases(self.op.argv)

    def build_apart(self) -> None:
        """Go on with a cache that no other project uses, and that shares no file with one."""
        self.builds_apart = True
        self.places = self.manager.places(*self.call)  # a first run may have made an environment
        self._take_cache()

    def hand_over(self, program: Invocation) -> Invocation:
        """Keep the cache for a runner's program, which the caller is about to start."""
        self.cache.leave_to_program()
        return program

    @cached_property
    def places(self) -> Places:
        """Where the manager reads and writes, as things stand before it runs."""
        return self.manager.places(*self.call)

    @property
    def as_run(self) -> Machine:
        """The machine, with the variables that the manager gets from us."""
        return self.machine._replace(env=environment.override(self.machine.env, self.changes))

    @property
    def has_isolated_cache(self) -> bool:
        """Whether all that the call can take from a cache or store was put there behind sfw."""
        return bool(self.cache.env) and not self.op.grammar.has_own_store

    def with_args(self, argv: Sequence[str]) -> list[str]:
        """The manager's command line with the options that the settings call for."""
        is_before_a_program = self.op.kind is not Kind.INSTALL and self.op.inner
        end = self.op.inner if is_before_a_program else [*argv, "--"].index("--")
        return [*argv[:end], *self._args, *argv[end:]]

    def with_options(self, argv: Sequence[str], options: Sequence[str]) -> list[str]:
        """A step's command line with more options, which outrank an install's own."""
        end = [*argv, "--"].index("--") if self.op.kind is Kind.INSTALL else self.op.head
        return [*argv[:end], *options, *argv[end:]]

    def findings(self) -> list[Finding]:
        """One if the manager cannot be kept from running install scripts."""
        if self._scripts.enforced or self.op.removes:
            return []
        reason = f"`install_scripts: false` is not enforced: {self._scripts.note}"
        return [Finding("install_scripts", reason=reason)]

    def _take_cache(self) -> None:
        self.cache.take(self.builds_apart)
        setup = Setup("".join(self.cache.env.values()), self.request.is_routed, self.builds_apart)
        env, args = self.manager.additions(*self.call, setup)
        self.changes = {**self._scripts.env, **self.cache.env, **env}
        self._args = (*self._scripts.args, *args)

    def _without_scripts(self) -> Switch:
        switch = self.manager.no_scripts(*self.call)
        if switch.conflict:
            raise Refusal(
                f"`{switch.conflict}` would weaken the user's `install_scripts: false` setting."
                " Leave it out, or ask the user."
            )
        return switch

    def may_get_an_unseen_source(self) -> bool:
        """Whether something to build may reach the manager where the relay cannot keep it back."""
        config, op = self.config, self.op
        if not (self.manager.builds_by_itself and config.relay and config.sandbox != "off"):
            return False
        if op.removes and op.grammar.name == "pip":
            return False
        if proof.why_it_is_off(self.profile, config.sandbox == "strict"):
            return False
        named = (*op.argv, *(fact[0] for fact in self.facts))
        return (
            not config.isolated_cache
            or bool(only(Source, self.facts))
            or any(map(_UNSEEN_SOURCE.search, named))
            or (op.kind is Kind.RUNNER and self.cache.has_built_before)
        )
