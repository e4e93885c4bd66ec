"""`exec`: the program that a prefix starts. It takes the command through the pipeline."""

from __future__ import annotations

import os
import shlex
import shutil
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial

from ..config import SFWConfig
from ..ecosystems import recognise
from ..ecosystems.model import Kind, Operation
from ..guard import wrappers
from ..guard.scan import Scan
from ..pipeline.advice import UNEXPLAINED
from ..pipeline.handover import Handover
from ..pipeline.request import Caller, Place, Request, RoutedCommand
from ..pipeline.submit import submit
from ..result import Refusal, SFWResult, Verdict
from ..runtime import borrowed, process, shims, trust
from ..shell.carriers import CONTAINER_TOOLS
from ..shell.syntax import TooComplex, shown
from . import program, ticket
from .lines import verdict_lines
from .mailbox import Mailbox
from .prefix import ENTRY
from .ticket import Ticket

# Runs a typed `hermes-sfw run …` with a ticket's settings, and reports its result.
RunCommand = Callable[[Sequence[str], Ticket, Callable[[SFWResult], None]], int]

_WORTH_SAYING = (
    *("denied", "release_age", "suspicious_output", "install_scripts", "unread", "sandbox"),
    *("not_logged", "not_remembered"),
)
_AGAIN = "+"  # ends the path of a ticket that was issued for a command further out
_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGPIPE)


def execute(words: Sequence[str], own_settings: Callable[[], Ticket], run: RunCommand) -> int:
    """Run `[--ticket PATH] [--] COMMAND…`. Without a ticket, `own_settings` gives the settings."""
    argv, path = list(words), ""
    if len(argv) > 1 and argv[0] == "--ticket":
        path, argv = argv[1], argv[2:]
    outer_run = ""
    if len(argv) > 1 and argv[0] == shims.FROM_INSIDE:
        outer_run, argv = argv[1], argv[2:]
    argv = argv[1:] if argv[:1] == ["--"] else argv
    if not argv:
        _say(["usage: hermes-sfw exec [--ticket ID] -- COMMAND…"])
        return 2
    if not _was_issued(path):
        path = ""
    try:
        settings = ticket.read(path.removesuffix(_AGAIN)) if path else own_settings()
        if path.endswith(_AGAIN):
            path, settings = path.removesuffix(_AGAIN), settings._replace(tasks=(), typed=())
        command, is_run = _without_wrappers(argv)
        if is_run:
            return run(command, settings, Mailbox(settings.profile, path).add_result)
        env = _inherited_environment()
        typed_sfw = bool(wrappers.behind_sfw(argv))
        routed = RoutedCommand(tuple(command), bool(path), settings.tasks, typed_sfw, _prefix(path))
        text = " ".join(settings.typed[len(argv) - len(command) :]) or _without_arguments(command)
        request = _request(text, routed, settings, path, env)
        # A task's `docker` comes here for a note, whatever the task did to our variables.
        is_only_noted = os.path.isdir(outer_run) and os.path.basename(argv[0]) in CONTAINER_TOOLS
        if is_only_noted or ((outer_run or not path) and _is_inside_a_firewalled_script(env)):
            return _inside_a_script(settings.config, command, env, outer_run)
        return _submit(request, env)
    except Refusal as refusal:
        _say([f"hermes-sfw: refused. {refusal}"])
        return 1
    except KeyboardInterrupt:
        return _end_by(signal.SIGINT)


def _was_issued(path: str) -> bool:
    """The plugin keeps its tickets beside the link that it starts us by. Any other is ignored."""
    return sys.argv[0] == f"{os.path.dirname(path)}/bin/route"


def _prefix(path: str) -> list[str]:
    """The words that start `exec` again. A ticket's script is not that of the new command."""
    if not path:
        return [sys.executable, "-I", ENTRY, "exec"]
    return [sys.executable, "-I", "-S", sys.argv[0], "exec", "--ticket", path + _AGAIN]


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


def _without_arguments(argv: Sequence[str]) -> str:
    """A command whose text we never saw, less what it passes to a program: it may be a secret."""
    op = recognise(argv)
    end = op.inner + 1 if op and op.inner else [*argv, "--"].index("--")
    return shlex.join(argv[:end]) + " …" * (end < len(argv))


