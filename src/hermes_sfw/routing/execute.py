"""`exec`: stands in a routed command's place."""

from __future__ import annotations

import os
import shlex
import signal
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial

from ..ecosystems.model import Invocation, Kind, Task
from ..guard import wrappers
from ..guard.scan import Scan
from ..pipeline.request import Caller, Job, Place
from ..result import Refusal, SFWResult
from ..runtime import environment, process
from ..shell.syntax import TooComplex, shown
from . import ticket
from .ticket import Ticket

_WORTH_SAYING = ("denied", "downgrade", "suspicious_output", "install_scripts", "not_logged")
_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
_WITHIN = "FIREWALLED_SCRIPT"  # set for a script that runs behind the firewall as a whole


def execute(words: Sequence[str]) -> int:
    path = words[1] if len(words) > 1 and words[0] == "--ticket" else ""
    argv = list(words[2 if path else 0 :])
    argv = argv[argv[:1] == ["--"] :]
    if not argv:
        _say(["usage: hermes-sfw exec [--ticket ID] -- COMMAND…"])
        return 2
    try:
        return _stand_in_for(argv, path if _was_issued(path) else "")
    except KeyboardInterrupt:
        return _end_by(signal.SIGINT)


def _was_issued(path: str) -> bool:
    """The plugin keeps its tickets beside the link that it starts us by. Any other is ignored."""
    return sys.argv[0] == f"{os.path.dirname(path)}/bin/route"


def _stand_in_for(argv: list[str], path: str) -> int:
    try:
        given = ticket.read(path) if path else None
    except Refusal as refusal:
        _say([f"hermes-sfw: refused. {refusal}"])
        return 1
    while True:  # typed wrappers give way, so that there is one proxy and one set of settings
        if index := wrappers.behind_sfw(argv):
            argv = argv[index:]
        elif not (verb := wrappers.own_arguments(argv)):
            break
        elif argv[verb] == "run":
            return _run(argv[verb:], given, path)
        else:
            argv = argv[wrappers.behind_own(argv, verb) :] or ["true"]
    env = _as_inherited()
    covered = not given and _WITHIN in env and _is_firewalled(env)
    step = Invocation(tuple(argv)) if covered else _download(argv, env, given, path)
    if isinstance(step, SFWResult):
        stopped = -(step.exit_code or 0)
        return _end_by(stopped) if stopped in _STOPS else step.exit_status
    try:
        process.become(_startable(step.argv), environment.override(env, step.env))
    except OSError as error:
        missing = isinstance(error, FileNotFoundError)
        _say([f"{step.argv[0]}: {'command not found' if missing else error.strerror}"])
        return 127 if missing else 126


def _run(words: Sequence[str], given: Ticket | None, path: str) -> int:
    from ..cli.commands import dispatch
    from ..cli.console import Console

    console = Console.for_shell("hermes-sfw", given and given[:2])
    return dispatch(words, console._replace(on_result=partial(ticket.add, path)))


def _end_by(number: int) -> int:
    """After Ctrl-C, a shell goes on with its list unless the command died of the signal."""
    signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    return 128 + number


def _is_firewalled(env: Mapping[str, str]) -> bool:
    return env.get("SSL_CERT_FILE", "").endswith("/socketFirewallCa.crt")


def _as_inherited() -> dict[str, str]:
    env = dict(os.environ)
    coerced = sys.flags.utf8_mode and not env.get("LC_ALL")
    if coerced and env.get("LC_CTYPE") in ("C.UTF-8", "C.utf8", "UTF-8"):
        del env["LC_CTYPE"]  # Python set it at start-up
    return env


def _startable(argv: Sequence[str]) -> tuple[str, ...]:
    """bash itself runs a script that has no `#!` line; nothing else can start one."""
    if "/" in argv[0] and os.path.isfile(argv[0]) and os.access(argv[0], os.X_OK):
        with suppress(OSError), open(argv[0], "rb") as file:
            if not (start := file.read(80)).startswith(b"#!") and b"\0" not in start:
                return ("bash", *argv)
    return tuple(argv)


