"""Reads the settings from Hermes's config, afresh whenever the file changes."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from .. import config
from ..config import SFWConfig
from ..managers import files
from ..profile import Profile
from . import compat

NAME = "hermes-sfw"
_ENTRY = ("plugins", "entries", NAME)
# A file that does not match has no settings of ours, and need not be parsed.
_MENTION = re.compile(r"""(?i)hermes.sfw["']?\s*:|entries[\s\S]*hermes-sfw""")


def profile(session: str = "") -> Profile:
    """The profile of the present call. Inside Hermes it can differ from call to call."""
    return Profile.current(home(), session)


def home() -> str:
    """That profile's home, which is quicker to get than the rest."""
    return compat.home() or Profile.home(_active_home() or "")


def _active_home() -> str | None:
    """The home of the profile that `hermes profile use` chose, if that choice applies."""
    if os.environ.get("HERMES_HOME"):
        return None
    root = os.path.expanduser("~/.hermes")
    name = files.text(f"{root}/active_profile").strip()
    if name in ("", "default"):
        return None
    return f"{root}/profiles/{name}"


def whole_config(profile: Profile) -> Any:
    """All of a profile's config.yaml; None if it cannot be parsed, as without Hermes."""
    path = os.path.join(profile.hermes_home, "config.yaml")
    return _parse(files.text(path) or "{}", path).document if compat.is_installed() else None


class _ConfigFile(NamedTuple):
    """Hermes's config.yaml, as it was last read."""

    text: str
    document: Any
    problems: list[str]


class Settings:
    """Loads the plugin's settings, and parses Hermes's config again only when it has changed."""

    def __init__(self) -> None:
        self._last = _ConfigFile("", None, [])

    def load(self, profile: Profile) -> SFWConfig:
        """The present settings of a profile, with any mistakes listed in `problems`."""
        file = self._read(os.path.join(profile.hermes_home, "config.yaml"))
        stored = _expanded(files.table(file.document, *_ENTRY).get("settings"))
        if not file.problems:
            with suppress(Exception):  # Hermes's own view adds what an administrator has set
                if settings := files.table(compat.config_if_loaded(), *_ENTRY, "settings"):
                    stored = {**files.table(stored), **settings}
        problems = [*file.problems, *_misplaced(file.document)]
        return config.load_config(stored, os.environ, problems)

    def _read(self, path: str) -> _ConfigFile:
        text = files.text(path)
        if not text and os.path.exists(path) and not os.access(path, os.R_OK):
            return _ConfigFile("", None, [f"{path} cannot be read: permission denied"])
        if not (_MENTION.search(text) and compat.is_installed()):
            text = ""
        if text != self._last.text:
            self._last = _parse(text, path)
        return self._last


def _expanded(value: object) -> object:
    """`${NAME}` stands for a variable, as elsewhere in Hermes's config."""
    if isinstance(value, dict):
        return {name: _expanded(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_expanded, value))
    return files.expand(value, os.environ) if isinstance(value, str) else value


def _misplaced(document: object) -> Iterator[str]:
    """A complaint for each of our settings that stands in the wrong place in the file."""
    for parents in ((), ("plugins",), ("plugins", "entries")):
        for name, entry in files.table(document, *parents).items():
            if re.fullmatch(r"(?i)hermes.sfw", str(name)) and isinstance(entry, dict):
                where = (*parents, name)
                yield from config.misplaced(entry, ".".join(where))
                if where != _ENTRY and "settings" in entry:
                    yield f"`{'.'.join(where)}` must be `{'.'.join(_ENTRY)}`"


def _parse(text: str, path: str) -> _ConfigFile:
    """Parse the config without Hermes's loader.

    That loader takes a broken file for an empty one, which would drop the settings unnoticed.
    It also takes a quarter of a second to import, which is too long for a shell hook.
    """
    if not text:
        return _ConfigFile(text, None, [])
    try:
        return _ConfigFile(text, compat.parse_yaml(text), [])
    except ValueError as error:
        return _ConfigFile(text, None, [f"{path} is {error}"])
