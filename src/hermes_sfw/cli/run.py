"""`run`: one dependency operation through the firewall."""

from __future__ import annotations

import argparse
import os
import signal

from ..install.request import Caller
from ..manager import SFWManager
from ..tasks.verdict_lines import verdict_lines
from .arguments import one_text
from .console import Console

_STDOUT, _STDERR = 1, 2


def show(options: argparse.Namespace, console: Console) -> int:
    """Run `run`."""
    words = options.command
    if words and words[0] == "--":
        words = words[1:]
    command = one_text(words)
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


def _catch_stop_signals() -> list[int]:
    """From now on, signals that ask us to stop are only added to the returned list."""
    received: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda caught, _: received.append(caught))
    return received
