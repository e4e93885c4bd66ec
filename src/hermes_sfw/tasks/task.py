"""Starts a task: any program that may start a manager. It keeps its secrets, and is not judged."""

from __future__ import annotations

import os
import re
import socket
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache

from ..managers import GRAMMARS, files
from ..managers.launch import plain_name, python_run
from ..managers.model import Grammar, Invocation, Kind, Operation
from ..managers.python import pip_hook
from ..result import Unusable, stopped_at_the_door
from ..runtime import borrowed, environment, process
from . import inheritance, keeper, shims
from .command import Routed, end_by, say
from .enclosure import Enclosure


def run(command: Routed, program: Invocation) -> int:
    """Run a program with shims and the net, and end as it does."""
    if command.is_in_a_net:
        return command.become(program, _changed(command, program.env))
    from .net import Net

    enclosure = Enclosure(command.ticket)
    try:
        net = Net(command, enclosure.folder.path)
    except Unusable as cause:  # most runs of a task install nothing, so this must not stop them
        return _behind_the_door(command, program, enclosure, None, str(cause))
    changed = environment.override(command.own, {**net.variables(), **program.env})
    env = enclosure.around(command.own, changed, has_a_net=True)
    if "PIP_PYTHON" not in changed and _calls_pip_itself(program.argv):
        env.pop("PIP_PYTHON", None)

    ours, theirs = socket.socketpair()
    held = [theirs.fileno(), enclosure.folder.lock, *net.descriptors]
    keeper.start(lambda: net.keep(theirs, enclosure.remove), held)
    theirs.close()
    net.leave_to_keeper()
    code = process.run_in_a_fork(lambda: command.become(program, env))
    with suppress(OSError), ours.makefile(errors="replace") as verdict:
        ours.sendall(b"%d\n" % code)
        say(verdict.read().splitlines())
    return code if code >= 0 else end_by(-code)


def run_program(command: Routed, op: Operation, program: Invocation) -> int:
    """Become a runner's program, whose downloads are done. It gets no proxy unless it is a task."""
    if command.is_behind_sfw:
        program = inheritance.for_the_runner_alone(op, program, command.ticket.profile)
    if command.is_in_a_net and op.grammar.rebuilds_for_new_path:
        path = {"PATH": command.own.get("PATH", os.defpath)}
        return command.become(program, _changed(command, {**program.env, **path}))
    if command.ticket.is_task or command.is_in_a_net:
        return run(command, program)
    return _behind_the_door(command, program, Enclosure(command.ticket), op)


def run_outside(command: Routed, manager: Grammar) -> int:
    """Become a look-up or a publish, which gets the user's own way to the registry."""
    env = dict(command.own)
    if command.outer:
        if not manager.rebuilds_for_new_path:  # but no hook, which would bring it to us again
            env.update({n: v for n, v in command.env.items() if n in ("PATH", shims.TASK)})
        # The net takes a change in the user's own cache for an install that got around it.
        for each in GRAMMARS if "cache" not in command.argv else ():  # pnpm asks through npm
            if each.closed_cache and each.registry is manager.registry:
                env[each.closed_cache] = f"{command.outer.folder}/look-ups/{each.name}"
        env = borrowed.with_note(command.own, env)
    return command.become(Invocation(command.argv), env)


def _calls_pip_itself(argv: Sequence[str]) -> bool:
    """Whether this is a Python program with pip inside it. The net then gets that pip."""
    if plain_name(argv[0]) != "python" or (run := python_run(argv)).mode not in ("file", "c"):
        return False
    code = run.value if run.mode == "c" else files.text(run.value)
    return not run.value.endswith("get-pip.py") and bool(re.search(pip_hook.CALLS_MAIN, code))


def _changed(command: Routed, changes: Mapping[str, str]) -> dict[str, str]:
    """The variables of the task around a command, with more changes that can be given back."""
    env = environment.without(command.env, [borrowed.NOTE])
    return borrowed.with_note(command.own, environment.override(env, changes))


def _behind_the_door(
    command: Routed,
    program: Invocation,
    enclosure: Enclosure,
    op: Operation | None,
    cause: str = "",
) -> int:
    """A manager that the program starts by name is routed, and any other is stopped."""
    from . import door

    config, profile, *_ = command.ticket
    listener = door.Door(_report_once(command, cause))
    caches = profile.state(".cache", "closed") if config.isolated_cache else ""
    runners = [op.grammar] if op and op.kind is Kind.RUNNER else []
    env = door.closed(command.own, listener.url, caches, runners, command.led_managers)
    env = environment.override(env, program.env)
    if op and op.grammar.rebuilds_for_new_path:
        env = borrowed.with_note(command.own, env)
    else:
        env = enclosure.around(command.own, env, hooks_node=not op)
    listener.keep_for_program(enclosure.folder.lock, enclosure.remove)
    return command.become(program, env)


def _report_once(command: Routed, cause: str) -> Callable[[], None]:
    directory = os.getcwd()

    @cache
    def report() -> None:
        from ..history import record
        from .mailbox import Mailbox

        profile, result = command.ticket.profile, stopped_at_the_door(command.text, cause)
        record.intervention(profile, directory, command.text, "deny", str(result.error))
        Mailbox(profile, command.ticket.mailbox).add_result(result)

    return report
