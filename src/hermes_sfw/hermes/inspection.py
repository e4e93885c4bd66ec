"""What Hermes has really loaded, for `doctor`."""

from __future__ import annotations

import os
import sys
from importlib import import_module, metadata, util
from typing import Any, NamedTuple

from ..profile import Profile
from .settings import NAME


class Loaded(NamedTuple):
    problem: str  # why it is not loaded
    folder: str  # of the copy that is
    copies: list[str]
    registered: list[str] | None  # None when this Hermes does not show them


def loaded(profile: Profile) -> Loaded:
    os.environ.setdefault("HERMES_HOME", profile.hermes_home)
    plugins = import_module("hermes_cli.plugins")
    plugins.discover_plugins()
    manager = plugins.get_plugin_manager()
    entry = next((p for p in manager.list_plugins() if p["name"] == NAME), None)
    problem = "" if entry and entry["enabled"] else "it is not installed, or safe mode is on"
    if entry and problem:
        problem = str(entry.get("error") or "it is not enabled")
    if not (hasattr(manager, "_hooks") and hasattr(manager, "_middleware")):
        return Loaded(problem, "", _copies(profile), None)
    tables = {**manager._hooks, **manager._middleware}
    ours = {kind: c for kind, callbacks in tables.items() for c in callbacks if _is_ours(c)}
    files = [str(sys.modules[callback.__module__].__file__) for callback in ours.values()]
    folder = os.path.dirname(os.path.dirname(os.path.realpath(files[0]))) if files else ""
    return Loaded(problem, folder, _copies(profile), list(ours))


def _is_ours(callback: Any) -> bool:
    return hasattr(getattr(callback, "__self__", None), "routes_in_place")


def _copies(profile: Profile) -> list[str]:
    folders = [os.path.join(profile.hermes_home, "plugins", NAME)]
    for point in metadata.entry_points(group="hermes_agent.plugins", name=NAME):
        module = point.module.partition(".")[0]
        listed = point.dist and point.dist.locate_file(module)
        spec = None if listed and os.path.isdir(str(listed)) else util.find_spec(module)
        folders.append(os.path.dirname(spec.origin or "") if spec else str(listed))
    return list(dict.fromkeys(os.path.realpath(f) for f in folders if os.path.isdir(f)))
