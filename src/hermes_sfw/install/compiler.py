"""Runs cargo's build in the outer ring, without secrets. What it has built then runs outside."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack

from ..firewall.echo import Echo
from ..firewall.relay import Relay, nowhere
from ..managers.cargo import BUILDS
from ..managers.installer import Compiler
from ..managers.model import Invocation, Operation
from ..result import Refusal
from ..runtime import environment
from ..runtime.process import Supervision
from ..sandbox.errands import Errand, offer
from ..sandbox.rings import Who
from .call import call_at
from .containment import Containment
from .evidence import Evidence
from .install import Install
from .judge import judge
from .output import Output
from .recording import record_run, redactor, refuse
from .request import Place, Request


def compiled(request: Request, op: Operation, place: Place) -> Invocation | int:
    """Run a command whose crates are at hand. Gives its exit code, or the program to become."""
    with ExitStack() as cleanup:
        try:
            install = Install(request, call_at(request, op, place, cleanup), cleanup)
            containment = Containment(install)
            compiler = install.manager
            assert isinstance(compiler, Compiler)
            if containment.why_off:
                _refuse_install_code(compiler, containment, install)
            if not containment.is_on:
                return Invocation(op.argv, place.env)
            return _Build(compiler, containment, install).run()
        except (Refusal, OSError) as error:
            return refuse(request, error, place).exit_status


def _refuse_install_code(compiler: Compiler, containment: Containment, install: Install) -> None:
    crates = compiler.with_install_code(*install.call)
    if held := sorted(f"{c.name}@{c.version}" for c in crates if containment.hold_back(c)):
        raise Refusal(
            f"{len(held)} crate(s) run code while they are built, and there is no sandbox for that,"
            f" because {containment.why_off}. Only the user can accept that, with"
            f" `/sfw allow {' '.join(held)}` in chat."
        )


class _Build:
    """One run of cargo in its ring."""

    def __init__(self, compiler: Compiler, containment: Containment, install: Install) -> None:
        self._request, self._call, self._containment = install.request, install.call, containment
        self._own = self._call.machine.env
        self._withheld = environment.secrets(self._own, (), install.config.pass_env)
        self._variable, self._runner = compiler.program_hook(*self._call)
        self._program: Invocation | None = None
        self._has_built = False

    def run(self) -> Invocation | int:
        """Run cargo, and record the run if the sandbox has something to say."""
        op, machine = self._call
        echoes = [Echo(each, strict=False, has_sfw=False) for each in self._request.caller.progress]
        output = Output([self._call.manager], echoes, without_sfw=True, ends_with_its_reader=True)
        env = environment.without(self._own, self._withheld)
        how = Supervision(attached=True, stdin=None, handles_signals=True)
        with Relay(("", 0), nowhere) as relay:
            hooks = f"{machine.scratch}/hooks"
            if self._variable:
                env[self._variable] = offer(f"{hooks}/run", relay, self._start, *self._runner)
            ending = self._containment.run(
                Who.COMPILER, op.argv, env, relay, output.streams, how, [hooks]
            )
        output.close()
        evidence = Evidence(ending.exit_code, "", output, [], withheld=self._withheld)
        self._containment.add_to(evidence)
        redact = redactor(self._request, self._own)
        result = judge(self._request, evidence, redact)
        has_failed = ending.exit_code and not self._has_built
        is_in_the_way = evidence.rings.denied_paths or any(n in output.text for n in self._withheld)
        if result.verdict == "flagged" or (has_failed and is_in_the_way):
            return record_run(self._request, machine.cwd, evidence, result).exit_status
        return self._program or ending.exit_code

    def _start(self, errand: Errand) -> None:
        """cargo asks for a program that it has built, which is the user's own."""
        self._has_built, env = True, self._users(errand.env)
        is_an_alias_of_run = self._call.op.verb not in BUILDS and not _is_a_test(errand.argv)
        if self._call.op.verb == "run" or is_an_alias_of_run:
            self._program = Invocation(tuple(errand.argv), env)
            return errand.end(0)
        errand.end(errand.run(errand.argv, errand.cwd, env, Supervision()))

    def _users(self, env: Mapping[str, str]) -> dict[str, str]:
        changed = (*self._withheld, self._variable, "TMPDIR")
        return environment.without(env, changed) | {
            n: self._own[n] for n in changed if n in self._own
        }


def _is_a_test(argv: Sequence[str]) -> bool:
    """cargo keeps tests in `deps`, and rustdoc in its own folder."""
    return any(os.path.dirname(word).endswith("/deps") or "rustdoctest" in word for word in argv)
