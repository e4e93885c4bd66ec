"""Recognises an `sfw`, or a call of our own command line, that the agent typed itself."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from ..managers.launch import plain_name, python_run

PROGRAMS = ("sfw", "hermes-sfw", "hermes")
# Gives the length of a prefix that we issued at the start of an argv, or 0.
PrefixLength = Callable[[Sequence[str]], int]


def behind_sfw(argv: Sequence[str]) -> int:
    """The index of the command behind `sfw`; 0 when `argv` is something else."""
    if plain_name(argv[0]) != "sfw":
        return 0
    return next((i for i, word in enumerate(argv) if i and not word.startswith("-")), 0)


def own_arguments(argv: Sequence[str]) -> int:
    """The index of `run` or `exec` when `argv` starts our command line with one; else 0."""
    name, index = argv[0].rpartition("/")[2], 0
    if name == "hermes-sfw":
        index = 1
    elif name == "hermes" and "sfw" in argv[1:4]:
        index = argv.index("sfw") + 1
    elif plain_name(name) == "python":
        run = python_run(argv)
        path = run.value.replace("-", "_")
        if path == "hermes_sfw" or path.endswith(("hermes_sfw/__main__.py", "/bin/route")):
            index = run.head
    has_verb = 0 < index < len(argv) and argv[index] in ("run", "exec")
    return index if has_verb else 0


def behind_own(argv: Sequence[str], verb: int) -> int:
    """The index of the command behind our own command line, whose verb is at `verb`."""
    index = verb + 1
    while index < len(argv) and argv[index].startswith("-"):
        index += 2 if argv[index] in ("--ticket", "--workdir") else 1
    return index
