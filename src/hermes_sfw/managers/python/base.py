"""What the grammars of Python's managers share."""

from __future__ import annotations

from collections.abc import Iterator

from ..facts import Fact
from ..model import Grammar, Operation
from .registry import REGISTRY
from .spec import option_facts, spec_facts


class PythonGrammar(Grammar):
    """The grammar of a manager that takes pip's specifiers and index options."""

    registry = REGISTRY

    def command_facts(self, op: Operation) -> Iterator[Fact]:
        yield from super().command_facts(op)
        yield from option_facts(op.arguments)
        for target in op.added_targets:
            yield from spec_facts(target, "the command")
