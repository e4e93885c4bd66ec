"""What the guard needs from a profile, and what it leaves there."""

from __future__ import annotations

from contextlib import suppress

from ..config import SFWConfig
from ..firewall import discovery
from ..policy.locks import Locks
from ..profile import Profile
from ..shell.syntax import shown
from ..text.redact import redact
from .decision import Action, Decision, Rules


def rules_for(config: SFWConfig, profile: Profile, local: bool = True) -> Rules:
    def sfw_needs_install() -> bool:
        return not local or discovery.needs_install(config.sfw_bin, profile)

    return Rules(config, Locks(profile).names(), sfw_needs_install)


def log_decision(profile: Profile, directory: str, text: str, decision: Decision) -> None:
    """A log that cannot be written changes no decision; `doctor` reports it."""
    from ..audit import record

    verdict = "unchecked" if decision.action is Action.ALLOW else decision.action
    asked = [{"name": shown(n), "version": "", "status": "requested"} for n in decision.packages]
    details = {"packages": asked, "reason": redact(decision.reason, {})}
    with suppress(OSError):
        record.note(profile, "guard", directory, text, verdict, **details)
