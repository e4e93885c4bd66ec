"""Sees through the ways to start a manager: paths, versioned names, `python -m`, corepack."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

_DECORATED = re.compile(
    r"(?:(pip|python|pypy)-?[\d.]*+[tmw]?|(yarn)(?:pkg|-[\d.]+)|(np[mx])-cli|([a-z]+))"
    r"(?:@.*|\.(?:exe|cmd|[cm]?js|pyz|__main__))?"
)
_NODE_OPTION = re.compile(r"-r|--(?!eval|print|version|help|check|run|test).+")
_PYTHON_OPTION = re.compile(r"-[A-Za-z]*?([cmWX])(.*)", re.S)


class PythonRun(NamedTuple):
    mode: str  # "m", "c", "file" or "stdin"
    value: str
    head: int  # where its own arguments start


@lru_cache(maxsize=256)
def plain_name(word: str) -> str:
    name = word.rpartition("/")[2]
    match = _DECORATED.fullmatch(name)
    name = match[match.lastindex or 0] if match else name
    return "python" if name in ("pypy", "py") else name


def python_run(argv: Sequence[str]) -> PythonRun:
    index = 1
    while index < len(argv) and argv[index].startswith("-") and argv[index] != "-":
        option = _PYTHON_OPTION.fullmatch(argv[index])
        index += 1
        if option:
            value = option[2] or "".join(argv[index : index + 1])
            index += not option[2]
            if option[1] in "cm":
                return PythonRun(option[1], value, index)
    if index < len(argv) and argv[index] != "-":
        return PythonRun("file", argv[index], index + 1)
    return PythonRun("stdin", "", index + 1)


def launched(argv: Sequence[str]) -> tuple[str, int]:
    """The program that `argv` really starts, and the index of its first argument."""
    name = plain_name(argv[0]) if argv else ""
    if name == "python":
        run = python_run(argv)
        if run.mode in ("m", "file"):
            return plain_name(run.value), run.head
    elif name in ("corepack", "node"):
        index = 1
        while index < len(argv) and _NODE_OPTION.fullmatch(argv[index]):
            index += 2 if argv[index] in ("-r", "--require", "--import") else 1
        inner = plain_name(argv[index]) if index < len(argv) else ""
        if inner in ("npm", "npx", "pnpm", "pnpx", "yarn"):
            return inner, index + 1
    return name, 1
