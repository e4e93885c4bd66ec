"""Reads the settings from Hermes's config, afresh whenever the file changes."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from .. import config
from ..config import SFWConfig
from ..ecosystems import files
from ..profile import Profile
from . import compat

NAME = "hermes-sfw"
_ENTRY = ("plugins", "entries", NAME)
_MENTION = re.compile(r"""(?i)hermes.sfw["']?\s*:|entries[\s\S]*hermes-sfw""")


def profile(session: str = "") -> Profile:
    """Inside Hermes the home can differ from call to call."""
    return Profile.current(compat.home() or _active_home(), session)


def _active_home() -> str:
    """What `hermes profile use` chose, as Hermes's own command line would find it."""
    root = os.path.expanduser("~/.hermes")
    name = "" if os.environ.get("HERMES_HOME") else files.text(f"{root}/active_profile").strip()
    return f"{root}/profiles/{name}" if name and name != "default" else ""


class Settings:
    def __init__(self) -> None:
        self._last: tuple[str, Any, list[str]] = ("", None, [])

    def load(self, profile: Profile) -> SFWConfig:
        path = os.path.join(profile.hermes_home, "config.yaml")
        text = files.text(path)
        if not (_MENTION.search(text) and compat.is_installed()):
            text = ""
        if text != self._last[0]:
            self._last = (text, *_parse(text, path))
        _, document, problems = self._last
        stored = _expanded(files.table(document, *_ENTRY).get("settings"))
        if not problems:
            with suppress(Exception):  # Hermes's own view adds what an administrator has set
                if settings := files.table(compat.config_if_loaded(), *_ENTRY, "settings"):
                    stored = {**files.table(stored), **settings}
        return config.load_config(stored, os.environ, [*problems, *_misplaced(document)])


def _expanded(value: object) -> object:
    """`${NAME}` stands for a variable, as elsewhere in Hermes's config."""
    if isinstance(value, dict):
        return {name: _expanded(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_expanded, value))
    return files.expand(value, os.environ) if isinstance(value, str) else value


def _misplaced(document: object) -> Iterator[str]:
    for parents in ((), _ENTRY[:1], _ENTRY[:2]):
        for name, entry in files.table(document, *parents).items():
            if re.fullmatch(r"(?i)hermes.sfw", str(name)) and isinstance(entry, dict):
                where = (*parents, name)
                yield from config.misplaced(entry, ".".join(where))
                if where != _ENTRY and "settings" in entry:
                    yield f"`{'.'.join(where)}` must be `{'.'.join(_ENTRY)}`"


def _parse(text: str, path: str) -> tuple[Any, list[str]]:
    """Hermes takes a broken file for an empty one, which would drop the settings unnoticed.

    Its own loader also costs a quarter of a second to import, too much for a shell hook.
    """
    if not text:
        return None, []
    try:
        return compat.parse_yaml(text), []
    except ValueError as error:
        return None, [f"{path} is {error}"]
