"""Turns a terminal command into a call of the `sfw` tool, when the tool can do all that it does."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from itertools import pairwise

from ..managers.model import Operation
from ..policy.allowlist import MAX_LENGTH, is_for_tool
from ..shell.syntax import HOLE, Command
from .sites import Site

_MAX_COMMANDS = 3
_FILTERS = ("tail", "head")
_BLANK = re.compile(r"(?>(?:[\s;]|#[^\n]*\n?)*)")  # blanks, semicolons and comments
_EXPANDS = re.compile(r"[*?{]|\A~")


def as_tool_command(text: str, commands: Sequence[Command], site: Site) -> str | None:
    """The tool's `command` that does the same, when the text is `INSTALL [2>&1] [| tail]`."""
    if not _is_direct(site) or len(commands) > _MAX_COMMANDS or any(map(_needs_a_shell, commands)):
        return None
    install, *others = commands
    only_filters_follow = all(each.words[0].text in _FILTERS for each in others)
    if install is not site.call.command or not only_filters_follow:
        return None
    command = _tool_command(text, install, site.ops[0])
    fits = len(command) <= MAX_LENGTH and command.isprintable()
    return command if fits and _is_one_pipeline(text, commands) else None


def _is_direct(site: Site) -> bool:
    """Whether the text itself starts the manager, for one operation that the tool accepts."""
    if site.whole or site.guessed or site.call.parent:
        return False
    return len(site.ops) == 1 and is_for_tool(site.ops[0])


def _is_one_pipeline(text: str, commands: Sequence[Command]) -> bool:
    """Whether the text is just these commands, with `|` between them."""
    if any(_without_padding(text[a.end : b.start]) != "|" for a, b in pairwise(commands)):
        return False
    opening = _without_padding(text[: commands[0].start])
    return bool(_BLANK.fullmatch(opening) and _BLANK.fullmatch(text[commands[-1].end :]))


def _without_padding(text: str) -> str:
    return text.replace("\\\n", "").strip()


def _tool_command(text: str, install: Command, op: Operation) -> str:
    """The install as the agent wrote it, or quoted afresh if the tool could not read that."""
    words = install.words[-len(op.argv) :]
    written = text[words[0].start : words[-1].end]
    if written.isprintable() and "2>&1" not in written:
        return written
    return shlex.join(op.argv)


def _needs_a_shell(command: Command) -> bool:
    """Whether it has assignments, redirections or expansions, none of which the tool makes."""
    if command.assignments or not command.words:
        return True
    if any((each.operator, each.target.text) != ("2>&", "1") for each in command.redirects):
        return True
    for word in command.words:
        unquoted = "".join(piece.text for piece in word.spelled() if not piece.quoting)
        if HOLE in word.text or _EXPANDS.search(unquoted):
            return True
    return False
