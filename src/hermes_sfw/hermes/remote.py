"""Runs the `sfw` of a non-local backend. Nothing is ever installed on the host in its place."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from contextvars import copy_context
from typing import Any

from ..config import SFWConfig
from ..firewall import discovery, status
from ..firewall.report import SIGNS
from ..guard.message import quoted
from ..install.remote import judge_afterwards
from ..install.request import RemoteRun, Request
from ..managers.model import Operation
from ..result import Refusal, SFWResult
from ..shell.syntax import HOLE
from ..tasks.prefix import remote_environment, remote_report_path
from ..tasks.routes import Route
from .session import Session, TerminalBusy

_NAMING_LINE = "[Bb]locked[ :]|BLOCKED:|socket[.]dev/"
_LONGEST = 590  # the terminal allows 600 seconds in the foreground
_INTERRUPTIONS = {124: "it timed out", 130: "the user stopped it"}
# A subshell, so that the session's directory stays where it is. The terminal cuts long output, so
# sfw's lines are picked from a copy. The terminal's deadline would end only the connection.
_SCRIPT = (
    "( cd -- {directory} 2>/dev/null || {{ echo {mark}-no-directory; exit 1; }};"
    " command -v {program} >/dev/null || {{ echo {mark}-no-manager; exit 1; }};"
    " report={report}; copy={copy}; ( umask 077; : >$copy );"
    " limit='timeout -k 2 {seconds}'; $limit true 2>/dev/null || limit=;"
    " {{ echo $BASHPID >$copy.pid; exec $limit {command}; }} </dev/null 2>&1 | tee $copy;"
    " code=${{PIPESTATUS[0]}}; echo; echo {mark}-end; grep -aoF {signs} $copy | sort -u;"
    " grep -aE '{naming_line}' $copy | tail -50 | cut -c1-300; echo {mark}-end;"
    " cat $report 2>/dev/null; unlink $report 2>/dev/null; unlink $copy; unlink $copy.pid;"
    " exit $code )"
)


def require_sfw(session: Session) -> str:
    """The path of the backend's sfw. Raises Refusal if there is none."""
    code, output = session.dispatch("command -v sfw")
    if code:
        backend = session.config["env_type"]
        raise Refusal(f"sfw was not found in the {backend} backend. {discovery.INSTALL}")
    return output.strip().rpartition("\n")[2]


def sfw_status(session: Session) -> dict[str, Any]:
    """The tool's `status`, for the backend's sfw."""
    try:
        report = status.from_answer(require_sfw(session), *session.dispatch("sfw --version"))
    except TerminalBusy as refusal:
        repair = "Check that Hermes can reach that backend."
        report = status.describe(discovery.Found("", "no answer", str(refusal), repair))
    except Refusal as refusal:
        report = status.describe(discovery.Found("", "absent", str(refusal), discovery.INSTALL))
    return report | {"backend": session.config["env_type"]}


def run(session: Session, op: Operation, workdir: str, timeout: float) -> RemoteRun:
    """Run one operation behind the backend's sfw. Raises Refusal if it cannot start."""
    require_sfw(session)
    # A package can read the token from its environment, so the sections get a mark of their own.
    token, mark = os.urandom(8).hex(), os.urandom(8).hex()
    copy, seconds = f"/tmp/sfw-output-{mark}", min(math.ceil(timeout), _LONGEST)
    answers = ["PIP_YES=1"] if op.removes else []
    words = [*remote_environment(token, [op]), *answers, "sfw", *op.argv]
    script = _SCRIPT.format(
        directory=_quoted_directory(workdir),
        program=quoted(op.argv[0]),
        command=" ".join(map(quoted, words)),  # unquoted, `npm install vite` passes for a server
        mark=mark,
        report=remote_report_path(token),
        copy=copy,
        seconds=seconds,
        signs=" ".join(f"-e {quoted(sign)}" for sign in SIGNS),
        naming_line=_NAMING_LINE,
    )
    code, printed = session.dispatch(script, seconds + 10)
    if f"{mark}-no-directory" in printed:
        raise Refusal(f"the `workdir` {workdir} is not a directory in the backend.")
    if f"{mark}-no-manager" in printed:
        raise Refusal(f"{op.argv[0]}: command not found in the backend. Use another manager.")
    output, sfw_lines, report, *_ = [*printed.rsplit(f"{mark}-end", 2), "", ""]
    interruption = _INTERRUPTIONS.get(code, "")
    if not sfw_lines:
        interruption = interruption or "the backend cut it off"
        _end(session, copy)
    output = output.rstrip("\n")
    return RemoteRun(code, output and output + "\n", sfw_lines, report.strip(), interruption)


def result_of(
    route: Route, reply: Mapping[str, Any], config: SFWConfig, session: Session
) -> SFWResult:
    """Judge a routed command. Its output and exit code are those of all the text around it."""
    path, report = remote_report_path(route.token), ""
    with suppress(Refusal):
        _, report = session.dispatch(f"( f={path}; cat $f; unlink $f ) 2>/dev/null")
    code = reply.get("exit_code") or 0
    output = str(reply.get("output") or reply.get("output_preview") or "\n")
    ran = RemoteRun(code, output, report=report, interruption=_INTERRUPTIONS.get(code, ""))
    command = " ".join(route.ops[0].argv).replace(HOLE, "$")
    return judge_afterwards(Request(command, config, session.profile), route.ops, ran)


def _quoted_directory(workdir: str) -> str:
    if workdir == "~" or workdir.startswith("~/"):
        return "~/" + quoted(workdir[2:])
    return quoted(workdir or ".")


def _end(session: Session, copy: str) -> None:
    """End the command, from another thread: Hermes cuts off whatever a stopped thread starts."""
    script = f"( read pid <{copy}.pid && kill $pid; unlink {copy}.pid; unlink {copy} ) 2>/dev/null"
    with ThreadPoolExecutor(1) as pool:
        pool.submit(copy_context().run, session.dispatch, script, 10)
