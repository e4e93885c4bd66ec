"""All that is known of each manager: a grammar, listed here, and an installer, in `installers`.

The guard and every task import this, so it loads no installer and compiles no pattern.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from types import MappingProxyType

from . import cargo, task_runners, uncovered
from .launch import launched
from .model import Grammar, Operation, Registry
from .node import bun, front_ends, npm, pnpm, yarn
from .python import pip, pipx, uv
from .python.project_managers import PROJECT_MANAGERS

_MODULES = (bun, cargo, front_ends, npm, pip, pipx, pnpm, task_runners, uncovered, uv, yarn)
_LISTED: list[Grammar] = [*(module.GRAMMAR for module in _MODULES), *PROJECT_MANAGERS]
GRAMMARS = tuple(sorted(_LISTED, key=lambda each: each.name))
BY_PROGRAM: Mapping[str, Grammar] = MappingProxyType(
    {program: grammar for grammar in GRAMMARS for program in grammar.programs}
)
REGISTRIES: Mapping[str, Registry] = MappingProxyType(
    {each.registry.name: each.registry for each in GRAMMARS if each.registry.name}
)
_VARIABLE_PREFIXES = tuple(grammar.variable_prefix for grammar in GRAMMARS)


def is_managers_variable(name: str) -> bool:
    """Whether a variable holds a setting of one of the managers."""
    return name.lower().startswith(_VARIABLE_PREFIXES)


def recognise(argv: Sequence[str]) -> Operation | None:
    """What `argv` asks of a package manager; None when it is nothing that concerns us."""
    program, head = launched(argv)
    grammar = BY_PROGRAM.get(program)
    return grammar.parse(program, tuple(argv), head) if grammar else None
