"""Turns a command's arguments into an operation, and holds all that is known of each manager."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MappingProxyType

from . import cargo, uncovered
from .launch import launched
from .model import Ecosystem, Operation
from .node import bun, npm, pnpm, yarn
from .python import pip, pipx, uv

ECOSYSTEMS: tuple[Ecosystem, ...] = tuple(
    module.ECOSYSTEM for module in (bun, cargo, npm, pip, pipx, pnpm, uncovered, uv, yarn)
)
BY_PROGRAM: Mapping[str, Ecosystem] = MappingProxyType(
    {program: ecosystem for ecosystem in ECOSYSTEMS for program in ecosystem.programs}
)


def recognise(argv: Sequence[str]) -> Operation | None:
    """What `argv` asks of a package manager; None when it is nothing that concerns us."""
    program, head = launched(argv)
    ecosystem = BY_PROGRAM.get(program)
    return ecosystem.parse(program, tuple(argv), head) if ecosystem else None
