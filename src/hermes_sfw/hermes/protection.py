"""What keeps a profile from being protected. `doctor` looks deeper, and takes longer."""

from __future__ import annotations

import os
from collections.abc import Iterator

from ..config import SFWConfig
from ..firewall import status
from ..firewall.authority import INSTALL, find_openssl
from ..history.problems import Problem
from ..managers import files
from ..profile import Profile
from ..result import Unusable
from ..text.redact import redact
from . import settings

CORRECT_IT = "Correct it under plugins.entries.hermes-sfw.settings, or in the environment."
GUARD_IS_OFF = (
    "the guard is off, so terminal installs run raw",
    "Set `guard: redirect`, and unset HERMES_SFW_ENFORCE_DIRECT and HERMES_SFW_GUARD.",
)
_PATIENCE = 15  # seconds for sfw to give its version


def faults(config: SFWConfig, profile: Profile) -> list[Problem]:
    """Each as a problem."""
    found = _causes(config, profile)
    return [Problem("unprotected", "", "", redact(cause, {}), repair) for cause, repair in found]


def _causes(config: SFWConfig, profile: Profile) -> Iterator[tuple[str, str]]:
    document = settings.whole_config(profile)
    if document is not None and not _is_enabled(document):
        yield "the plugin is not enabled in this profile", "Run `./deploy.sh` with its HERMES_HOME."
    yield from ((problem, CORRECT_IT) for problem in config.problems)
    if config.guard == "off":
        yield GUARD_IS_OFF
    backend = os.environ.get("TERMINAL_ENV") or files.table(document, "terminal").get("backend")
    if (backend or "local") != "local":  # the sfw there counts, and only `doctor` connects to it
        return
    if fault := status.fault(status.status(config.sfw_bin, profile, _PATIENCE)):
        yield fault
    try:
        if config.relay:
            find_openssl(profile)
    except Unusable as error:
        cause, _, repair = str(error).partition(INSTALL)
        yield cause.strip(), INSTALL + repair


def _is_enabled(document: object) -> bool:
    """As a plugin, or as a shell hook."""

    def names_us(*keys: str) -> bool:
        value = files.table(document, *keys[:-1]).get(keys[-1])
        return any(settings.NAME in text.replace("_", "-") for _, text in files.leaves(value))

    return names_us("hooks") or (
        names_us("plugins", "enabled") and not names_us("plugins", "disabled")
    )
