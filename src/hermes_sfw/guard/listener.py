"""Works out what kind of program reads the keys that are typed into a background command."""

from __future__ import annotations

from enum import Enum, auto

from ..managers.launch import plain_name
from ..shell.call import BUILTIN, PLAIN
from ..shell.carriers import CARRIERS, LOOSE_CARRIERS, SHELLS, carried, shell_options
from ..shell.parser import Parser
from ..shell.syntax import ShellSyntaxError, Source, TooComplex
from ..shell.walk import MAX_LENGTH

_READS_DATA = (
    "cat tee grep sed awk wc head tail sort uniq cut tr read less more nano jq git".split()
)


class Listener(Enum):
    """What reads the keys, from the kind that can do the most with them to the least."""

    SHELL = auto()
    PYTHON = auto()
    FAR_SHELL = auto()  # perhaps a shell, but not one that we can route in
    OTHER = auto()
    DATA = auto()  # it runs nothing that it reads


def listener_of(command: str) -> Listener:
    """The most capable listener among the programs in a command."""
    try:
        commands = Parser(Source(command[:MAX_LENGTH])).parse()
    except (ShellSyntaxError, TooComplex):
        return Listener.OTHER
    argvs = ([word.text for word in each.words] for each in commands)
    found = {_listener(_without_carriers(argv)) for argv in argvs if argv}
    return next((kind for kind in Listener if kind in found), Listener.DATA)


def _without_carriers(argv: list[str]) -> list[str]:
    """The command behind `env`, `timeout` and the like."""
    while (carrier := CARRIERS.get(plain_name(argv[0]))) and carrier.role in (PLAIN, BUILTIN):
        inner = carried(carrier, argv)
        if inner is None or inner.is_code:
            break
        argv = argv[inner.start :]
    return argv


def _listener(argv: list[str]) -> Listener:
    name = plain_name(argv[0])
    if name in SHELLS:
        flags, script = shell_options(argv)
        reads_stdin = script >= len(argv) or "s" in flags
        return Listener.SHELL if reads_stdin else Listener.FAR_SHELL
    if name in CARRIERS or name in LOOSE_CARRIERS:
        return Listener.FAR_SHELL
    is_interactive = "-i" in argv or all(word.startswith("-") for word in argv[1:])
    if name in ("python", "ipython") and is_interactive:
        return Listener.PYTHON
    return Listener.DATA if name in _READS_DATA else Listener.OTHER
