"""What is in node_modules."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress

from .. import files
from ..model import Mark

_MODULES = "/node_modules/"
_STORES = (".pnpm", ".store", ".bun")


def marks(roots: Iterable[str], with_leftovers: bool = True) -> set[Mark]:
    """One for each package folder under the `node_modules` folders in `roots`.

    A leftover lies in the project's store, as in `.pnpm`, and no link leads to it any more.
    """
    found: set[Mark] = set()
    pending = list(roots)
    seen: set[str] = set()
    while pending:
        modules = pending.pop()
        if not os.path.isdir(modules) or (real := os.path.realpath(modules)) in seen:
            continue
        seen.add(real)
        for folder in _folders(real):
            if os.path.basename(folder) in _STORES:
                inner = [f"{folder}/{name}/node_modules" for name in files.names(folder)]
                pending += inner if with_leftovers else [f"{folder}/node_modules"]
                continue
            if mark := _mark(folder):
                found.add(mark)
                pending.append(f"{folder}/node_modules")
            if os.path.islink(folder) and not is_linked_project(folder):
                # pnpm puts a package's dependencies beside it, wherever its store is.
                pending.append(os.path.realpath(folder).rpartition(_MODULES)[0] + "/node_modules")
    return found


def is_installed(folder: str) -> bool:
    """Whether a folder lies where a manager installs packages."""
    return _MODULES in f"{folder}/" or "/.yarn/unplugged/" in folder


def is_linked_project(folder: str) -> bool:
    """Whether a folder in node_modules is a link to a project, and not to an installed package."""
    return os.path.islink(folder) and _MODULES not in os.path.realpath(folder)


def is_bundled(folder: str, name: str) -> bool:
    """Whether the package in `folder` came inside the archive of the package that it lies in."""
    outer = folder.rpartition(_MODULES)[0]
    around = manifest(outer) if _MODULES in outer else {}
    bundled = around.get("bundleDependencies") or around.get("bundledDependencies")
    return bundled is True or (isinstance(bundled, list) and name in bundled)


def changed_since(modules: str, moment: int) -> bool:
    """Whether a node_modules folder, or an entry directly in it, has changed since `moment`."""
    for path in (modules, *files.children(modules)):
        with suppress(OSError):
            if os.lstat(path).st_mtime_ns >= moment:
                return True
    return False


def _mark(folder: str) -> Mark | None:
    """None for a folder that is no package, and for a link into a store, which is read anyway."""
    with suppress(OSError):
        if is_linked_project(folder):
            return Mark(os.lstat(folder).st_ctime_ns, folder)
        if not os.path.islink(folder):
            return Mark(os.stat(f"{folder}/package.json").st_ctime_ns, folder)
    return None


def _folders(modules: str) -> Iterator[str]:
    for name in files.names(modules):
        if name.startswith("@"):
            yield from (f"{modules}/{name}/{inner}" for inner in files.names(f"{modules}/{name}"))
        else:
            yield f"{modules}/{name}"


def manifest(folder: str) -> files.Table:
    """The package.json in `folder`."""
    return files.json_table(files.text(os.path.join(folder, "package.json")))
