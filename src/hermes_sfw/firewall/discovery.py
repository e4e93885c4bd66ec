"""Finds sfw, and says what is wrong when it cannot."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from ..profile import Profile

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
_SHIM_TARGET = re.compile(
    rb"""\$basedir(?:_abs)?"?/'?([^"'$\n]+)["']\s+"\$@"|"""  # pnpm's
    rb"""^exec +(?:node +)?["']?(/[^"'$\n]+?)["']? +.*"\$@\"""",
    re.M,
)


class Found(NamedTuple):
    binary: str
    state: str = "usable"  # or "absent", "broken shim", "launcher has no binary", "no answer"
    cause: str = ""
    repair: str = ""


def find(sfw_bin: str, profile: Profile) -> Found:
    usual = [folder.replace("~", profile.user_home, 1) for folder in _USUAL]
    folders = [""] if "/" in sfw_bin else [*profile.folders(), *usual]
    broken = None
    for path in (os.path.join(folder, sfw_bin) for folder in folders):
        if os.path.lexists(path) and not os.path.isdir(path):
            if not (fault := _fault(path)):
                return Found(path)
            cause = f"{path} is a broken shim: {fault}."
            broken = broken or Found(path, "broken shim", cause, f"Delete it. {INSTALL}")
    if "/" in sfw_bin:
        cause = f"sfw was not found: the setting `sfw_bin` names {sfw_bin}, which is absent."
        return broken or Found("", "absent", cause, f"Correct or remove the setting. {INSTALL}")
    cause = f"{sfw_bin} was not found: it is absent from Hermes's PATH and the usual folders."
    return broken or Found("", "absent", cause, INSTALL)


def _fault(path: str) -> str:
    if not os.path.isfile(path):
        return "it links to nothing"
    if not os.access(path, os.X_OK):
        return "it is not executable"
    try:
        with open(path, "rb") as file:
            head = file.read(32_768)
    except OSError:
        return ""
    if not head:
        return "it is empty"
    shebang = re.match(rb"#! *(\S+)", head)
    if shebang is None:
        return ""
    if not os.path.exists(shebang[1]):
        return f"its interpreter {os.fsdecode(shebang[1])} is missing"
    if re.search(rb"(?m)^from sfw\b[\w.]* import ", head):
        return "it is PyPI's sfw, an unrelated program"
    folders = {os.path.dirname(path), os.path.dirname(os.path.realpath(path))}
    targets = [os.fsdecode(beside or absolute) for beside, absolute in _SHIM_TARGET.findall(head)]
    if targets and not any(os.path.exists(os.path.join(f, t)) for f in folders for t in targets):
        return f"its target {targets[0]} is missing"
    return ""


def needs_install(sfw_bin: str, profile: Profile) -> bool:
    """Missing or broken, as far as files show."""
    found = find(sfw_bin, profile)
    launcher = re.match(r".*/node_modules/sfw/", os.path.realpath(found.binary))
    return bool(found.cause or (launcher and not os.path.exists(launcher[0] + ".sfw-cache/latest")))
