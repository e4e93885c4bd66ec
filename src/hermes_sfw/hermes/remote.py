"""Runs the `sfw` of a non-local backend. Nothing is ever installed on the host in its place."""

from __future__ import annotations

import math
import os
import re
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import Any

from ..ecosystems.model import Operation
from ..firewall import discovery, status
from ..firewall.report import SIGNS
from ..guard.message import quoted
from ..pipeline.request import RemoteRun
from ..result import Refusal
from ..runtime.environment import LOOPBACK
from .session import Session

_UNSET = "https_proxy http_proxy all_proxy PIP_PROXY SFW_SILENT SFW_CUSTOM_REGISTRIES".split()
_NAMING = "[Bb]locked[ :]|BLOCKED:|socket[.]dev/"
_LONGEST = 590  # the terminal allows 600 seconds in the foreground
_INTERRUPTIONS = ((124, "it timed out"), (130, "the user stopped it"))


def report_path(token: str) -> str:
    return f"/tmp/sfw-report-{token}"


def prefix(token: str, ops: Iterable[Operation]) -> list[str]:
    env = {"SFW_VERBOSE": "true", "SFW_JSON_REPORT_PATH": report_path(token)}
    env.update(NO_PROXY=LOOPBACK, no_proxy=LOOPBACK)
    env.update(pair for op in ops for pair in op.ecosystem.naming_env.items())
    return ["env", *(f"-u{name}" for name in _UNSET), *(f"{k}={v}" for k, v in env.items())]


def require_sfw(session: Session) -> str:
    code, output = session.dispatch("command -v sfw")
    if code:
        backend = session.config["env_type"]
        raise Refusal(f"sfw was not found in the {backend} backend. {discovery.INSTALL}")
    return output.strip().rpartition("\n")[2]


def sfw_status(session: Session) -> dict[str, Any]:
    try:
        report = status.from_answer(require_sfw(session), *session.dispatch("sfw --version"))
    except Refusal as refusal:
        report = status.describe(discovery.Found("", "absent", str(refusal), discovery.INSTALL))
    return report | {"backend": session.config["env_type"]}


def take_report(session: Session, token: str) -> str:
    path = report_path(token)
    return session.dispatch(f"( f={path}; cat $f; unlink $f ) 2>/dev/null")[1]


def run(session: Session, op: Operation, workdir: str, timeout: float) -> RemoteRun:
    """In a subshell, so that the session's directory stays where it is.

    Every word is quoted, or Hermes takes `npm install vite` for a dev server.
    """
    require_sfw(session)
    # A package can read the token from its environment, so the sections get a mark of their own.
    token, mark = os.urandom(8).hex(), os.urandom(8).hex()
    copy, seconds = f"/tmp/sfw-output-{mark}", min(math.ceil(timeout), _LONGEST)
    words = [*prefix(token, [op]), *(["PIP_YES=1"] if op.removes else []), "sfw", *op.argv]
    place = re.sub(r"^'~(/|(?='))", "~/'", quoted(workdir or "."))
    signs = " ".join(f"-e {quoted(sign)}" for sign in SIGNS)
    script = (
        f"( cd -- {place} 2>/dev/null || {{ echo {mark}-no-directory; exit 1; }};"
        f" command -v {quoted(op.argv[0])} >/dev/null || {{ echo {mark}-no-manager; exit 1; }};"
        f" report={report_path(token)}; copy={copy}; ( umask 077; : >$copy );"
        # The terminal's own deadline ends only the connection, and not what runs behind it.
        f" limit='timeout -k 2 {seconds}'; $limit true 2>/dev/null || limit=;"
        f" {{ echo $BASHPID >$copy.pid; exec $limit {' '.join(map(quoted, words))}; }}"
        " </dev/null 2>&1 | tee $copy;"
        f" code=${{PIPESTATUS[0]}}; echo; echo {mark}-end; grep -aoF {signs} $copy | sort -u;"
        f" grep -aE '{_NAMING}' $copy | tail -50 | cut -c1-300; echo {mark}-end;"
        " cat $report 2>/dev/null; unlink $report 2>/dev/null; unlink $copy; unlink $copy.pid;"
        " exit $code )"
    )
    code, output = session.dispatch(script, seconds + 10)
    if f"{mark}-no-directory" in output:
        raise Refusal(f"the `workdir` {workdir} is not a directory in the backend.")
    if f"{mark}-no-manager" in output:
        raise Refusal(f"{op.argv[0]}: command not found in the backend. Use another manager.")
    output, evidence, report, *_ = [*output.rsplit(f"{mark}-end", 2), "", ""]
    interruption = dict(_INTERRUPTIONS).get(code, "" if evidence else "the backend cut it off")
    if not evidence:
        _end(session, copy)
    output = output.rstrip("\n")
    return RemoteRun(code, output and output + "\n", evidence, report.strip(), interruption)


def _end(session: Session, copy: str) -> None:
    """From another thread, since Hermes cuts off whatever a stopped thread starts."""
    script = f"( read pid <{copy}.pid && kill $pid; unlink {copy}.pid; unlink {copy} ) 2>/dev/null"
    with ThreadPoolExecutor(1) as pool:
        pool.submit(copy_context().run, session.dispatch, script, 10)


def after_the_fact(code: int, output: str, report: str) -> RemoteRun:
    """A routed command, whose output and exit code are those of all the text around it too."""
    return RemoteRun(code, output or "\n", "", report, dict(_INTERRUPTIONS).get(code, ""))
