"""What is in node_modules."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator

from .. import files

_STORES = (".pnpm", ".store", ".bun")


def marks(roots: Iterable[str]) -> set[str]:
    """`stamp path` for each package folder under the `node_modules` folders in `roots`."""
    found: set[str] = set()
    pending, seen = list(roots), set()
    while pending:
        modules = pending.pop()
        if not os.path.isdir(modules) or (real := os.path.realpath(modules)) in seen:
            continue
        seen.add(real)
        for folder in _folders(modules):
            if os.path.basename(folder) in _STORES:
                pending += [f"{folder}/{name}/node_modules" for name in files.names(folder)]
                continue
            try:
                linked = os.path.islink(folder)
                status = os.lstat(folder) if linked else os.stat(f"{folder}/package.json")
            except OSError:
                continue
            if not (linked and "/node_modules/." in os.path.realpath(folder)):
                found.add(f"{status.st_ino}:{status.st_ctime_ns} {folder}")
                pending.append(f"{folder}/node_modules")
    return found


def _folders(modules: str) -> Iterator[str]:
    for name in files.names(modules):
        if name.startswith("@"):
            yield from (f"{modules}/{name}/{inner}" for inner in files.names(f"{modules}/{name}"))
        else:
            yield f"{modules}/{name}"


def manifest(folder: str) -> files.Table:
    return files.json_table(files.text(os.path.join(folder, "package.json")))
