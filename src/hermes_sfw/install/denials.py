"""Finds the paths that a ring has kept a command from, in what that command has printed."""

from __future__ import annotations

import os
import re

from ..sandbox.rings import Ring
from ..sandbox.rules import Level, is_within, parents

_DENIED = re.compile(r"EACCES|EROFS|EPERM|EBUSY|ermission denied|ead-only file|not permitted")
_ABSENT = re.compile(r"ENOENT|o such file|not found|nonexistent")  # a ring's root may lack a path
_OF_A_STACK = re.compile(r'File ".*", line \d| at .*:\d+:\d+|\.[cm]?js:\d+$')
_PATH = re.compile(r"""(?<=['"`])/[^'"`\n]+(?=['"`])|(?<![\w/.])/(?!/)[^\s'"`’:,;()]+""")


def may_be_denied(output: str) -> bool:
    """Whether it complains of a permission."""
    return bool(_DENIED.search(output))


def denied_paths(output: str, ring: Ring, scratch: str) -> list[str]:
    """What the user would have to allow. `scratch` is a folder of ours, which is never named."""
    denied = [p for p in _complained_of(output, _DENIED, 3) if _is_denied(p, ring)]
    denied += (p for p in _complained_of(output, _ABSENT, 0) if _is_hidden(p, ring))
    named = (_to_allow(p, ring) for p in denied if not is_within(p, os.path.realpath(scratch)))
    return list(dict.fromkeys(named))


def _complained_of(output: str, complaint: re.Pattern[str], lines_before: int) -> list[str]:
    lines = [line for line in output.splitlines() if not _OF_A_STACK.search(line)]
    texts = (
        " ".join(lines[max(at - lines_before, 0) : at + 1])
        for at, line in enumerate(lines)
        if complaint.search(line)
    )
    paths = (path for text in texts for path in _PATH.findall(text) if "\0" not in path)
    return list(dict.fromkeys(map(os.path.normpath, paths)))


def _is_denied(path: str, ring: Ring) -> bool:
    level, nearest = ring.rules.level(os.path.realpath(path)), _nearest(path)
    if level and os.access(path, os.X_OK) and os.path.isfile(path):  # the complainer
        return False
    is_new = nearest != path
    return level < Level.WRITE or (is_new and not ring.rules.takes_new_entries(nearest))


def _is_hidden(path: str, ring: Ring) -> bool:
    there = path if os.path.exists(path) else os.path.dirname(path)
    is_closed = ring.rules.level(os.path.realpath(there)) is Level.NONE
    return is_closed and os.path.exists(there) and there not in ring.homes.closed


def _to_allow(path: str, ring: Ring) -> str:
    """A new entry may have a random name, so its folder is named, unless that holds too much."""
    nearest = _nearest(path)
    holds_a_home = nearest in ring.homes.of_user or nearest.endswith(("/.cache", "/.config"))
    if nearest != path and (holds_a_home or nearest == "/"):
        return next(each for each in (path, *parents(path)) if os.path.dirname(each) == nearest)
    return nearest


def _nearest(path: str) -> str:
    return next(filter(os.path.exists, (path, *parents(path))))
