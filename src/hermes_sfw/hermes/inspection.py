"""What Hermes has really loaded, for `doctor`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from importlib import metadata, util
from typing import Any, NamedTuple

from ..managers import files
from ..profile import Profile
from . import compat, other_guards
from .settings import NAME

_OUR_MODULE = re.compile(r"hermes_sfw.*\.hermes\.(?:callbacks|isolated)$")
_MANIFEST_NAME = re.compile(rf"""(?m)^name: *["']?{NAME}["']?\s*(?:#|$)""")


class Loaded(NamedTuple):
    """How Hermes sees this plugin."""

    known: bool  # Hermes found a plugin of our name
    problem: str | None  # why it did not load it
    copies: list[str]  # in Hermes's order: the last one wins
    registered: list[str] | None  # our hooks and middleware; None if Hermes does not show them


def start_as_hermes(profile: Profile) -> None:
    """Outside Hermes, take on the profile and the variables that Hermes would start with."""
    if compat.is_installed() and not compat.is_running():
        os.environ["HERMES_HOME"] = profile.hermes_home
        compat.load_startup_variables()


def loaded(profile: Profile) -> Loaded:
    """Whether Hermes loads this plugin, from where, and with which callbacks."""
    folders, packages = list(_folders(profile)), list(_packages())
    copies = _distinct([*packages, *folders])
    if compat.is_plugin_host():
        # The host runs this code, so the plugin is loaded. Hermes's registry is in another process.
        return Loaded(True, None, copies, None)
    plugins, modules = compat.registrations()
    entry = next((plugin for plugin in plugins if plugin["name"] == NAME), {})
    problem = None if entry.get("enabled") else str(entry.get("error") or "it is not enabled")
    # Hermes 0.19 prefers a pip package to a folder, and later versions prefer the folder.
    if entry.get("source") == "entrypoint":
        copies = _distinct([*folders, *packages])
    if modules is None:
        return Loaded(bool(entry), problem, copies, None)
    registered = [kind for kind, names in modules.items() if any(map(_OUR_MODULE.search, names))]
    return Loaded(bool(entry), problem, copies, registered)


def backend() -> str:
    """Where the terminal runs, such as `local`, `ssh` or `docker`."""
    configured = files.table(compat.config(), "terminal")
    # Hermes applies the configured backend only when a conversation starts. Until then the
    # active one is "local".
    active = str(compat.terminal_config()["env_type"])
    if active != "local":
        return active
    return str(configured.get("backend") or "local")


def status_on_backend() -> dict[str, Any]:
    """The status of the sfw on a backend that is not local. This connects to it, or starts it."""
    from . import remote
    from .session import Session

    return remote.sfw_status(Session(compat.BareContext(), {"task_id": "hermes-sfw-doctor"}))


def unguarded() -> list[str]:
    """The ways to download that no plugin can guard in this version of Hermes."""
    ways = ["cron scripts", "MCP servers", "Hermes's own installs"]
    if compat.hooks_can_modify():
        ways.append("an install that another hook's `modify` adds (it is reported afterwards)")
    return ways


def isolation_limits() -> list[str]:
    """What the plugin cannot do from the plugin host."""
    limits = [
        "the plugin cannot ask for approval, so it refuses an install that needs one unless the"
        " terminal asks the same question",
        "your stop does not reach the sfw tool",
        "`hermes sfw` is not a command",
    ]
    if others := other_guards.configured():
        limits.append(
            f"the sfw tool is refused, since {others[0]} could not judge it; installs in the"
            " terminal work, but another plugin's `modify` of them is dropped"
        )
    return limits


def _distinct(paths: list[str]) -> list[str]:
    return list(dict.fromkeys(map(os.path.realpath, paths)))


def _folders(profile: Profile) -> Iterator[str]:
    """The plugin folders whose manifest has our name, which includes a renamed backup."""
    roots = [os.path.join(profile.hermes_home, "plugins")]
    if os.environ.get("HERMES_ENABLE_PROJECT_PLUGINS", "").lower() in ("1", "true", "yes", "on"):
        roots.append(os.path.abspath(".hermes/plugins"))
    for root in roots:
        for name in sorted(files.names(root)):
            if _MANIFEST_NAME.search(files.text(f"{root}/{name}/plugin.yaml")):
                yield f"{root}/{name}"


def _packages() -> Iterator[str]:
    """The folders of the copies that pip installed."""
    for point in metadata.entry_points(group="hermes_agent.plugins", name=NAME):
        module = point.module.partition(".")[0]
        listed = str(point.dist.locate_file(module)) if point.dist else module
        spec = None if os.path.isdir(listed) else util.find_spec(module)
        yield os.path.dirname(spec.origin) if spec and spec.origin else listed
