"""What is in node_modules."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator

from .. import files

_STORES = (".pnpm", ".store", ".bun")


def marks(roots: Iterable[str]) -> set[str]:
    """`stamp path` for each package folder under the `node_modules` folders in `roots`."""
    found: set[str] = set()
    pending = list(roots)
    seen: set[str] = set()
    while pending:
        modules = pending.pop()
        if not os.path.isdir(modules) or (real := os.path.realpath(modules)) in seen:
            continue
        seen.add(real)
        for folder in _folders(modules):
            if os.path.basename(folder) in _STORES:
                pending += [f"{folder}/{name}/node_modules" for name in files.names(folder)]
                continue
            if mark := _mark(folder):
                found.add(mark)
                pending.append(f"{folder}/node_modules")
    return found


def _mark(folder: str) -> str:
    """Empty for a folder that is no package, and for a link into a store, which is read anyway."""
    try:
        linked = os.path.islink(folder)
        status = os.lstat(folder) if linked else os.stat(f"{folder}/package.json")
    except OSError:
        return ""
    if linked and "/node_modules/." in os.path.realpath(folder):
        return ""
    return f"{status.st_ino}:{status.st_ctime_ns} {folder}"


def _folders(modules: str) -> Iterator[str]:
    for name in files.names(modules):
        if name.startswith("@"):
            yield from (f"{modules}/{name}/{inner}" for inner in files.names(f"{modules}/{name}"))
        else:
            yield f"{modules}/{name}"


def manifest(folder: str) -> files.Table:
    """The package.json in `folder`."""
    return files.json_table(files.text(os.path.join(folder, "package.json")))
