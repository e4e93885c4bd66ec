"""`doctor --live`: tries a package that sfw must block, in both of the ways that we use sfw."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ..config import SFWConfig
from ..firewall import ask, discovery
from ..firewall.ask_manager import Questions
from ..install.request import Request
from ..install.submit import submit
from ..managers import recognise
from ..managers.model import Machine
from ..profile import Profile
from ..result import SFWResult
from ..runtime.process import Supervision
from ..runtime.temporary import Folder
from .console import Console
from .diagnosis import Diagnosis

CONTROL = ask.CONTROL.package
SELF_CHECK = ("npm", "pack", f"{CONTROL.name}@{CONTROL.version}")
_TIMEOUT = 120


def live_checks(console: Console) -> Iterator[Diagnosis]:
    """A throwaway profile keeps the cache empty, and the block from being locked or logged."""
    config = SFWConfig(console.config.sfw_bin, _TIMEOUT, relay=console.config.relay)
    with Folder.make("doctor") as folder:
        profile = console.profile._replace(hermes_home=f"{folder}/profile")
        download = _download(config, profile, folder)
        yield download
        if download.status == "PASS":
            yield _question(config, profile, folder)


def _download(config: SFWConfig, profile: Profile, folder: str) -> Diagnosis:
    command = " ".join(SELF_CHECK)
    op = recognise(SELF_CHECK)
    result = submit(Request(command, config, profile, workdir=folder, operation=op))
    assert isinstance(result, SFWResult)
    if result.error:
        return Diagnosis("live", "FAIL", f"`{command}` could not run", result.error)
    if CONTROL.name in result.blocked:
        way = ", through the launcher and the relay" if config.relay else ""
        return Diagnosis("live", "PASS", f"sfw blocked `{command}`{way}")
    causes = "; ".join(finding.reason for finding in result.findings if finding.reason)
    detail = f"`{command}` was not blocked ({causes or f'exit code {result.exit_code}'})"
    repair = "Repair what failed above, check the network, and upgrade sfw: `npm i -g sfw`."
    if any(finding.kind == "relay_error" for finding in result.findings):
        detail = f"the relay and sfw do not get along, so no download works: {causes}"
    if config.relay:
        repair += " If that does not help, set `relay: false`, and report it as a bug."
    return Diagnosis("live", "FAIL", detail, repair)


def _question(config: SFWConfig, profile: Profile, folder: str) -> Diagnosis:
    asker = Questions(folder, os.environ, folder, profile.state("defaults.json"))
    machine = Machine(folder, os.environ, asker, folder)
    sfw = discovery.find(config.sfw_bin, profile).binary
    question = ask.CONTROL
    report, unanswered = ask.ask([question], sfw, "npm", machine, profile, Supervision(_TIMEOUT))
    if any(name == CONTROL.name for name, _ in report.blocked):
        return Diagnosis("ask", "PASS", f"sfw blocked our own request for {CONTROL.name}'s archive")
    cause = unanswered.get(question, "it let the archive through")
    detail = f"sfw did not block our own request for {CONTROL.name}'s archive: {cause}"
    repair = (
        "Packages from a cache or store cannot be checked. Upgrade sfw, or report this as a bug."
    )
    return Diagnosis("ask", "FAIL", detail, repair)
