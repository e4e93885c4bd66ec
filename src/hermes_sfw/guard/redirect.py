"""Turns a terminal command into a call of the `sfw` tool, when the tool can do all that it does."""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from ..ecosystems.model import Operation
from ..policy.allowlist import MAX_LENGTH, is_for_tool
from ..shell.syntax import HOLE, Command
from .sites import Site

_MAX_COMMANDS = 4
_FILTERS = ("tail", "head")
_BLANK = re.compile(r"(?>(?:[\s;]|#[^\n]*\n?)*)")  # blanks, semicolons and comments
_EXPANDS = re.compile(r"[*?{]|\A~")


class ToolArguments(NamedTuple):
    """The arguments of the `sfw` tool."""

    command: str
    workdir: str  # empty for the current directory


def as_tool_call(text: str, commands: Sequence[Command], site: Site) -> ToolArguments | None:
    """The tool call that does the same, when the text is `[cd DIR &&] INSTALL [2>&1] [| tail]`."""
    if not _is_direct(site) or len(commands) > _MAX_COMMANDS or any(map(_needs_a_shell, commands)):
        return None
    install = site.call.command
    starts = [command.start for command in commands]
    if install.start not in starts:
        return None
    index = starts.index(install.start)
    workdir = _workdir(commands[:index])
    only_filters_follow = all(each.words[0].text in _FILTERS for each in commands[index + 1 :])
    if workdir is None or not only_filters_follow or not _is_one_chain(text, commands, index):
        return None
    command = _tool_command(text, install, site.tasks[0].op)
    if len(command) > MAX_LENGTH or not command.isprintable():
        return None
    return ToolArguments(command, workdir)


def _is_direct(site: Site) -> bool:
    """Whether the text itself starts the manager, for one operation that the tool accepts."""
    if site.whole or site.guessed or site.call.parent:
        return False
    return len(site.tasks) == 1 and is_for_tool(site.tasks[0].op)


def _workdir(before: Sequence[Command]) -> str | None:
    """Where the commands before the install move to; None if they are more than one plain `cd`."""
    match [[word.text for word in command.words] for command in before]:
        case []:
            return ""
        case [["cd", directory]] if directory and not directory.startswith("-"):
            return directory
    return None


def _is_one_chain(text: str, commands: Sequence[Command], install_index: int) -> bool:
    """Whether the text is just these commands, with `&&` before the install and `|` after it."""
    for index, (left, right) in enumerate(pairwise(commands)):
        expected = "&&" if index < install_index else "|"
        if _without_padding(text[left.end : right.start]) != expected:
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
    is_cd = command.words[0].text == "cd"
    for word in command.words:
        unquoted = "".join(piece.text for piece in word.spelled() if not piece.quoting)
        if is_cd and word.text[:2] in ("~", "~/"):  # the tool does expand this in `workdir`
            unquoted = unquoted[1:]
        if HOLE in word.text or _EXPANDS.search(unquoted):
            return True
    return False
