"""Sees through the ways to start a manager: paths, versioned names, `python -m`, corepack."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

# A program's name with a version or an extension. The one group that matches is the plain name.
_DECORATED = (
    r"(?:(pip|python|pypy)-?[\d.]*+[tmw]?|(yarn)(?:pkg|-[\d.]+)|(np[mx])-cli|([a-z]+))"
    r"(?:@.*|\.(?:exe|cmd|[cm]?js|pyz|__main__))?"
)
# Modules that are the same as a program of another name.
_MODULES = {"build": "pyproject-build", "pre_commit": "pre-commit", "piptools": "pip-compile"}
_NODE_OPTION = r"-r|--(?!eval|print|version|help|check|run|test).+"
_PYTHON_OPTION = r"(?s)-[A-Za-z]*?([cmWX])(.*)"


class PythonRun(NamedTuple):
    """What a `python` command runs."""

    mode: str  # "m" for a module, "c" for code, "file" or "stdin"
    value: str  # the module, the code or the path
    head: int  # where its own arguments start


@lru_cache(maxsize=256)
def plain_name(word: str) -> str:
    """A program's name without folder, version or extension: `pip` for `/bin/pip3.12`."""
    name = word.rpartition("/")[2]
    match = re.fullmatch(_DECORATED, name)
    if match and match.lastindex:
        name = match[match.lastindex]
    return "python" if name in ("pypy", "py") else name


def python_run(argv: Sequence[str]) -> PythonRun:
    """The module, code or file that the Python command `argv` runs."""
    index = 1
    while index < len(argv) and argv[index].startswith("-") and argv[index] != "-":
        option = re.fullmatch(_PYTHON_OPTION, argv[index])
        index += 1
        if not option:
            continue
        letter, value = option.groups()
        if not value:  # it is the next word, as in `-m pip`
            value = argv[index] if index < len(argv) else ""
            index += 1
        if letter in ("c", "m"):
            return PythonRun(letter, value, index)
    if index < len(argv) and argv[index] != "-":
        return PythonRun("file", argv[index], index + 1)
    return PythonRun("stdin", "", index + 1)


def launched(argv: Sequence[str]) -> tuple[str, int]:
    """The program that `argv` really starts, and the index of its first argument."""
    name = plain_name(argv[0]) if argv else ""
    if name == "python":
        run = python_run(argv)
        if run.mode == "m" and run.value in _MODULES:
            return _MODULES[run.value], run.head
        if run.mode == "file" and run.value.endswith(
            "/__pip-runner__.py"
        ):  # as pip restarts itself
            return "pip", run.head
        if run.mode in ("m", "file"):
            return plain_name(run.value), run.head
    elif name == "node" and tuple(argv[1:2]) == ("--run",):
        return "node --run", 2
    elif name in ("corepack", "node"):
        index = 1
        while index < len(argv) and re.fullmatch(_NODE_OPTION, argv[index]):
            index += 2 if argv[index] in ("-r", "--require", "--import") else 1
        inner = plain_name(argv[index]) if index < len(argv) else ""
        if inner in ("npm", "npx", "pnpm", "pnpx", "yarn"):
            return inner, index + 1
    return name, 1
