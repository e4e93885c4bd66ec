"""Parses the command line, and holds the short commands: run, status, explain and unlock."""

from __future__ import annotations

import argparse
import os
import shlex
import signal
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import Any, NoReturn

from .. import __version__
from ..audit import record
from ..audit.ledger import Ledger
from ..ecosystems.names import name_and_version
from ..guard import message
from ..guard.decision import Action
from ..guard.service import Guard, Text
from ..manager import SFWManager
from ..pipeline.request import Caller
from ..policy.locks import Locks
from ..routing.lines import verdict_lines
from ..routing.prefix import without_ticket
from ..text.untrusted import escaped
from . import arguments, doctor, log
from .console import Console

_STDOUT, _STDERR = 1, 2
_OVER_TIME = {
    "report": "say what needs attention; the last 24 hours by default",
    "recheck": "ask sfw again about what was installed; all of it by default",
}


class _Done(Exception):
    """The parser has an answer of its own: help, the version, or a usage error."""

    def __init__(self, exit_code: int, text: str) -> None:
        super().__init__(text)
        self.exit_code, self.text = exit_code, text


class _Parser(argparse.ArgumentParser):
    """A parser that raises where argparse would print and exit, so that it also works in chat."""

    def print_help(self, file: Any = None) -> None:
        """Raise the help text."""
        raise _Done(0, self.format_help().rstrip())

    def error(self, message: str) -> NoReturn:
        """Raise a usage error."""
        raise _Done(2, f"{self.format_usage()}{self.prog}: {escaped(message)}")


def _parser(console: Console) -> _Parser:
    parser = _Parser(prog=console.name, description="Package downloads through Socket Firewall.")
    parser.add_argument("--version", action="store_true", help="print the version")
    commands = parser.add_subparsers(metavar="COMMAND")

    def command(
        name: str, handler: Any, summary: str, *, json: bool = True
    ) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.set_defaults(handler=handler)
        if json:
            sub.add_argument("--json", action="store_true", help="print JSON")
        return sub

    check = command("doctor", doctor.doctor, "check that you are protected")
    check.add_argument("--live", action="store_true", help="prove a real block (uses the network)")
    command("status", _status, "say whether sfw is usable")
    explain = command("explain", _explain, "show the guard's decision; runs nothing")
    explain.add_argument("text", nargs="+", metavar="'SHELL TEXT'")
    for name, summary in _OVER_TIME.items():
        since = command(name, partial(_by_module, name), summary).add_argument
        since(
            "--since",
            action=arguments.Once,
            type=arguments.start,
            metavar="WHEN",
            help=arguments.WHEN,
        )
    exposed = command("exposed", partial(_by_module, "exposed"), "find a package in your projects")
    exposed.add_argument("package", nargs="+", type=arguments.patterns, metavar="NAME[@VERSION]")
    log.add_arguments(command("log", log.show, "show what ran and what the guard did"))
    unlock = command(
        "unlock", _unlock, "lift the lock on a blocked package (in chat only)", json=False
    )
    unlock.add_argument("package", nargs="*")
    if not console.chat:
        run = command("run", _run, "run one dependency operation through the firewall")
        run.add_argument("--workdir", metavar="DIR")
        run.add_argument("--verbose", action="store_true", help="keep sfw's routine lines (JSON)")
        run.add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMMAND…")
        command("exec", None, "run any command, with its downloads behind the firewall", json=False)
        command("hook", None, "be a pre_tool_call shell hook: JSON on stdin", json=False)
    return parser


def dispatch(words: Sequence[str], console: Console) -> int:
    """Run the command that `words` name, and return its exit code."""
    parser = _parser(console)
    if list(words) in ([], ["help"]):
        words = ["--help"]
    try:
        options = parser.parse_args(words)
    except _Done as done:
        if done.exit_code:
            console.complain(done.text)
        else:
            console.say(done.text)
        return done.exit_code
    if options.version or not getattr(options, "handler", None):
        console.say(f"hermes-sfw {__version__}")
        return 0
    try:
        return int(options.handler(options, console))
    except BrokenPipeError:
        raise
    except OSError as error:
        console.complain(escaped(f"{console.name}: {error}"))
        return 1


