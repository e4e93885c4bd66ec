"""The environment that sfw and the manager behind it get."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase

from ..ecosystems.files import only_loopback
from ..text.redact import is_secret

LOOPBACK = "localhost,127.0.0.1,::1"
PROXY_VARIABLE = re.compile(
    r"(?i)(?:https?|all|no|ftp)_proxy|(?:p?npm_config|pip|yarn|cargo|uv|bun|global_agent)_.*proxy.*"
)
# These outrank the certificate that sfw hands to pip, so every download would fail.
_RIVAL_TRUST = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")


def for_firewall(env: Mapping[str, str], binary: str) -> dict[str, str]:
    """`env` with no way around the proxy, and nothing that silences sfw."""
    kept = {
        name: value
        for name, value in env.items()
        if not PROXY_VARIABLE.fullmatch(name)
        and name not in _RIVAL_TRUST
        and (not name.startswith("SFW_") or name == "SFW_SKIP_UPDATE_CHECK")
    }
    path = kept.get("PATH", os.defpath)
    if not shutil.which("node", path=path):  # the launcher needs it, and it may sit beside it
        kept["PATH"] = path + os.pathsep + os.path.dirname(binary)
    return kept | {"NO_PROXY": LOOPBACK, "no_proxy": LOOPBACK, "SFW_VERBOSE": "true"}


def leaves_the_proxy(name: str, value: str) -> bool:
    """Whether setting this variable behind the firewall could take a download around it."""
    if not PROXY_VARIABLE.fullmatch(name):
        return False
    return name.lower() != "no_proxy" or not only_loopback(value)


def secrets(
    env: Mapping[str, str], needed: Collection[str], pass_env: Collection[str]
) -> list[str]:
    """The variables to withhold from install scripts."""
    names = {
        name
        for name, value in env.items()
        if is_secret(name, value)
        and not any(fnmatchcase(name, pattern) for pattern in (*needed, *pass_env))
    }
    numbered = {name for name in env if re.match("GIT_CONFIG_(?:COUNT|KEY_|VALUE_)", name)}
    return sorted(names | numbered if names & numbered else names)  # git needs all or none


def without(env: Mapping[str, str], names: Collection[str]) -> dict[str, str]:
    """`env` less some variables."""
    return {name: value for name, value in env.items() if name not in names}


def override(env: Mapping[str, str], changes: Mapping[str, str]) -> dict[str, str]:
    """`env` with `changes`, and without their other spellings: npm ignores case, and reads `-`."""
    names = {name.lower() for name in changes}
    kept = {n: value for n, value in env.items() if n.lower().replace("-", "_") not in names}
    return kept | dict(changes)


def with_harmless_sfw(env: Mapping[str, str], scratch: str) -> dict[str, str]:
    """Make `sfw COMMAND` in a script just run COMMAND, since the script is behind sfw already."""
    folder = os.path.join(scratch, "bin")
    os.makedirs(folder, exist_ok=True)
    with open(os.open(f"{folder}/sfw", os.O_WRONLY | os.O_CREAT, 0o700), "w") as file:
        file.write('#!/bin/sh\nwhile [ "${1#-}" != "$1" ]; do shift; done\nexec "$@"\n')
    return {**env, "PATH": folder + os.pathsep + env.get("PATH", os.defpath)}
