"""One start of sfw: its proxy for as long as we need it, and then its report."""

from __future__ import annotations

import os
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import NamedTuple
from urllib.parse import urlsplit

from ..managers import files
from ..result import Refusal, Unusable
from ..runtime import environment
from ..runtime.process import Ending, Sink, Supervision
from . import discovery
from .launcher import Launcher
from .report import Report

_TO_REPORT = 30  # seconds that sfw may take to report after its command
_TO_REPORT_IN_TROUBLE = 2  # the same after an interruption or a fault


class Proxy(NamedTuple):
    """Where sfw listens, and the variables that it set for its command."""

    address: tuple[str, int]
    variables: Mapping[str, str]


class SfwSession:
    """Everything that goes wrong with sfw is added to the faults of `report`.

    `sink` gets sfw's own output, and must pass it to `report`. Use it in a `with` block.
    """

    def __init__(self, sfw: str, scratch: str, report: Report, sink: Sink) -> None:
        self._sfw, self._report, self._sink = sfw, report, sink
        # The temporary folder may have been cleaned since `scratch` was made.
        os.makedirs(scratch, mode=0o700, exist_ok=True)
        self.folder = tempfile.mkdtemp(dir=scratch)
        self._report_path = f"{self.folder}/report.json"
        self._cleanup = ExitStack()

    def __enter__(self) -> SfwSession:
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()
        self._report.read_json(files.text(self._report_path))

    def with_report_path(self, env: Mapping[str, str]) -> dict[str, str]:
        """`env`, with the variable that has sfw write its JSON report for this session."""
        return {**env, "SFW_JSON_REPORT_PATH": self._report_path}

    def start(self, argv: Sequence[str], cwd: str, env: Mapping[str, str]) -> None:
        """Start sfw, as if for `argv`."""
        launcher = Launcher(self._sfw, argv, self.with_report_path(env), self.folder, self._sink)
        self._launcher = self._cleanup.enter_context(launcher.start(cwd))

    def proxy(self, how: Supervision) -> Proxy | Ending:
        """Wait for it. An Ending means that sfw gave no proxy. Raises Refusal."""
        try:
            variables = self._launcher.variables(how)
        except (OSError, ValueError) as error:
            raise cannot_start(self._sfw, error) from None
        if isinstance(variables, Ending):
            if not (variables.interruption or self._report.findings()):
                self._report.faults.add("sfw ended without starting its command")
            return variables
        if address := _address(environment.firewall_proxy(variables)):
            return Proxy(address, variables)
        self._report.faults.add("sfw set no proxy that can be used, so the command was not started")
        return self.close(Ending(1), how)

    def close(self, command: Ending, how: Supervision) -> Ending:
        """Let sfw report. Returns how the command ended, or how sfw did if it alone failed."""
        in_trouble = command.interruption or self._report.faults
        patience = _TO_REPORT_IN_TROUBLE if in_trouble else _TO_REPORT
        stop = None if command.interruption else how.stop
        sfw = self._launcher.finish(
            command.exit_code, Supervision(patience, stop, since=time.monotonic())
        )
        if command.interruption:
            return command
        if sfw.interruption and stop and stop():
            return sfw
        is_explained = self._report.blocked or self._report.faults
        if sfw.interruption:
            self._report.faults.add("sfw did not end after its command, so it gave no report")
        elif sfw.exit_code < 0:
            self._report.faults.add("sfw was killed before it could report")
        elif sfw.exit_code and not command.exit_code and not is_explained:
            self._report.faults.add(
                f"sfw failed with exit code {sfw.exit_code}, and did not say why"
            )
        return Ending(command.exit_code or max(sfw.exit_code, 0))


def cannot_start(sfw: str, error: Exception) -> Refusal:
    """The refusal for an sfw that the system would not run."""
    return Unusable(f"sfw ({sfw}) could not be started: {error}. {discovery.INSTALL}")


def _address(url: str) -> tuple[str, int] | None:
    try:
        parts = urlsplit(url)
        if parts.scheme == "http" and parts.hostname and not parts.username:
            return parts.hostname, parts.port or 80
    except ValueError:
        pass
    return None
