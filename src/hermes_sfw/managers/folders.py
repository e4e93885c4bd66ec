"""Lists the folders below a directory in which something may have been installed."""

from __future__ import annotations

import os
from contextlib import suppress

MAX_FOLDERS = 50_000
_MAX_DEPTH = 4
_NOT_ENTERED = ("node_modules", ".git", "__pycache__", "site-packages")


def folders_below(directory: str, limit: int = MAX_FOLDERS) -> list[str]:
    """A directory and those below it, the nearest first. There are `limit` at most."""
    found = [(directory, 0)]
    for folder, depth in found:  # it grows on the way
        if depth == _MAX_DEPTH or len(found) >= limit:
            break
        with suppress(OSError), os.scandir(folder) as entries:
            inner = (each for each in entries if each.is_dir(follow_symlinks=False))
            found += ((each.path, depth + 1) for each in inner if each.name not in _NOT_ENTERED)
    return [folder for folder, _ in found[:limit]]
