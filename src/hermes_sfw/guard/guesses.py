"""Guesses what a command downloads where its program is a variable, or its text is not parsed."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence

from ..managers import recognise
from ..managers.model import Kind, Operation
from .names import MANAGERS, manager_phrases

DOWNLOADS = (Kind.INSTALL, Kind.RUNNER, Kind.IMPLICIT, Kind.TASK)
# Only for a variable that names no manager, as in `$TOOL install x`. These few grammars stand in
# for all, so a new manager needs no entry: `$YARN add x` is found through MANAGERS.
_TYPICAL_MANAGERS = ("npm", "pnpm", "pip", "uv", "cargo")
_TYPICAL_VERBS = frozenset({"install", "i", "add", "ci", "sync", "dlx", "pip", "tool"})
_MAX_NAME_PARTS = 8
_COST_OF_A_PHRASE = 200


def possible_downloads(program: str, arguments: Sequence[str]) -> list[Operation]:
    """The downloads that `arguments` would ask for, of each manager that `program` may be."""
    parts = re.findall("[a-z]+", program.lower())[:_MAX_NAME_PARTS]
    if named := [part for part in parts if part in MANAGERS or part in ("tox", "nox", "hatch")]:
        return _downloads(named, arguments)
    ops = [op for op in _downloads(_TYPICAL_MANAGERS, arguments) if op.kind is not Kind.IMPLICIT]
    if any(op.arguments.operand(0) in _TYPICAL_VERBS for op in ops):
        return ops
    return []


def written_downloads(text: str, spend: Callable[[int], None]) -> list[Operation]:
    """The phrases in a text that look like downloads. `spend` is told of the work."""
    ops = []
    for words in dict.fromkeys(tuple(words[:8]) for words in manager_phrases(text)):
        spend(_COST_OF_A_PHRASE)
        op = recognise(words)
        is_prose = op is None or op.is_unlisted or (op.verb == "install" and not op.argv[1:])
        if op and op.kind in DOWNLOADS and not is_prose:
            ops.append(op)
    return ops


def _downloads(managers: Sequence[str], arguments: Sequence[str]) -> list[Operation]:
    ops = (recognise([manager, *arguments]) for manager in managers)
    return [op for op in ops if op and op.kind in DOWNLOADS and not op.is_unlisted]
