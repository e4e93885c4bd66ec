"""`allow`: how the user says yes to a package or a host. Only they can, in chat."""

from __future__ import annotations

import argparse
import re

from ..history import record
from ..policy.allowances import Allowances
from ..text.untrusted import escaped
from .console import Console

_ENTRY = re.compile(r"((?:@[\w.~-]+/)?\w[\w.~-]*)(?:(?:@|==)v?(\d[\w.+!-]*))?", re.ASCII)
_PLACE = re.compile(
    r"(?:https?://)?((?:(?:[\w-]{1,63}\.){1,8}[\w-]{1,63}|localhost)(?::\d{1,5})?(?:/[\w./-]{0,99})?)",
    re.ASCII,
)
_MAX_LENGTH = 200


def show(options: argparse.Namespace, console: Console) -> int:
    """Run `allow`."""
    if not console.chat:
        console.complain("Type `/sfw allow NAME@VERSION` in chat. The agent can run this command.")
        return 1
    allowances = Allowances(console.profile)
    if not options.package:
        listed = ", ".join(allowances.entries()) or "nothing"
        console.say(escaped(f"Allowed now: {listed}. To take one back: /sfw allow --remove ENTRY"))
        return 0
    entries = []
    for typed in options.package:
        if place := _PLACE.fullmatch(typed.strip("`,")):
            entries.append(place[1].rstrip("/"))
            continue
        found = _ENTRY.fullmatch(typed.strip("`,"))
        if not found or len(typed) > _MAX_LENGTH or re.search(r"\.[xX]$", found[2] or ""):
            hint = "Give a name, a name and one exact version, as in left-pad@1.3.0, or a host."
            console.complain(escaped(f"{typed} cannot be allowed, so nothing has changed. {hint}"))
            return 2
        entries.append("@".join(filter(None, found.groups())))
    change = _take_back if options.remove else _allow
    return max([change(entry, allowances, console) for entry in entries])


def _allow(entry: str, allowances: Allowances, console: Console) -> int:
    allowances.add(entry)
    record.decision(console.profile, "allow", f"/sfw allow {entry}", entry, "allowed")
    said = []
    if _ENTRY.fullmatch(entry):
        what = entry if "@" in entry[1:] else f"every version of {entry}, later ones too"
        said.append(
            f"Allowed {what}: it need not wait, and a flag does not stop it. sfw still checks it,"
            " and a block stays."
        )
    if _PLACE.fullmatch(entry):
        said.append(f"Installs may read from {entry}{', if that is a host' * len(said)}.")
    console.say(escaped(" ".join(said)))
    return 0


def _take_back(entry: str, allowances: Allowances, console: Console) -> int:
    meant = [each for each in allowances.entries() if each == entry or each.startswith(f"{entry}@")]
    for each in meant:
        allowances.remove(each)
        record.decision(console.profile, "allow", f"/sfw allow --remove {each}", each, "disallowed")
    console.say(escaped(f"Took back {', '.join(meant)}." if meant else f"{entry} is not allowed."))
    return 0 if meant else 1