def _download(
    argv: list[str], env: dict[str, str], given: Ticket | None, path: str
) -> SFWResult | Invocation:
    failure: Exception
    command, cwd, job = shlex.join(argv), "", None
    try:
        cwd = os.getcwd()
        job = _job(command, argv, Place(cwd, env), given, path)
        if job is None:
            return Invocation(tuple(argv))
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


def _job(
    command: str, argv: list[str], place: Place, given: Ticket | None, path: str
) -> Job | None:
    """Read the command again, now that the shell has expanded it. None: it runs as it is."""
    if "/" in argv[0] and not os.access(argv[0], os.X_OK):
        return None  # and fails as it would have; sfw would fail without a word
    scan = Scan(shlex.join(argv), place.cwd, _routed_further_in)
    if scan.denials:
        raise Refusal(scan.denials[0])
    sites = list(scan.sites.values())
    tasks: list[Task] = [task for site in sites for task in site.tasks]
    script = any(site.script for site in sites)
    if given and given.tasks and not script:
        tasks, script = [*tasks, *given.tasks], True
    whole = script or any(site.whole or site.spot.offset for site in sites)
    if not tasks and given:
        _own_up(command, [note.reason for note in scan.notes], given, path)
        return None
    if not tasks and not _is_opaque(argv):
        return None
    if whole or not tasks:
        place = place._replace(env={**place.env, _WITHIN: "1"})
        own_program = script or all(task.op.kind is not Kind.INSTALL for task in tasks)
        return Job(command, _startable(argv), tasks, place, True, own_program, attached=True)
    op = tasks[0].op
    if op.ecosystem.is_local(op, place.cwd):
        return None
    own_program = all(task.op.kind is not Kind.INSTALL for task in tasks)
    if path and not own_program and (saved := [_saved(word, path) for word in argv]) != argv:
        return _job(command, saved, place, given, path)
    return Job(command, tuple(argv), tasks, place, False, own_program, attached=True)


def _saved(word: str, path: str) -> str:
    """sfw hands on no descriptor past the third, so `-r <(…)` becomes a file beside the ticket."""
    start, _, number = word.rpartition("/dev/fd/")
    if "/dev/fd/" not in word or not number.isdigit() or int(number) < 3:
        return word
    with suppress(OSError), open(int(number), "rb", closefd=False) as source:
        content = source.read()
        with open(f"{path}.{os.getpid()}.{number}", "wb") as copy:
            copy.write(content)
            return start + copy.name
    return word


def _own_up(command: str, reasons: Sequence[str], given: Ticket, path: str) -> None:
    """As when `$TOOL install` turns out to be a manager that sfw cannot cover."""
    if not reasons:
        return
    from ..audit import record
    from ..policy import rules as policy

    if given.config.unchecked == "block":
        raise policy.blocked_by_setting(reasons[0])
    result = ticket.unchecked([shown(reason) for reason in reasons])
    ticket.add(path, result)
    with suppress(OSError):
        record.note(given.profile, "guard", os.getcwd(), command, result.verdict)


def _is_opaque(argv: Sequence[str]) -> bool:
    """Asked for by hand, a program that we cannot read runs behind the firewall as a whole."""
    from ..ecosystems import BY_PROGRAM
    from ..ecosystems.launch import launched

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
    from ..cli.console import verdict_lines

    ticket.add(path, result)
    noteworthy = result.advice or any(f.kind in _WORTH_SAYING for f in result.findings)
    if result.verdict != "clean" or noteworthy:
        _say(verdict_lines(result))


def _say(lines: Sequence[str]) -> None:
    with suppress(OSError):
        os.write(2, "".join(line + "\n" for line in lines).encode(errors="replace"))
