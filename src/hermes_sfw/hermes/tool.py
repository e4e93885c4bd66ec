"""The `sfw` tool's handler."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from ..manager import SFWManager
from ..pipeline.request import Caller
from ..policy import allowlist as request
from ..result import Refusal
from . import approval, compat, other_guards, remote
from .gate import Gate
from .session import Session


def handle(gate: Gate, args: Any, ids: Mapping[str, Any]) -> dict[str, Any]:
    """The result of one call of the tool."""
    terminal = Session(gate.ctx, ids)
    manager = SFWManager(gate.settings.load(terminal.profile), terminal.profile)
    given: Mapping[str, Any] = args if isinstance(args, Mapping) else {}
    action = given.get("action") or ("run" if "command" in given else None)
    verbose = given.get("verbose")
    if action == "status":
        return manager.status() if terminal.local else remote.sfw_status(terminal)
    problem = ""
    if action != "run":
        problem = f"`action` must be 'run' or 'status', not {action!r:.60}."
    elif verbose not in (None, True, False, "true", "false"):
        problem = f"`verbose` must be true or false, not {verbose!r:.60}."
    caller = Caller(
        place=terminal.place,
        approve=partial(approval.require, session=terminal),
        remote=None if terminal.local else partial(remote.run, terminal),
        stop=compat.stop_signal(),
        redact=compat.redact,
        cwd=terminal.cwd() if terminal.local else "",
    )
    command: Any = given.get("command")
    workdir = given.get("workdir")
    if problem:
        return manager.refuse(command, "", Refusal(problem), caller).to_dict()
    try:
        request.operation(command)  # nobody is asked about what cannot run anyway
        call = {"command": command.strip()}
        if request.checked_workdir(workdir):
            call["workdir"] = workdir
        wanted = other_guards.consult("terminal", call, terminal)
    except Refusal as refusal:
        # Without Hermes's redactor, which takes "authorization: denied" for a secret.
        return manager.refuse(command, caller.cwd, refusal).to_dict()
    if wanted != call:
        command, workdir = wanted.get("command"), wanted.get("workdir")
    chatty = verbose in (True, "true")
    return manager.run_command(command, workdir, chatty, caller=caller).to_dict()
