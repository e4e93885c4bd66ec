"""The words that go in front of a command to put it behind the firewall."""

from __future__ import annotations

import shlex
import sys
from collections.abc import Iterable, Sequence

from ..guard.sites import Site
from ..managers.model import Operation
from ..runtime.environment import LOOPBACK
from ..shell.edit import insert
from . import ENTRY

_UNSET = "https_proxy http_proxy all_proxy PIP_PROXY SFW_SILENT SFW_CUSTOM_REGISTRIES".split()


def without_ticket(text: str, sites: Sequence[Site], local: bool = True) -> str:
    """`text` routed so that it works from any shell, with the settings that `exec` finds there."""
    words = [sys.executable, "-I", ENTRY, "exec", "--"] if local else ["sfw"]
    return insert(text, [(site.spot, site.lead + shlex.join(words) + " ") for site in sites])


def remote_report_path(token: str) -> str:
    """Where the sfw of another backend writes its JSON report."""
    return f"/tmp/sfw-report-{token}"


def remote_environment(token: str, ops: Iterable[Operation]) -> list[str]:
    """The `env …` that goes before the sfw of another backend."""
    env = {"SFW_VERBOSE": "true", "SFW_JSON_REPORT_PATH": remote_report_path(token)}
    env.update(NO_PROXY=LOOPBACK, no_proxy=LOOPBACK)
    for op in ops:
        env.update(op.grammar.naming_env)
    unset = [f"-u{name}" for name in _UNSET]
    return ["env", *unset, *(f"{name}={value}" for name, value in env.items())]
