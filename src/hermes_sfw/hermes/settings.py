"""Reads the settings from Hermes's config, afresh whenever the file changes."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from importlib import import_module, util
from typing import Any

from .. import config
from ..config import SFWConfig
from ..ecosystems.common import files
from ..profile import Profile

NAME = "hermes-sfw"


def profile(session: str = "") -> Profile:
    """Inside Hermes the home can differ from call to call."""
    constants = sys.modules.get("hermes_constants")
    return Profile.current(
        str(constants.get_hermes_home()) if constants else _active_home(), session
    )


def _active_home() -> str:
    """What `hermes profile use` chose, as Hermes's own command line would find it."""
    root = os.path.expanduser("~/.hermes")
    name = "" if os.environ.get("HERMES_HOME") else files.text(f"{root}/active_profile").strip()
    return f"{root}/profiles/{name}" if name and name != "default" else ""


def has_hermes() -> bool:
    return "hermes_cli" in sys.modules or util.find_spec("hermes_cli") is not None


class Settings:
    def __init__(self) -> None:
        self._last: tuple[str, Any, list[str]] = ("", None, [])

    def load(self, profile: Profile) -> SFWConfig:
        path = os.path.join(profile.hermes_home, "config.yaml")
        text = files.text(path)
        if NAME not in text or "entries" not in text or not has_hermes():
            text = ""
        if text != self._last[0]:
            self._last = (text, *_parse(text, path))
        _, document, problems = self._last
        if (loaded := sys.modules.get("hermes_cli.config")) and not problems:
            with suppress(Exception):  # Hermes's own view adds what an administrator has set
                document = getattr(loaded, "load_config_readonly", loaded.load_config)()
        stored = files.table(document, "plugins", "entries", NAME).get("settings")
        return config.load(stored, os.environ, problems)


def _parse(text: str, path: str) -> tuple[Any, list[str]]:
    """Hermes takes a broken file for an empty one, which would drop the settings unnoticed.

    Its own loader also costs a quarter of a second to import, too much for a shell hook.
    """
    if not text:
        return None, []
    yaml = import_module("yaml")
    try:
        expanded = files.expand(text, os.environ)
        return yaml.load(expanded, getattr(yaml, "CSafeLoader", yaml.SafeLoader)), []
    except yaml.YAMLError as error:
        return None, [f"{path} is not valid YAML ({' '.join(str(error).split())[:200]})"]
