"""Short forms of an operation and its facts, for tables of expected values."""

import shlex

from hermes_sfw.managers import recognise
from hermes_sfw.managers.model import Operation
from hermes_sfw.shell.syntax import UNKNOWN


def operation(command):
    """The operation in a command, where `$X` stands for text that is not known."""
    return recognise(shlex.split(command.replace("$X", UNKNOWN)))


def parsed(command):
    """The kind, the verb, the targets, and every other field that is not at its default."""
    op = operation(command)
    if op is None:
        return None
    defaults = Operation._field_defaults
    others = {name: getattr(op, name) for name in defaults if getattr(op, name) != defaults[name]}
    targets = others.pop("targets", ())
    return op.kind.name, op.verb, list(targets), others


def brief(facts):
    """Each fact as its kind and its value."""
    return [f"{type(fact).__name__} {fact[0]}" for fact in facts]


def command_facts(command):
    """What the command line alone says, in brief."""
    op = operation(command)
    return brief(op.facts)
