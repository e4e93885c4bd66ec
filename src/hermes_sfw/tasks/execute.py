"""`exec`, which a prefix or a shim starts. It tells a manager call from a task."""

from __future__ import annotations

import os
import re
import shlex
import signal
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from ..guard import wrappers
from ..guard.names import MANAGERS
from ..managers import BY_PROGRAM, recognise
from ..managers.launch import launched
from ..managers.model import Asker, Invocation, Kind, Machine, Operation
from ..result import Refusal, SFWResult
from ..runtime import borrowed
from . import shims, stores, task, ticket
from .command import Routed, end_by, say
from .enclosure import Outer, enclosed
from .scan_before import finds_malware
from .ticket import Ticket

# Runs a typed `hermes-sfw run …` with a ticket's settings, and reports its result.
RunCommand = Callable[[Sequence[str], Ticket, Callable[[SFWResult], None]], int]

_URL_PATH = re.compile(r"(\w://[^/?\s]+)[/?].+")
_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGPIPE)


def execute(words: Sequence[str], own_settings: Callable[[], Ticket], run: RunCommand) -> int:
    """Run `[--ticket PATH] [--] COMMAND…`. Without a ticket, `own_settings` gives the settings."""
    while (free := os.open(os.devnull, os.O_RDWR)) <= 2:  # it was closed, as by `2>&-`
        os.set_inheritable(free, True)
    os.close(free)
    argv, options = list(words), {}
    while len(argv) > 1 and argv[0] in ("--ticket", "--task"):
        options[argv[0]], argv = argv[1], argv[2:]
    argv = argv[1:] if argv[:1] == ["--"] else argv
    if not argv:
        say(["usage: hermes-sfw exec [--ticket ID] -- COMMAND…"])
        return 2
    try:
        if _was_issued(path := options.get("--ticket", "")):
            outer, given = None, ticket.read(path)
        else:
            outer = Outer.find(options.get("--task") or os.environ.get(shims.TASK, ""))
            given = outer.ticket if outer else own_settings()._replace(is_task=True)
        inner, is_run = _without_wrappers(argv)
        if is_run:
            from .mailbox import Mailbox

            return run(inner, given, Mailbox(given.profile, given.mailbox).add_result)
        return _run(_command(argv, inner, given, outer))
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


def _without_wrappers(argv: list[str]) -> tuple[list[str], bool]:
    """Drop an `sfw` or `hermes-sfw exec` that the agent typed, so that only one proxy runs.

    True means that what is left are the arguments of a typed `hermes-sfw run`.
    """
    while True:
        verb = wrappers.own_arguments(argv)
        if index := wrappers.behind_sfw(argv):
            argv = argv[index:]
        elif not verb:
            return argv, False
        elif argv[verb] == "run":
            return argv[verb:], True
        else:
            argv = argv[wrappers.behind_own(argv, verb) :] or ["true"]


def _command(
    argv: Sequence[str], inner: Sequence[str], given: Ticket, outer: Outer | None
) -> Routed:
    """`inner` is `argv` without the wrappers that were typed before it."""
    env = dict(os.environ)
    coerced = sys.flags.utf8_mode and not env.get("LC_ALL")
    if coerced and env.get("LC_CTYPE") in ("C.UTF-8", "C.utf8", "UTF-8"):
        del env["LC_CTYPE"]  # Python set it at start-up
    noted = {borrowed.NOTE: outer.note, **env} if outer else env
    own = shims.without_shims(borrowed.given_back(noted), given.profile)
    if outer and outer.has_a_net and launched(inner)[0] in MANAGERS:
        inner = _without_the_net(inner, env, own)
    text = " ".join(given.typed[len(argv) - len(inner) :]) or _without_arguments(inner, outer)
    is_behind_sfw = bool(wrappers.behind_sfw(argv))
    given = given._replace(is_task=given.is_task or is_behind_sfw)
    return Routed(tuple(inner), text, given, env, own, outer, is_behind_sfw)


def _without_the_net(
    argv: Sequence[str], env: Mapping[str, str], own: Mapping[str, str]
) -> list[str]:
    """A script may take our proxy for the user's, and give it to a manager to use or to store."""
    ours, users = env.get("HTTPS_PROXY"), own.get("HTTPS_PROXY") or own.get("https_proxy", "")
    op, words = recognise(argv), list[str]()
    end = (op and op.inner) or [*argv, "--"].index("--")
    if op and op.kind is Kind.SCRIPT:
        end = op.arguments.places[-1]  # the rest is a program's, for which our proxy works
    for word in argv[:end]:
        if not ours or ours == users or word.rpartition("=")[2] != ours:
            words.append(word)
        elif words[-1].startswith("-") and words[-1].endswith("proxy"):
            words.pop()
        elif not word.startswith("-"):
            words.append(word.replace(ours, users))
    return [*words, *argv[end:]]


def _without_arguments(argv: Sequence[str], outer: Outer | None) -> str:
    """A command whose text we never saw, less what it passes to a program: it may be a secret."""
    op = recognise(argv)
    end = op.inner + 1 if op and op.inner else [*argv, "--"].index("--")
    words = argv[:end]
    if outer:  # the task did not write the program's path, and may have filled in a URL's
        program, head = launched(argv)
        words = [program, *(_URL_PATH.sub(r"\1/…", word) for word in words[head:])]
    return shlex.join(words) + " …" * (end < len(argv))
