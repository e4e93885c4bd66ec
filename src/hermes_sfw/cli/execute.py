"""`exec`: stands in a routed command's place."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from .. import ticket
from ..caller import Caller, Job, Place
from ..ecosystems.common.model import Kind, Step, Task
from ..firewall import environment, process
from ..guard import wrappers
from ..guard.scan import Scan
from ..result import Refusal, SFWResult
from ..shell.syntax import TooComplex
from ..ticket import Ticket

_WORTH_SAYING = ("denied", "downgrade", "suspicious_output", "install_scripts", "not_logged")


def execute(words: Sequence[str]) -> int:
    path = words[1] if len(words) > 1 and words[0] == "--ticket" else ""
    argv = list(words[2 if path else 0 :])
    argv = argv[argv[:1] == ["--"] :]
    if not argv:
        _say(["usage: hermes-sfw exec [--ticket ID] -- COMMAND…"])
        return 2
    try:
        given = ticket.read(path) if path else None
    except Refusal as refusal:
        _say([f"hermes-sfw: refused. {refusal}"])
        return 1
    while index := wrappers.behind_sfw(argv) or wrappers.own_arguments(argv):
        if argv[index] == "run" and not wrappers.behind_sfw(argv):
            from .commands import dispatch
            from .console import Console

            return dispatch(argv[index:], Console.for_shell("hermes-sfw", given and given[:2]))
        argv = argv[index if wrappers.behind_sfw(argv) else wrappers.behind_own(argv, index) :] or [
            ":"
        ]
    env = _as_inherited()
    step = _download(argv, env, given, path)
    if isinstance(step, SFWResult):
        return step.exit_status
    try:
        process.become(step.argv, environment.override(env, step.env))
    except OSError as error:
        missing = isinstance(error, FileNotFoundError)
        _say([f"{step.argv[0]}: {'command not found' if missing else error.strerror}"])
        return 127 if missing else 126


def _as_inherited() -> dict[str, str]:
    env = dict(os.environ)
    if sys.flags.utf8_mode and env.get("LC_CTYPE") in ("C.UTF-8", "C.utf8", "UTF-8"):
        env.pop("LC_CTYPE" if not env.get("LC_ALL") else "", None)  # Python set it at start-up
    return env


def _download(
    argv: list[str], env: dict[str, str], given: Ticket | None, path: str
) -> SFWResult | Step:
    failure: Exception
    command, cwd, job = shlex.join(argv), "", None
    try:
        cwd = os.getcwd()
        job = _job(command, argv, Place(cwd, env), given)
        if job is None:
            return Step(tuple(argv))
    except (Refusal, OSError, TooComplex) as error:
        failure = error
    from ..hermes import settings
    from ..manager import SFWManager

    profile = given.profile if given else settings.profile()
    manager = SFWManager(given.config if given else settings.Settings().load(profile), profile)
    caller = Caller(
        progress=(1,) if _same_output() else (1, 2),
        on_start=partial(ticket.add, path),
        on_result=partial(_report, path),
    )
    try:
        if job:
            return manager.execute(job, caller)
    except (Refusal, OSError) as error:
        failure = error
    return manager.refuse(command, cwd, failure, caller)


def _job(command: str, argv: list[str], place: Place, given: Ticket | None) -> Job | None:
    """Read the command again, now that the shell has expanded it. None: it downloads nothing."""
    scan = Scan(command, place.cwd, _routed_further_in)
    if scan.denials:
        raise Refusal(scan.denials[0])
    sites = list(scan.sites.values())
    tasks: list[Task] = [task for site in sites for task in site.tasks]
    script = any(site.script for site in sites)
    if given and given.tasks and not script:
        tasks, script = [*tasks, *given.tasks], True
    whole = script or any(site.whole or site.spot.offset for site in sites)
    if not tasks:
        return (
            None
            if given or not _is_opaque(argv)
            else Job(command, tuple(argv), (), place, True, True, True)
        )
    op = tasks[0].op
    if not whole and op.ecosystem.is_local(op, place.cwd):
        return None
    own_program = script or all(task.op.kind is not Kind.INSTALL for task in tasks)
    return Job(command, tuple(argv), tasks, place, whole, own_program, attached=True)


def _is_opaque(argv: Sequence[str]) -> bool:
    """Asked for by hand, a program that we cannot read runs behind the firewall as a whole."""
    from ..ecosystems import BY_PROGRAM
    from ..ecosystems.common.launch import launched

    return launched(argv)[0] not in BY_PROGRAM


def _routed_further_in(argv: Sequence[str]) -> int:
    verb = wrappers.own_arguments(argv)
    return wrappers.behind_own(argv, verb) if verb else 0


def _same_output() -> bool:
    try:
        return os.path.sameopenfile(1, 2)
    except OSError:
        return False


def _report(path: str, result: SFWResult) -> None:
    from .console import verdict_lines

    ticket.add(path, result)
    if result.verdict != "clean" or any(f.kind in _WORTH_SAYING for f in result.findings):
        _say(verdict_lines(result))


def _say(lines: Sequence[str]) -> None:
    with suppress(OSError):
        os.write(2, "".join(line + "\n" for line in lines).encode(errors="replace"))
