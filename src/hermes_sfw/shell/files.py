"""Reads the scripts that a command would run, within fixed limits."""

from __future__ import annotations

import os
import stat

MAX_FILES = 8
MAX_BYTES = 512 * 1024


class Unread(Exception):
    """A script exists but is past the limits."""


class Files:
    """Reads each file once, and counts it against the limits."""

    def __init__(self) -> None:
        self._texts: dict[str, str | None] = {}
        self._count = 0

    def read(self, path: str) -> str | None:
        """The text of a regular file; "" for a compiled program; None when there is none."""
        if path not in self._texts:
            try:
                self._texts[path] = self._load(path)
            except (OSError, ValueError):
                self._texts[path] = None
        return self._texts[path]

    def _load(self, path: str) -> str | None:
        if not os.access(path, os.R_OK) or not stat.S_ISREG(os.stat(path).st_mode):
            return None
        with open(os.open(path, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            head = file.read(256)
            if b"\0" in head.partition(b"\n")[0]:
                return ""
            data = head + file.read(MAX_BYTES + 1 - len(head))
        if len(data) > MAX_BYTES:
            raise Unread(f"{path} is larger than {MAX_BYTES // 1024} KB")
        self._count += 1
        if self._count > MAX_FILES:
            raise Unread(f"{path} is past the limit of {MAX_FILES} files")
        return data.decode("utf-8-sig", "replace").replace("\0", "")
