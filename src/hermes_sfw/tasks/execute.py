"""`exec`, which a prefix or a shim starts. It tells a manager call from a task."""

from __future__ import annotations

import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from ..managers import BY_PROGRAM, recognise
from ..managers.launch import launched
from ..managers.model import Asker, Invocation, Kind, Machine, Operation
from ..result import Refusal, SFWResult
from . import shims, stores, task, ticket
from .command import Routed, end_by, say
from .enclosure import Outer, enclosed
from .scan_before import finds_malware
from .ticket import Ticket
from .unwrap import command_of, without_wrappers

# Runs a typed `hermes-sfw run …` with a ticket's settings, and reports its result.
RunCommand = Callable[[Sequence[str], Ticket, Callable[[SFWResult], None]], int]

_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGPIPE)


def execute(words: Sequence[str], own_settings: Callable[[], Ticket], run: RunCommand) -> int:
    """Run `[--ticket PATH] [--] COMMAND…`. Without a ticket, `own_settings` gives the settings."""
    while (free := os.open(os.devnull, os.O_RDWR)) <= 2:  # it was closed, as by `2>&-`
        os.set_inheritable(free, True)
    os.close(free)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)  # if it is ignored, no child can be waited for
    argv, options = list(words), {}
    while len(argv) > 1 and argv[0] in ("--ticket", "--task"):
        options[argv[0]], argv = argv[1], argv[2:]
    argv = argv[1:] if argv[:1] == ["--"] else argv
    if not argv and "--ticket" in options:  # its variable was empty
        return 0
    if not argv:
        say(["usage: hermes-sfw exec [--ticket ID] -- COMMAND…"])
        return 2
    try:
        if _was_issued(path := options.get("--ticket", "")):
            outer, given = None, ticket.read(path)
        else:
            outer = Outer.find(options.get("--task") or os.environ.get(shims.TASK, ""))
            given = outer.ticket if outer else own_settings()._replace(is_task=True)
        inner, is_run = without_wrappers(argv)
        if is_run:
            from .mailbox import Mailbox

            return run(inner, given, Mailbox(given.profile, given.mailbox).add_result)
        return _run(command_of(argv, inner, given, outer))
    except Refusal as refusal:
        say([f"hermes-sfw: refused. {refusal}"])
        return 1
    except OSError as error:
        say([f"hermes-sfw: it could not be prepared: {error}. Repair that, then try again."])
        return 1
    except KeyboardInterrupt:
        return end_by(signal.SIGINT)


def _run(command: Routed) -> int:
    """The first row that fits decides."""
    op, as_given = _operation(command.argv), Invocation(command.argv)
    manager = BY_PROGRAM.get(launched(command.argv)[0])
    is_covered = bool(manager and manager.is_covered_manager)
    may_install = command.ticket.is_task or command.outer  # as far as anyone has read its scripts
    match op:
        case Operation(kind=Kind.RUNNER | Kind.IMPLICIT) if op.grammar.is_local(op, os.getcwd()):
            return 1 if finds_malware(command) else task.run_program(command, op, as_given)
        case Operation(kind=Kind.RUNNER | Kind.IMPLICIT | Kind.INSTALL):
            return _manager_call(command, op)
        case Operation(kind=Kind.PUBLISH) if op.grammar.registry.name == "npm" and may_install:
            return task.run(command._replace(publishes=True), as_given)
        case Operation(kind=Kind.LOOK_UP | Kind.PUBLISH):
            return task.run_outside(command, op.grammar)
        case Operation(kind=Kind.UNCOVERED):
            return _unforeseen(command)
        case None if manager and is_covered:  # a verb that downloads nothing
            return task.run_outside(command, manager)
        case _ if not may_install:
            return _unforeseen(command)
        case _ if finds_malware(command):
            return 1
        case Operation(kind=Kind.TASK | Kind.RECIPE) if command.outer and is_covered:
            return task.run(command, as_given)
        case Operation() if command.outer and is_covered:  # a script of the task's own
            return command.become(as_given, command.env)
        case _ if command.ticket.is_task:
            return task.run(command, as_given)
        case _:
            return _unforeseen(command)


def _unforeseen(command: Routed) -> int:
    from .unforeseen import run_unforeseen

    return run_unforeseen(command)


def _manager_call(command: Routed, op: Operation) -> int:
    from ..install.call import ManagerCall
    from ..install.submit import submit

    if op.kind is Kind.INSTALL:
        _end_with_the_waiter(command)
    request = command.request(say)
    caller = request.caller._replace(enclose=partial(enclosed, command.ticket, command.own))
    with stores.accounted_for(request.profile):
        outcome = submit(request._replace(caller=caller, operation=op))
    if isinstance(outcome, Invocation):
        if finds_malware(command):
            return 1
        machine = Machine(os.getcwd(), command.own, Asker(), "")
        if ManagerCall(op, machine).compiler:
            command = command._replace(compiles=op)
        return task.run_program(command, op, outcome)
    if outcome.exit_code and -outcome.exit_code in _STOPS:
        return end_by(-outcome.exit_code)
    return outcome.exit_status


def _end_with_the_waiter(command: Routed) -> None:
    """A task that stops a hooked manager stops only the process that waits for us."""
    hook, _, waiter = command.env.get(shims.WAITER, "").partition(" ")

    def watch() -> None:
        while str(os.getppid()) == waiter:
            time.sleep(0.05)
        os.kill(os.getpid(), signal.SIGTERM)

    if hook == str(os.getpid()):
        threading.Thread(target=watch, daemon=True).start()


def _operation(argv: Sequence[str]) -> Operation | None:
    """What a command asks of a manager, as the project's files make it."""
    op = recognise(argv)
    if op is None or op.kind is Kind.FETCH:
        return None
    with suppress(FileNotFoundError):  # the directory is gone, and so are its files
        op = op.grammar.resolved(op, os.getcwd())
        if op.kind in (Kind.SCRIPT, Kind.CARRIER, Kind.LOOK_UP):
            return op.grammar.on_the_way(op, os.getcwd()) or op
    return op


def _was_issued(path: str) -> bool:
    """The plugin keeps its tickets beside the link that it starts us by. Any other is ignored."""
    return sys.argv[0] == f"{os.path.dirname(path)}/bin/route"
