"""A command that `exec` was given, and the ways in which `exec` can end with it."""

from __future__ import annotations

import os
import shutil
import signal
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from ..managers import GRAMMARS
from ..managers.model import Grammar, Invocation, Operation
from ..result import SFWResult, Verdict
from ..runtime import process
from . import shims
from .enclosure import Outer
from .ticket import Ticket

if TYPE_CHECKING:
    from ..install.request import Request

_WORTH_SAYING = (
    *("denied", "release_age", "suspicious_output", "install_scripts", "unread", "sandbox"),
    *("held_back", "not_logged", "not_remembered"),
)


class Routed(NamedTuple):
    """The shell has expanded it."""

    argv: tuple[str, ...]
    text: str  # for results and the log, with nothing that an expansion could have leaked
    ticket: Ticket
    env: Mapping[str, str]  # the variables that it came with
    own: Mapping[str, str]  # the same without our changes
    outer: Outer | None  # the task that it runs in
    is_behind_sfw: bool  # it was written `sfw COMMAND`, which asks for the net
    compiles: Operation | None = None  # what is left to do, if that runs its dependencies' code
    publishes: bool = False  # it is a Node manager that runs scripts, and then uploads

    @property
    def is_in_a_net(self) -> bool:
        """Whether it can use the net of the task around it, and so needs none of its own."""
        return self.outer is not None and self.outer.has_a_net and not self.publishes

    @property
    def led_managers(self) -> list[Grammar]:
        """Those that are led to the net or the door. A publisher keeps its own way out."""
        return [each for each in GRAMMARS if not (self.publishes and each.registry.name == "npm")]

    def request(self, tell: Callable[[Sequence[str]], None]) -> Request:
        """The request for the pipeline. `tell` gets the lines that the terminal should show."""
        from ..install.advice import UNEXPLAINED
        from ..install.request import Caller, Place, Request
        from .mailbox import Mailbox
        from .verdict_lines import verdict_lines

        mailbox = Mailbox(self.ticket.profile, self.ticket.mailbox)

        def report(result: SFWResult) -> None:
            mailbox.add_result(result)
            # A failing test suite should not end in words of ours if the agent gets them anyway.
            has_advice = result.advice and not (
                self.ticket.mailbox and result.advice == UNEXPLAINED
            )
            is_noteworthy = has_advice or any(f.kind in _WORTH_SAYING for f in result.findings)
            if result.verdict != Verdict.CLEAN or is_noteworthy:
                tell(verdict_lines(result))

        caller = Caller(
            place=lambda: Place(os.getcwd(), self.own),
            progress=(1,) if _stdout_is_stderr() else (1, 2),
            on_start=mailbox.add_start,
            on_result=report,
        )
        return Request(self.text, self.ticket.config, self.ticket.profile, caller, is_routed=True)

    def become(self, program: Invocation, env: Mapping[str, str]) -> int:
        """Replace this process with a program. Returns the shell's code if that fails."""
        if self.compiles:
            return self._compile(self.compiles, env)
        argv = process.startable(program.argv)
        try:
            path = self._path_of(argv[0])
            process.become(
                argv, shims.as_handled(argv, path, env) if shims.TASK in env else env, path
            )
        except OSError as error:
            is_missing = isinstance(error, FileNotFoundError)
            is_a_name = is_missing and "/" not in argv[0]
            say([f"{argv[0]}: {'command not found' if is_a_name else error.strerror}"])
            return 127 if is_missing else 126

    def _compile(self, op: Operation, env: Mapping[str, str]) -> int:
        from ..install.compiler import compiled
        from ..install.request import Place

        op = op._replace(argv=(self._path_of(op.argv[0]), *op.argv[1:]))
        outcome = compiled(self.request(say), op, Place(os.getcwd(), env))
        if isinstance(outcome, Invocation):
            return self._replace(compiles=None).become(outcome, outcome.env)
        return outcome if outcome >= 0 else end_by(-outcome)

    def _path_of(self, program: str) -> str:
        """Where a program really is. In a task, its name may lead to a shim."""
        return shutil.which(program, path=self.own.get("PATH")) or program


def end_by(number: int) -> int:
    """After Ctrl-C, a shell goes on with its list unless the command died of the signal."""
    with suppress(OSError):  # SIGKILL has no other action
        signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    return 128 + number


def say(lines: Sequence[str]) -> None:
    """Write lines to stderr, if anyone still reads it."""
    with suppress(OSError):
        os.write(2, "".join(line + "\n" for line in lines).encode(errors="replace"))


def _stdout_is_stderr() -> bool:
    try:
        return os.path.sameopenfile(1, 2)
    except OSError:
        return False
