"""Guesses what a command downloads when a variable or a pattern stands for its program."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..ecosystems import recognise
from ..ecosystems.model import Kind, Operation
from .names import MANAGERS

DOWNLOADS = (Kind.INSTALL, Kind.RUNNER, Kind.IMPLICIT, Kind.TASK)
# Only for a variable that names no manager, as in `$TOOL install x`. These few grammars stand in
# for all, so a new manager needs no entry: `$YARN add x` is found through MANAGERS.
_TYPICAL_MANAGERS = ("npm", "pnpm", "pip", "uv", "cargo")
_TYPICAL_VERBS = frozenset({"install", "i", "add", "ci", "sync", "dlx", "pip", "tool"})
_MAX_NAME_PARTS = 8


def possible_downloads(program: str, arguments: Sequence[str]) -> list[Operation]:
    """The downloads that `arguments` would ask for, of each manager that `program` may be."""
    parts = re.findall("[a-z]+", program.lower())[:_MAX_NAME_PARTS]
    if named := [part for part in parts if part in MANAGERS or part in ("tox", "nox", "hatch")]:
        return _downloads(named, arguments)
    ops = [op for op in _downloads(_TYPICAL_MANAGERS, arguments) if op.kind is not Kind.IMPLICIT]
    if any(op.arguments.operand(0) in _TYPICAL_VERBS for op in ops):
        return ops
    return []


def _downloads(managers: Sequence[str], arguments: Sequence[str]) -> list[Operation]:
    ops = (recognise([manager, *arguments]) for manager in managers)
    return [op for op in ops if op and op.kind in DOWNLOADS and not op.is_unlisted]
