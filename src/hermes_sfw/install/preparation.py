"""Readies this machine for a manager call: its cache, and the variables and options it gets."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import ExitStack

from ..firewall.asker import Questions
from ..managers.installer import Switch
from ..managers.model import Kind, Machine, Operation
from ..result import Finding, Refusal
from ..runtime import environment
from .caches import Cache
from .call import ManagerCall
from .request import Place, Request


def machine_at(place: Place, request: Request, scratch: str) -> Machine:
    """A place, with a way to ask the managers there."""
    ask = Questions(place.cwd, place.env, scratch, request.profile.state("defaults.json"))
    return Machine(place.cwd, place.env, ask, scratch, request.config.mirrors)


class Preparation:
    """What a call's steps share. Making one installs nothing, and may raise Refusal."""

    def __init__(
        self, request: Request, op: Operation, place: Place, scratch: str, cleanup: ExitStack
    ) -> None:
        os.makedirs(f"{scratch}/tmp", exist_ok=True)  # the part that a contained manager can write
        self.call = ManagerCall(op, machine_at(place, request, scratch))
        self._switch = Switch(True) if request.config.install_scripts else self._no_scripts()
        self.cache, self._is_routed = Cache(request, self.call, cleanup), request.is_routed
        self.builds_apart = False  # it builds its dependencies by itself, in the inner ring
        self.changes: dict[str, str] = {}  # all the variables that the manager gets from us
        self._take_cache()

    def build_apart(self) -> None:
        """Go on with a cache that no other project uses, and that shares no file with one."""
        self.builds_apart = True
        self._take_cache()
        self.changes.update(self.call.manager.inner_environment(*self.call))

    def _take_cache(self) -> None:
        self.cache.take(self.builds_apart)
        self.changes = {**self._switch.env, **self.cache.env}
        op, manager = self.call.op, self.call.manager
        self.changes.update(manager.environment(op, self.as_run, self._is_routed))

    @property
    def as_run(self) -> Machine:
        """The machine, with the variables that the manager gets from us."""
        machine = self.call.machine
        return machine._replace(env=environment.override(machine.env, self.changes))

    @property
    def has_isolated_cache(self) -> bool:
        """Whether all that the call can take from a cache or store was put there behind sfw."""
        return bool(self.cache.env) and not self.call.op.ecosystem.has_own_store

    def with_args(self, argv: tuple[str, ...]) -> tuple[str, ...]:
        """The manager's command line with the options that the settings call for."""
        op, end = self.call.op, len(argv)
        if op.kind is not Kind.INSTALL and op.inner:
            end = op.inner
        elif "--" in argv:
            end = argv.index("--")
        return (*argv[:end], *self._switch.args, *argv[end:])

    def with_options(self, argv: Sequence[str], options: Sequence[str]) -> list[str]:
        """A step's command line with more options, which outrank an install's own."""
        op = self.call.op
        end = [*argv, "--"].index("--") if op.kind is Kind.INSTALL else op.head
        return [*argv[:end], *options, *argv[end:]]

    def empty_cache(self) -> dict[str, str]:
        """Variables that leave the manager nothing to install from while it is offline."""
        name = self.call.manager.cache_variable(*self.call)
        return {name: f"{self.call.machine.scratch}/empty"} if name else {}

    def findings(self) -> list[Finding]:
        """One if the manager cannot be kept from running install scripts."""
        if self._switch.enforced or self.call.op.removes:
            return []
        reason = f"`install_scripts: false` is not enforced: {self._switch.note}"
        return [Finding("install_scripts", reason=reason)]

    def _no_scripts(self) -> Switch:
        switch = self.call.manager.no_scripts(*self.call)
        if switch.conflict:
            raise Refusal(
                f"`{switch.conflict}` would weaken the user's `install_scripts: false` setting."
                " Leave it out, or ask the user."
            )
        return switch
