"""Finds sfw, and says what is wrong when it cannot."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from ..profile import Profile
from ..result import Unusable

INSTALL = "Install it with `npm i -g sfw` in the terminal (Node 20 or later); never from PyPI."
_USUAL = (
    "~/.local/share/pnpm",
    "~/.local/share/pnpm/bin",
    "~/.local/bin",
    "~/.npm-global/bin",
    "~/.cargo/bin",
    "/usr/local/bin",
    "~/.hermes/node/bin",
)
# A shim is a small script that starts the real program. This finds the path that it starts.
_SHIM_TARGET = re.compile(
    rb"""\$basedir(?:_abs)?"?/'?([^"'$\n]+)["']\s+"\$@"|"""  # pnpm: relative to the shim
    rb"""^exec +(?:node +)?["']?(/[^"'$\n]+?)["']? +.*"\$@\"""",
    re.M,
)


class Found(NamedTuple):
    """Where sfw is and, if it is not usable, why not and how to repair it."""

    binary: str
    state: str = "usable"  # or "absent", "broken shim", "launcher has no binary", "no answer"
    cause: str | None = None  # why it is not usable
    repair: str | None = None


def find(sfw_bin: str, profile: Profile) -> Found:
    """The first sfw that looks usable, or else what is wrong. It starts no process."""
    first_broken = None
    for path in _candidates(sfw_bin, profile):
        if not os.path.lexists(path) or os.path.isdir(path):
            continue
        fault = _fault(path)
        if fault is None:
            return Found(path)
        if first_broken is None:
            cause = f"{path} is a broken shim: {fault}."
            first_broken = Found(path, "broken shim", cause, f"Delete it. {INSTALL}")
    return first_broken or _absent(sfw_bin)


def require(sfw_bin: str, profile: Profile) -> str:
    """The path of a usable sfw. Raises Unusable."""
    found = find(sfw_bin, profile)
    if found.cause:
        raise Unusable(f"{found.cause} {found.repair} Nothing is downloaded without it.")
    return found.binary


def _candidates(sfw_bin: str, profile: Profile) -> list[str]:
    """The paths at which to look for sfw, in order."""
    if "/" in sfw_bin:
        return [sfw_bin]
    return [os.path.join(folder, sfw_bin) for folder in program_folders(profile)]


def program_folders(profile: Profile) -> list[str]:
    """Hermes's own PATH, and then the folders in which people keep sfw and the managers."""
    return [*profile.folders(), *(each.replace("~", profile.user_home, 1) for each in _USUAL)]


def _absent(sfw_bin: str) -> Found:
    if "/" in sfw_bin:
        cause = f"sfw was not found: the setting `sfw_bin` names {sfw_bin}, which is absent."
        return Found("", "absent", cause, f"Correct or remove the setting. {INSTALL}")
    cause = f"{sfw_bin} was not found: it is absent from Hermes's PATH and the usual folders."
    return Found("", "absent", cause, INSTALL)


def _fault(path: str) -> str | None:
    """Why this file cannot be a working sfw, as far as reading it shows."""
    if not os.path.isfile(path):
        return "it links to nothing"
    if not os.access(path, os.X_OK):
        return "it is not executable"
    try:
        with open(path, "rb") as file:
            head = file.read(32_768)
    except OSError:
        return None
    if not head:
        return "it is empty"
    shebang = re.match(rb"#! *(\S+)", head)
    if shebang is None:
        return None
    if not os.path.exists(shebang[1]):
        return f"its interpreter {os.fsdecode(shebang[1])} is missing"
    if re.search(rb"(?m)^from sfw\b[\w.]* import ", head):
        return "it is PyPI's sfw, an unrelated program"
    return _missing_target(path, head)


def _missing_target(path: str, head: bytes) -> str | None:
    """The fault of a shim that starts a program which is gone."""
    folders = {os.path.dirname(path), os.path.dirname(os.path.realpath(path))}
    targets = [os.fsdecode(beside or absolute) for beside, absolute in _SHIM_TARGET.findall(head)]
    places = [os.path.join(folder, target) for folder in folders for target in targets]
    if targets and not any(map(os.path.exists, places)):
        return f"its target {targets[0]} is missing"
    return None


def needs_install(sfw_bin: str, profile: Profile) -> bool:
    """Whether sfw is missing or broken, as far as its files show."""
    found = find(sfw_bin, profile)
    if found.cause:
        return True
    npm_package = re.match(r".*/node_modules/sfw/", os.path.realpath(found.binary))
    if npm_package is None:
        return False
    # npm's package is only a launcher, which downloads the real binary to this place.
    return not os.path.exists(npm_package[0] + ".sfw-cache/latest")
