"""Arguments to operations. Each module here that defines `ECOSYSTEM` is one package manager."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from types import MappingProxyType

from .common.launch import launched
from .common.model import Ecosystem, Operation


def _discover() -> Iterator[Ecosystem]:
    for file in sorted(os.listdir(os.path.dirname(__file__))):
        if file.endswith(".py") and file[:-3].isidentifier() and not file.startswith("_"):
            yield import_module(f".{file[:-3]}", __name__).ECOSYSTEM


ECOSYSTEMS: tuple[Ecosystem, ...] = tuple(_discover())
BY_PROGRAM: Mapping[str, Ecosystem] = MappingProxyType(
    {program: ecosystem for ecosystem in ECOSYSTEMS for program in ecosystem.programs}
)


def recognise(argv: Sequence[str]) -> Operation | None:
    """What `argv` asks of a package manager; None when it is nothing that concerns us."""
    program, head = launched(argv)
    ecosystem = BY_PROGRAM.get(program)
    return ecosystem.parse(program, tuple(argv), head) if ecosystem else None
