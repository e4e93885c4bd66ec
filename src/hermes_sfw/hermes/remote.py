"""Runs the `sfw` of a non-local backend. Nothing is ever installed on the host in its place."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from typing import Any

from ..caller import RemoteRun
from ..ecosystems.common.model import Operation
from ..firewall import discovery, status
from ..firewall.environment import LOOPBACK
from ..result import Refusal
from .session import Session

_UNSET = "https_proxy http_proxy all_proxy PIP_PROXY SFW_SILENT SFW_CUSTOM_REGISTRIES".split()
_EVIDENCE = "locked|LOCKED|Socket Firewall|package alerts|Potential malware|socket[.]dev/"
_INTERRUPTIONS = ((124, "it timed out"), (130, "the user stopped it"))


def _quoted(word: str) -> str:
    """Always in quotes, or Hermes takes `npm install vite` for a dev server."""
    return "'" + word.replace("'", "'\\''") + "'"


def report_path(token: str) -> str:
    return f"/tmp/sfw-report-{token}"


def prefix(token: str, ops: Iterable[Operation]) -> list[str]:
    env = {"SFW_VERBOSE": "true", "SFW_JSON_REPORT_PATH": report_path(token)}
    env |= {"NO_PROXY": LOOPBACK, "no_proxy": LOOPBACK}
    env |= {name: value for op in ops for name, value in op.ecosystem.naming_env.items()}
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
    """In a subshell, so that the session's directory stays where it is."""
    require_sfw(session)
    token = os.urandom(8).hex()
    words = [*prefix(token, [op]), *(["PIP_YES=1"] if op.removes else []), "sfw", *op.argv]
    place = re.sub(r"^'~(/|(?='))", "~/'", _quoted(workdir or "."))
    script = (
        f"( cd -- {place} 2>/dev/null || {{ echo {token}-no-directory; exit 1; }};"
        f" command -v {_quoted(op.argv[0])} >/dev/null || {{ echo {token}-no-manager; exit 1; }};"
        f" f={report_path(token)}; umask_was=$(umask); umask 077; : >$f.out; umask $umask_was;"
        f" {' '.join(map(_quoted, words))} </dev/null 2>&1 | tee $f.out; code=${{PIPESTATUS[0]}};"
        f" echo; echo {token}-end; grep -aE '{_EVIDENCE}' $f.out | cut -c1-300 | sort -u |"
        " head -50;"
        f" echo {token}-end; cat $f 2>/dev/null; unlink $f 2>/dev/null; unlink $f.out; exit $code )"
    )
    code, output = session.dispatch(script, timeout)
    if f"{token}-no-directory" in output:
        raise Refusal(f"the `workdir` {workdir} is not a directory in the backend.")
    if f"{token}-no-manager" in output:
        raise Refusal(f"{op.argv[0]}: command not found in the backend. Use another manager.")
    output, evidence, report, *_ = [*output.split(f"{token}-end"), "", ""]
    interruption = "" if evidence else dict(_INTERRUPTIONS).get(code, "the backend cut it off")
    return RemoteRun(code, output.rstrip("\n"), evidence, report.strip(), interruption)


def after_the_fact(code: int, output: str, report: str) -> RemoteRun:
    """A routed command, whose output and exit code are those of all the text around it too."""
    return RemoteRun(code, output or "\n", "", report, dict(_INTERRUPTIONS).get(code, ""))
