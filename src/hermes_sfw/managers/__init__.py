"""Turns a command's arguments into an operation, and holds all that is known of each manager."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from types import MappingProxyType

from .launch import launched
from .model import Ecosystem, Operation, Registry


def _discover() -> Iterator[Ecosystem]:
    """The `ECOSYSTEM` of each module, here or one folder down, that defines one."""
    for folder in ("", "node", "python"):
        for file in os.listdir(os.path.join(os.path.dirname(__file__), folder)):
            name, extension = os.path.splitext(file)
            if extension == ".py" and name.isidentifier() and not name.startswith("_"):
                module = import_module(f".{folder}.{name}" if folder else f".{name}", __name__)
                if hasattr(module, "ECOSYSTEM"):
                    yield module.ECOSYSTEM


ECOSYSTEMS: tuple[Ecosystem, ...] = tuple(sorted(_discover(), key=lambda each: each.name))
BY_PROGRAM: Mapping[str, Ecosystem] = MappingProxyType(
    {program: ecosystem for ecosystem in ECOSYSTEMS for program in ecosystem.programs}
)
REGISTRIES: Mapping[str, Registry] = MappingProxyType(
    {each.registry.name: each.registry for each in ECOSYSTEMS if each.registry.name}
)
_VARIABLE_PREFIXES = tuple(ecosystem.variable_prefix for ecosystem in ECOSYSTEMS)


def is_managers_variable(name: str) -> bool:
    """Whether a variable holds a setting of one of the managers."""
    return name.lower().startswith(_VARIABLE_PREFIXES)


def recognise(argv: Sequence[str]) -> Operation | None:
    """What `argv` asks of a package manager; None when it is nothing that concerns us."""
    program, head = launched(argv)
    ecosystem = BY_PROGRAM.get(program)
    return ecosystem.parse(program, tuple(argv), head) if ecosystem else None
