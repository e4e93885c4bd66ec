"""What Hermes has really loaded, for `doctor`."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator
from importlib import import_module, metadata, util
from typing import NamedTuple

from ..ecosystems.common import files
from ..profile import Profile
from .session import terminal_config
from .settings import NAME

_STARTUP_VARIABLE = re.compile(
    r"""(?m)^[ \t]*(?:export +)?(HERMES_(?:SFW_\w+|SAFE_MODE)) *= *["']?(.*?)["']?(?: +#.*)?$"""
)
_MANIFEST_NAME = re.compile(rf"""(?m)^name: *["']?{NAME}["']?\s*(?:#|$)""")


class Loaded(NamedTuple):
    known: bool  # Hermes found a plugin of our name
    problem: str  # why it did not load it
    copies: list[str]  # in Hermes's order: the last one wins
    registered: list[str] | None  # None when this Hermes does not show them


def start_as_hermes(profile: Profile) -> None:
    """Outside Hermes, take on the profile and those of its dotenv variables that concern us."""
    if "hermes_cli" not in sys.modules:
        dotenv = files.text(os.path.join(profile.hermes_home, ".env")).replace("\r", "")
        os.environ.update(_STARTUP_VARIABLE.findall(dotenv), HERMES_HOME=profile.hermes_home)


def loaded(profile: Profile) -> Loaded:
    plugins = import_module("hermes_cli.plugins")
    plugins.discover_plugins()
    manager = plugins.get_plugin_manager()
    entry: dict[str, object] = next((p for p in manager.list_plugins() if p["name"] == NAME), {})
    problem = "" if entry.get("enabled") else str(entry.get("error") or "it is not enabled")
    registered = None
    if hasattr(manager, "_hooks") and hasattr(manager, "_middleware"):
        tables = {**manager._hooks, **manager._middleware}
        registered = [kind for kind, callbacks in tables.items() if any(map(_is_ours, callbacks))]
    copies = (os.path.realpath(folder) for folder in _copies(profile))
    return Loaded(bool(entry), problem, list(dict.fromkeys(copies)), registered)


def backend() -> str:
    """Only a conversation copies the configured backend to where the terminal reads it."""
    configured = files.table(import_module("hermes_cli.config").load_config(), "terminal")
    active = str(terminal_config()["env_type"])
    return active if active != "local" else str(configured.get("backend") or "local")


def _is_ours(callback: object) -> bool:
    return bool(re.search(r"hermes_sfw.*\.hermes\.plugin$", getattr(callback, "__module__", "")))


def _copies(profile: Profile) -> Iterator[str]:
    """Hermes goes by the manifest's name, so a backup in a folder of another name counts."""
    roots = [os.path.join(profile.hermes_home, "plugins")]
    if os.environ.get("HERMES_ENABLE_PROJECT_PLUGINS", "").lower() in ("1", "true", "yes", "on"):
        roots.append(os.path.abspath(".hermes/plugins"))
    for folder in (f"{root}/{name}" for root in roots for name in sorted(files.names(root))):
        if _MANIFEST_NAME.search(files.text(f"{folder}/plugin.yaml")):
            yield folder
    for point in metadata.entry_points(group="hermes_agent.plugins", name=NAME):
        module = point.module.partition(".")[0]
        listed = str(point.dist.locate_file(module)) if point.dist else module
        spec = None if os.path.isdir(listed) else util.find_spec(module)
        yield os.path.dirname(spec.origin) if spec and spec.origin else listed
