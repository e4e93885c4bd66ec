"""`SFWManager`: the library's way to run a dependency operation through the firewall."""

from __future__ import annotations

import os
from typing import Any

from .config import SFWConfig, load_config
from .firewall.status import status
from .install.request import Caller, Request
from .install.submit import submit
from .profile import Profile
from .result import SFWResult

__all__ = ["SFWConfig", "SFWManager", "SFWResult"]

_THIS_PROCESS = Caller()


class SFWManager:
    """Runs commands with one set of settings. Without `config`, it reads the variables."""

    def __init__(self, config: SFWConfig | None = None, profile: Profile | None = None) -> None:
        self.config = config or load_config(None, os.environ)
        self._profile = profile

    @property
    def profile(self) -> Profile:
        """The Hermes profile whose log, locks and caches are used."""
        return self._profile or Profile.current()

    def status(self) -> dict[str, Any]:
        """Whether sfw is usable and, if it is not, the cause and the repair."""
        report = status(self.config.sfw_bin, self.profile)
        if self.config.problems and report["usable"]:
            report["usable"] = False
            report["state"] = "invalid settings"
            report["cause"] = "; ".join(self.config.problems)
            report["repair"] = "Correct the settings."
        return report

    def run_command(
        self,
        command: str,
        workdir: str | os.PathLike[str] | None = None,
        verbose: bool = False,
        *,
        caller: Caller = _THIS_PROCESS,
    ) -> SFWResult:
        """Run one dependency operation. Every failure is a result; nothing is raised."""
        result = submit(Request(command, self.config, self.profile, caller, workdir, verbose))
        assert isinstance(result, SFWResult)  # only a routed command leaves a program to run
        return result
