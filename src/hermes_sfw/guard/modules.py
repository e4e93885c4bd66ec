"""Finds the project's own files behind the names by which Python and Node load code."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator

from ..managers import files

_MAX_IMPORTS = 64
_MAX_BYTES = 128 * 1024  # of one script's modules, the smallest first
_OF_PYTHON = re.compile(r"(?m)^[ \t]*+(?:from +([\w.]+) +)?import +(\([^)]{0,2000}|[\w., ]*)")
_BY_NODE = re.compile(
    r"""\b(?:node +([\w./@+-]+)|(?:require|import|from)[ (]*+["'`](\.[^"'`\n]{0,200})["'`])"""
)


def loaded_by_node(text: str) -> list[str]:
    """The project's files that a script may import, or that a command may give to `node`."""
    names = map("".join, _BY_NODE.findall(text))
    return [each for name in names for each in (name, *of_node(name))]


def of_python(module: str) -> list[str]:
    """The files that `python -m MODULE` may run."""
    path = module.strip(".").replace(".", "/")
    return [f"{path}.py", f"{path}/__main__.py"]


def of_node(name: str, folder: str = "") -> list[str]:
    """The files that a path without its extension may stand for. A `folder` has its manifests."""
    manifest = files.text(os.path.join(folder, name, "package.json")) if folder else ""
    main = files.json_table(manifest).get("main") if manifest else None
    named = [f"{name}/{main}"] if isinstance(main, str) else []
    return [f"{name}.js", *named, f"{name}/index.js", f"{name.removesuffix('.js')}.ts"]


def imported_by(text: str, folders: Iterable[str]) -> Iterator[str]:
    """The texts of the small modules that a script loads itself. More would take too long."""
    names = loaded_by_node(text)[: 4 * _MAX_IMPORTS]
    for package, listed in _OF_PYTHON.findall(text)[:_MAX_IMPORTS]:
        inside = (
            f"{package}.{each.split()[0]}" for each in listed.lstrip("(").split(",") if each.strip()
        )
        for module in filter(None, (package, *inside)):
            above = "../" * (len(package) - len(package.lstrip(".")) - 1)
            path = above + module.strip(".").replace(".", "/")
            names += (f"{path}.py", f"{path}/__init__.py")
    names = [name for name in names if re.search(r"\.(?:py|[cm]?[jt]s)$", name)]
    paths = {os.path.normpath(f"{folder}/{name}") for folder in folders for name in names}
    room = _MAX_BYTES
    for size, path in sorted((os.path.getsize(p), p) for p in paths if os.path.isfile(p)):
        if (room := room - size) < 0:
            break
        yield files.text(path)
