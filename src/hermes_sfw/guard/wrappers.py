"""Recognises a typed `sfw`, and a typed call of our own command line."""

from __future__ import annotations

import os
from collections.abc import Sequence

from ..ecosystems.launch import plain_name, python_run

PROGRAMS = ("sfw", "hermes-sfw", "hermes")


def behind_sfw(argv: Sequence[str]) -> int:
    """The index of the command behind `sfw`; 0 when `argv` is something else."""
    if plain_name(argv[0]) != "sfw":
        return 0
    return next((i for i, word in enumerate(argv) if i and not word.startswith("-")), 0)


def own_arguments(argv: Sequence[str]) -> int:
    """The index of `run` or `exec` when `argv` starts our command line with one; else 0."""
    name, index = os.path.basename(argv[0]), 0
    if name == "hermes-sfw":
        index = 1
    elif name == "hermes" and "sfw" in argv[1:4]:
        index = argv.index("sfw") + 1
    elif plain_name(name) == "python":
        run = python_run(argv)
        path = run.value.replace("-", "_")
        if path == "hermes_sfw" or path.endswith(("hermes_sfw/__main__.py", "/bin/route")):
            index = run.head
    return index if index and "".join(argv[index : index + 1]) in ("run", "exec") else 0


def behind_own(argv: Sequence[str], verb: int) -> int:
    index = verb + 1
    while index < len(argv) and argv[index].startswith("-"):
        index += 2 if argv[index] in ("--ticket", "--workdir") else 1
    return index
