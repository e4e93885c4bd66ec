"""Asks sfw whether it works."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from typing import Any

from ..managers.model import Asker, Machine, version_in
from ..profile import Profile
from ..runtime import environment, process
from ..text.untrusted import one_line
from . import discovery, symptoms

_LET_MALWARE_THROUGH = ((1, 15, 1), (1, 15, 2))


def status(sfw_bin: str, profile: Profile, timeout: float = 60) -> dict[str, Any]:
    """Find sfw, run `sfw --version`, and return the status report."""
    found = discovery.find(sfw_bin, profile)
    if found.cause:
        return describe(found)
    env = environment.for_firewall({**os.environ, "PATH": profile.search_path}, found.binary)
    env = environment.without(env, environment.secrets(env, (), ()))
    env.update(environment.of_sfw(profile, Machine("/", env, Asker(), "")))
    answer = process.ask([found.binary, "--version"], "/", env, process.Supervision(timeout))
    if "timed out" in answer.stderr:
        cause = "sfw did not answer: its launcher waits for GitHub without a time limit."
        repair = "Restore access to GitHub, or start Hermes with SFW_SKIP_UPDATE_CHECK=1."
        return describe(discovery.Found(found.binary, "no answer", cause, repair))
    return from_answer(found.binary, answer.exit_code, answer.stdout + answer.stderr)


def fault(report: Mapping[str, Any]) -> tuple[str, str] | None:
    """Why the sfw in a status report gives no protection, and the repair."""
    if not report["usable"]:
        return report["cause"], report["repair"]
    if version_in(report["version"]) in _LET_MALWARE_THROUGH:
        cause = f"{report['version']} misreads its API's answers, and lets known malware through"
        return cause, "Upgrade it: `npm i -g sfw`."
    return None


def from_answer(binary: str, exit_code: int, output: str) -> dict[str, Any]:
    """The status report for an sfw that gave this answer to `--version`."""
    if exit_code == 0 and output.strip():
        version = re.search(r"version v?(\d\S*)", output) or re.search(r"(\d+\.\d\S*)", output)
        return describe(discovery.Found(binary), version[1] if version else one_line(output))
    said = one_line(output) or "nothing"
    known_repair = " ".join(symptoms.advice(symptoms.seen(output)))
    if symptoms.NO_BINARY in output or not output.strip():
        cause = f"sfw's launcher has no binary that it can start; it said: {said}"
        repair = known_repair or symptoms.SILENT
        return describe(discovery.Found(binary, "launcher has no binary", cause, repair))
    cause = f"{binary} is a broken shim: `--version` exited with {exit_code} and said: {said}"
    repair = known_repair or discovery.INSTALL
    return describe(discovery.Found(binary, "broken shim", cause, repair))


def describe(found: discovery.Found, version: str | None = None) -> dict[str, Any]:
    """The status report, with the keys of the tool's `status` action."""
    report: dict[str, Any] = {
        "success": True,
        "installed": found.state != "absent",
        "version": version,
        "binary": found.binary or None,
        "usable": not found.cause,
        "state": found.state,
    }
    if found.cause:
        report.update(cause=found.cause, repair=found.repair)
    return report
