"""What commands print, as far as their text shows it."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence

from .disk import Disk
from .syntax import UNKNOWN, Command, operands_of
from .variables import unpiped
from .words import unescape

_MAX_INDIRECTION = 8
_FORMAT = re.compile(r"%[-\d.]*[sbq]")
_PRINTERS = "echo printf cat tee which command dirname pwd ls find git".split()
_NOT_ONLY_PATHS = frozenset({"-printf", "-exec", "-execdir"})


class Values(Disk):
    """All that one walk knows: its variables, its files, and the output that may fill them."""

    _indirection = 0  # how many calls of `output` are under way

    def output(self, commands: Sequence[Command]) -> str | None:
        """What `commands` print, as far as their text shows it."""
        if not commands or self._indirection > _MAX_INDIRECTION:
            return None
        self.spend(len(commands))
        self._indirection += 1
        try:
            printed = [self._printed(command) for command in unpiped(commands)]
        finally:
            self._indirection -= 1
        known = [text for text in printed if text is not None]
        self.spend(sum(map(len, known)))
        return "".join(known) if known else None

    def _printed(self, command: Command) -> str | None:
        if not command.words:  # the redirections of a compound command
            return self.output(command.piped_from)
        name = os.path.basename(command.words[0].text)
        if name not in _PRINTERS:
            return None
        self.spend((command.end - command.start) // 8)
        arguments = [self.text(word.text) for word in command.words[1:]]
        if name == "echo":
            return _echo(arguments)
        if name == "printf":
            return _printf(arguments, self.spend)
        if name == "cat":
            return self._cat(command, operands_of(arguments))
        if name == "tee":
            return self.stdin(command)
        if name in ("ls", "find"):  # paths, whichever they are
            return f"./{UNKNOWN}" if _NOT_ONLY_PATHS.isdisjoint(arguments) else None
        if name == "git":
            return self.top() if arguments == ["rev-parse", "--show-toplevel"] else None
        if name == "pwd":
            return self.cwd
        return _printed_path(name, arguments)

    def _cat(self, command: Command, paths: Sequence[str]) -> str | None:
        if not paths:
            return self.stdin(command)
        return "".join(self.read(path) or "" for path in paths) or None

    def stdin(self, command: Command) -> str | None:
        """What the command reads on standard input, if the text shows it."""
        for redirect in reversed(command.redirects):
            if redirect.operator.lstrip("0").startswith("<<"):
                return self.text(redirect.target.text) + "\n"
            if redirect.operator.lstrip("0") == "<":
                return self.read(redirect.target.text)
        return self.output(command.piped_from)


def _printed_path(program: str, arguments: Sequence[str]) -> str | None:
    """What `dirname`, `which` or `command -v` prints. A program's name stands for its path."""
    operands = operands_of(arguments)
    if not operands:
        return None
    if program == "dirname":
        return os.path.dirname(operands[0]) or "."
    return operands[0] if program == "which" or "-v" in arguments else None


def _echo(arguments: Sequence[str]) -> str:
    flags = ""
    if arguments and arguments[0] in ("-e", "-n", "-en", "-ne"):
        flags, *arguments = arguments
    line = " ".join(arguments)
    if "e" in flags:
        line = unescape(line)
    return line + "\n"


def _printf(arguments: Sequence[str], spend: Callable[[int], None]) -> str | None:
    if arguments and arguments[0] == "--":
        arguments = arguments[1:]
    if not arguments:
        return None
    template, rest, printed = unescape(arguments[0]), list(reversed(arguments[1:])), []
    while True:
        spend(len(template))
        text, used = _FORMAT.subn(lambda _: rest.pop() if rest else "", template)
        printed.append(text)
        if not rest or not used:
            return "".join(printed)
