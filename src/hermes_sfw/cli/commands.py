"""Parses the command line, and starts the command that it names."""

from __future__ import annotations

import argparse
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from .. import __version__
from ..text.untrusted import escaped
from . import arguments, log
from .console import Console

_OVER_TIME = {
    "report": "say what needs attention; count the last 24 hours by default",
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

    def command(name: str, summary: str, *, json: bool = True) -> argparse.ArgumentParser:
        sub = commands.add_parser(name, help=summary, description=summary)
        sub.set_defaults(module=name)
        if json:
            sub.add_argument("--json", action="store_true", help="print JSON")
        return sub

    check = command("doctor", "check that you are protected")
    check.add_argument("--live", action="store_true", help="prove a real block (uses the network)")
    command("status", "say whether sfw is usable")
    explain = command("explain", "show the guard's decision; runs nothing")
    explain.add_argument("text", nargs="+", metavar="'SHELL TEXT'")
    for name, summary in _OVER_TIME.items():
        since = command(name, summary).add_argument
        since(
            "--since",
            action=arguments.Once,
            type=arguments.start,
            metavar="WHEN",
            help=arguments.WHEN,
        )
    scan = command("scan", "check what projects have installed or locked")
    scan.add_argument("directory", nargs="*", metavar="DIR", help="the current one by default")
    exposed = command("exposed", "find a package in your projects")
    exposed.add_argument("package", nargs="+", type=arguments.patterns, metavar="NAME[@VERSION]")
    log.add_arguments(command("log", "show what ran and what the guard did"))
    unlock = command("unlock", "lift the lock on a blocked package (in chat only)", json=False)
    unlock.add_argument("package", nargs="*")
    allow = command("allow", "let a package that has to wait install (in chat only)", json=False)
    allow.add_argument("package", nargs="*", metavar="NAME[@VERSION]")
    allow.add_argument("--remove", action="store_true", help="take that back")
    if not console.chat:
        run = command("run", "run one dependency operation through the firewall")
        run.add_argument("--workdir", metavar="DIR")
        run.add_argument("--verbose", action="store_true", help="keep sfw's routine lines (JSON)")
        run.add_argument("command", nargs=argparse.REMAINDER, metavar="-- COMMAND…")
        command("exec", "run any command, with its downloads behind the firewall", json=False)
        command("hook", "be a pre_tool_call shell hook: JSON on stdin", json=False)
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
    if options.version or getattr(options, "module", None) in (None, "exec", "hook"):
        console.say(f"hermes-sfw {__version__}")
        return 0
    try:
        # Each command's module is imported only now, so that none slows the others down.
        return int(import_module(f".{options.module}", __package__).show(options, console))
    except BrokenPipeError:
        raise
    except OSError as error:
        console.complain(escaped(f"{console.name}: {error}"))
        return 1