def _by_module(name: str, options: argparse.Namespace, console: Console) -> int:
    """Each of these is imported only when it is run, so that none slows the others down."""
    return int(import_module(f".{name}", __package__).show(options, console))


def _one_text(words: Sequence[str]) -> str:
    """A command that was given either as one quoted argument or as several."""
    return words[0] if len(words) == 1 else shlex.join(words)


def _catch_stop_signals() -> list[int]:
    """From now on, signals that ask us to stop are only added to the returned list."""
    received: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda caught, _: received.append(caught))
    return received


def _run(options: argparse.Namespace, console: Console) -> int:
    words = options.command
    if words and words[0] == "--":
        words = words[1:]
    command = _one_text(words)
    stops = _catch_stop_signals()
    # With --json, stdout is for the result alone, so all of the manager's output goes to stderr.
    progress = (_STDERR, _STDERR) if options.json else (_STDOUT, _STDERR)
    caller = Caller(stop=lambda: bool(stops), progress=progress, on_result=console.on_result)
    manager = SFWManager(console.config, console.profile)
    workdir = options.workdir or os.getcwd()
    result = manager.run_command(command, workdir, options.verbose, caller=caller)
    if options.json:
        console.json(result.to_dict())
    else:
        verdict = console.paint(result.verdict) if os.isatty(_STDERR) else ""
        console.complain("\n".join(verdict_lines(result, verdict)))
    return result.exit_status


def _status(options: argparse.Namespace, console: Console) -> int:
    report = SFWManager(console.config, console.profile).status()
    if options.json:
        console.json(report)
    elif report["usable"]:
        where = escaped("{version} at {binary}".format(**report))
        console.say(f"sfw is {console.paint('usable')}: {where}")
    else:
        console.say(escaped("sfw is not usable ({state}). {cause}".format(**report)))
        console.say(escaped("Repair: {repair}".format(**report)))
    return 0 if report["usable"] else 1


def _explain(options: argparse.Namespace, console: Console) -> int:
    text = _one_text(options.text)
    guard = Guard(console.profile, lambda: console.config, local=True)
    decision = guard.decide(Text(text, os.getcwd()), redirects=True, trust_own=True)
    report: dict[str, Any] = {"decision": decision.action, "reason": decision.reason}
    lines = [f"{console.paint(decision.action)}: {escaped(decision.reason)}"]
    if decision.action is Action.ROUTE:
        report["command"] = without_ticket(text, decision.sites)
        lines += map(escaped, report["command"].split("\n"))
    elif decision.action is Action.REDIRECT:
        report["message"] = message.redirect(decision)
        tool_call = report["message"].split("\n")[1]
        lines.append(escaped(tool_call))
    if decision.notes:
        report["unchecked"] = list(decision.notes)
        if decision.sites:  # otherwise the reason has said it
            lines += [f"unchecked: {escaped(note)}" for note in decision.notes]
    if options.json:
        console.json(report)
    else:
        console.say("\n".join(lines))
    return 0


def _unlock(options: argparse.Namespace, console: Console) -> int:
    if not console.chat:
        console.complain("Type `/sfw unlock PACKAGE` in chat. The agent can run this command.")
        return 1
    locks = Locks(console.profile)
    missed = False
    for typed in options.package:
        name = name_and_version(typed)[0]
        was_in_ledger = Ledger(console.profile).forget(name)
        if not (locks.remove(name) or was_in_ledger):
            console.say(escaped(f"{typed} is not locked."))
            missed = True
            continue
        record.unlock(console.profile, f"/sfw unlock {typed}", name)
        console.say(escaped(f"Unlocked {name}. sfw still blocks it wherever it checks."))
    if missed or not options.package:
        locked = ", ".join(locks.names()) or "nothing"
        console.say(escaped(f"Locked now: {locked}. To lift a lock: /sfw unlock PACKAGE"))
        return 1
    return 0
