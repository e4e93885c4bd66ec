"""Reads a script that a command would run, unless it is too large."""

from __future__ import annotations

import os
import re
import stat

MAX_BYTES = 512 * 1024
A_SCRIPT = re.compile(r"\.(?:(?:ba|z)?sh|py|[cm]?[jt]s)$")  # by its name
OWN_PROGRAMS = ("~/bin", "~/.local/bin")  # the folders on PATH where users keep their scripts


class TooLarge(Exception):
    """A script exists but is too large to read."""


def read_script(path: str) -> str | None:
    """The text of a regular file; "" for a compiled program; None when there is none."""
    try:
        if not os.access(path, os.R_OK) or not stat.S_ISREG(os.stat(path).st_mode):
            return None
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            head = file.read(256)
            if b"\0" in head.partition(b"\n")[0]:
                return ""
            data = head + file.read(MAX_BYTES + 1 - len(head))
    except (OSError, ValueError):
        return None
    if len(data) > MAX_BYTES:
        raise TooLarge(f"{path} is larger than {MAX_BYTES // 1024} KB")
    return data.decode("utf-8-sig", "replace").replace("\0", "")
