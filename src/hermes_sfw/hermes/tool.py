"""The `sfw` tool's handler."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from ..install.recording import refuse
from ..install.request import Caller, Request
from ..install.submit import submit
from ..manager import SFWManager
from ..policy import allowlist
from ..result import Refusal, SFWResult
from ..tasks import stores
from . import approval, compat, other_guards, remote, verdicts
from .gate import Gate
from .session import Session


def handle(gate: Gate, args: object, ids: Mapping[str, Any]) -> dict[str, Any]:
    """The result of one call of the tool."""
    session = Session(gate.ctx, ids)
    config = gate.settings.load(session.profile)
    given: Mapping[str, Any] = args if isinstance(args, Mapping) else {}
    if given.get("action") == "status":
        if not session.local:
            return remote.sfw_status(session)
        return SFWManager(config, session.profile).status()
    caller = Caller(
        place=session.place,
        approve=partial(approval.require, session=session),
        remote=None if session.local else partial(remote.run, session),
        stop=compat.stop_signal(),
        redact=compat.redact,
        cwd=session.cwd() if session.local else "",
    )
    verbose = given.get("verbose") in (True, "true")
    command: Any = given.get("command")
    request = Request(command, config, session.profile, caller, given.get("workdir"), verbose)
    try:
        _check_arguments(given)
        request = _as_other_guards_want(request, session)
    except other_guards.OtherGuardRefusal as refusal:
        # Hermes's redactor would take their "authorization: denied" for a secret.
        return refuse(request._replace(caller=caller._replace(redact=str)), refusal).to_dict()
    except Refusal as refusal:
        return refuse(request, refusal).to_dict()
    with stores.accounted_for(session.profile):
        result = submit(request)
    assert isinstance(result, SFWResult)  # only a routed command leaves a program to run
    return result.to_dict() if verbose else verdicts.of_the_tool(result)


def _check_arguments(given: Mapping[str, Any]) -> None:
    """Raise Refusal for a call that cannot run, before anyone is asked about it."""
    action, verbose = given.get("action"), given.get("verbose")
    if action != "run" and (action or "command" not in given):
        raise Refusal(f"`action` must be 'run' or 'status', not {action!r:.60}.")
    if verbose not in (None, True, False, "true", "false"):
        raise Refusal(f"`verbose` must be true or false, not {verbose!r:.60}.")
    allowlist.operation(given.get("command"))
    allowlist.workdir(given.get("workdir"))


def _as_other_guards_want(request: Request, session: Session) -> Request:
    call: dict[str, object] = {"command": request.command.strip()}
    if request.workdir:
        call["workdir"] = request.workdir
    wanted = other_guards.consult("terminal", call, session)
    if wanted == call:
        return request
    return request._replace(command=wanted["command"], workdir=wanted.get("workdir"))