def _request(
    text: str, routed: RoutedCommand, settings: Ticket, path: str, env: dict[str, str]
) -> Request:
    mailbox = Mailbox(settings.profile, path)
    caller = Caller(
        place=lambda: Place(os.getcwd(), env),
        progress=(1,) if _stdout_is_stderr() else (1, 2),
        on_start=mailbox.add_start,
        on_result=partial(_report, mailbox, bool(path)),
    )
    return Request(text, settings.config, settings.profile, caller, routed=routed)


def _submit(request: Request, env: Mapping[str, str]) -> int:
    outcome = submit(request)
    if isinstance(outcome, Handover):
        argv = outcome.program.argv
        # It is looked up now, before its own name on PATH leads back to us.
        path = shutil.which(argv[0], path=borrowed.given_back(env).get("PATH"))
        return _become(argv, program.variables(outcome, request, env), path or "")
    if outcome.exit_code and -outcome.exit_code in _STOPS:
        return _end_by(-outcome.exit_code)
    return outcome.exit_status


def _inside_a_script(
    config: SFWConfig, argv: Sequence[str], env: Mapping[str, str], outer_run: str
) -> int:
    """The firewall is there already, so only what it cannot do needs us."""
    op = recognise(argv) if os.path.isdir(outer_run) else None
    if op and op.kind is Kind.PUBLISH:
        shims.add_note(outer_run, f"`{op.title}` ran outside the firewall, which breaks publishing")
        return _become(argv, borrowed.given_back(env))
    reasons = _out_of_reach(argv, op) if os.path.isdir(outer_run) else []
    if reasons and config.unchecked == "block":
        note = f"{reasons[0]}. It was refused, since `unchecked: block` is set"
        shims.add_note(outer_run, note)
        _say([note])
        return 1
    for reason in reasons:
        shims.add_note(outer_run, reason)
    return _become(argv, env)


def _out_of_reach(argv: Sequence[str], op: Operation | None) -> list[str]:
    """A sentence for each download of this command that the firewall will not see."""
    if op and op.kind is Kind.UNCOVERED:
        return [f"sfw cannot cover `{op.title}`"]
    if os.path.basename(argv[0]) not in CONTAINER_TOOLS:
        return []
    cwd = None
    with suppress(OSError):  # the task may have removed its directory
        cwd = os.getcwd()
    try:
        notes = Scan(shlex.join(argv), cwd).notes
    except TooComplex as limit:
        return [f"a container's command cannot be read: {limit}"]
    return list(dict.fromkeys(shown(note.reason) for note in notes))


def _become(argv: Sequence[str], env: Mapping[str, str], path: str = "") -> int:
    """Replace this process with the program. Returns the shell's code if that fails."""
    command = process.startable(argv)
    try:
        process.become(command, env, path if command == tuple(argv) else "")
    except FileNotFoundError:
        _say([f"{argv[0]}: command not found"])
        return 127
    except OSError as error:
        _say([f"{argv[0]}: {error.strerror}"])
        return 126


def _end_by(number: int) -> int:
    """After Ctrl-C, a shell goes on with its list unless the command died of the signal."""
    signal.signal(number, signal.SIG_DFL)
    os.kill(os.getpid(), number)
    return 128 + number


def _is_inside_a_firewalled_script(env: Mapping[str, str]) -> bool:
    return shims.INSIDE_SCRIPT in env and env.get("SSL_CERT_FILE", "").endswith(
        f"/{trust.FILE_NAME}"
    )


def _inherited_environment() -> dict[str, str]:
    env = dict(os.environ)
    coerced = sys.flags.utf8_mode and not env.get("LC_ALL")
    if coerced and env.get("LC_CTYPE") in ("C.UTF-8", "C.utf8", "UTF-8"):
        del env["LC_CTYPE"]  # Python set it at start-up
    return env


def _stdout_is_stderr() -> bool:
    try:
        return os.path.sameopenfile(1, 2)
    except OSError:
        return False


def _report(mailbox: Mailbox, reaches_the_agent: bool, result: SFWResult) -> None:
    mailbox.add_result(result)
    # A failing test suite, say, should not end in words of ours if the agent gets them anyway.
    has_advice = result.advice and not (reaches_the_agent and result.advice == UNEXPLAINED)
    noteworthy = has_advice or any(f.kind in _WORTH_SAYING for f in result.findings)
    if result.verdict != Verdict.CLEAN or noteworthy:
        _say(verdict_lines(result))


def _say(lines: Sequence[str]) -> None:
    with suppress(OSError):
        os.write(2, "".join(line + "\n" for line in lines).encode(errors="replace"))
