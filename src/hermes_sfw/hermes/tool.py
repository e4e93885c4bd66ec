"""The `sfw` tool's handler."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from ..caller import Caller
from ..manager import SFWManager
from ..result import Refusal
from . import approval, remote, session, settings
from .gate import Gate
from .session import Session


def handle(gate: Gate, args: Any, ids: Mapping[str, Any]) -> dict[str, Any]:
    terminal = Session(gate.ctx, ids)
    profile = settings.profile(terminal.id)
    manager = SFWManager(gate.settings.load(profile), profile)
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
        stop=session.stop_signal(),
        redact=session.redact,
        cwd=terminal.cwd() if terminal.local else "",
    )
    command: Any = given.get("command")
    if problem:
        return manager.refuse(command, "", Refusal(problem), caller).to_dict()
    chatty = verbose in (True, "true")
    return manager.run_command(command, given.get("workdir"), chatty, caller=caller).to_dict()
