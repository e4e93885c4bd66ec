"""A command that is no manager call and no known task, such as `$TOOL install` or `go get`."""

from __future__ import annotations

import os
import shlex
from contextlib import suppress

from ..guard.scan import Scan
from ..managers.model import Invocation
from ..result import Refusal, unchecked
from ..shell.syntax import TooComplex, shown
from . import task
from .command import Routed, say
from .scan_before import finds_malware


def run_unforeseen(command: Routed) -> int:
    """Read it as the guard would have, and do what the guard would have done."""
    as_given, cwd = Invocation(command.argv), None
    with suppress(OSError):  # a task may have removed its directory
        cwd = os.getcwd()
    try:
        scan = Scan(shlex.join(command.argv), cwd)
    except TooComplex as limit:
        raise Refusal(f"the command cannot be read: {limit}. Split it up.") from None
    if (scan.denials or scan.notes) and (exit_code := _report(command, scan, cwd or "")):
        return exit_code
    if scan.sites:
        return 1 if finds_malware(command) else task.run(command, as_given)
    return command.become(as_given, command.own if scan.look_ups else command.env)


def _report(command: Routed, scan: Scan, cwd: str) -> int:
    """Say what is denied or goes unchecked. Gives the exit code if the command must not run."""
    from ..history import record
    from ..install.recording import refuse
    from ..policy import rules

    request = command.request(say)
    reasons = list(dict.fromkeys(shown(note.reason) for note in scan.notes))
    if scan.denials:
        return refuse(request, Refusal(scan.denials[0])).exit_status
    if request.config.unchecked == "block":
        return refuse(request, rules.blocked_by_setting(reasons[0])).exit_status
    if request.caller.on_result:
        record.intervention(request.profile, cwd, command.text, "unchecked", "; ".join(reasons))
        request.caller.on_result(unchecked(reasons))
    return 0
