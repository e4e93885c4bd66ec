"""The values that the parser produces.

A word's text is its value after quote removal. An expansion, whose value is not known until run
time, stands in it as a hole: NUL, a name, and a closing byte that says whether bash would split
it. No real command can hold a NUL, and no name holds an operator or a blank, so holes survive when
a word is parsed again as code.

The classes that are made for every word or command have slots, which are quicker than named tuples.
"""

from __future__ import annotations

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

HOLE = "\0"  # opens a hole
WHOLE = "\1"  # closes one that stays a single word
SPLIT = "\2"  # closes one that bash splits into words
HOLES = re.compile("\0([^\0\1\2]*)([\1\2])")
UNKNOWN = HOLE + WHOLE
OUTPUT = "+"  # starts the name of a command substitution, and twice that of a process substitution
ITEM = "\3"  # comes before each item of an array, or of "$@"
MAX_DEPTH = 64


class ShellSyntaxError(ValueError):
    """Text that bash would refuse.

    `missing` is what would let the text go on, when it merely ends too early.
    """

    def __init__(self, message: str, missing: str = "") -> None:
        super().__init__(message)
        self.missing = missing


class TooComplex(ValueError):
    """The text is too long or too deeply nested to read in bounded time."""


@dataclass(slots=True)
class Piece:
    """A run of a word's value: where it was written, and what quoted it."""

    text: str  # after quote removal
    start: int
    quoting: str  # "", ', ", $', a backtick, << for a heredoc, or <<' for a quoted heredoc


@dataclass(slots=True)
class Word:
    """One word of a command, with its place in the source."""

    text: str
    start: int  # -1 when the word came out of an expansion
    end: int
    pieces: tuple[Piece, ...] = ()  # empty when the word is written exactly as its text

    def spelled(self) -> tuple[Piece, ...]:
        """The pieces that the word was written in; at least one."""
        return self.pieces or (Piece(self.text, self.start, ""),)


class Source(NamedTuple):
    """Text that is read as code. `pieces` say where it was written inside `parent`."""

    text: str
    pieces: tuple[Piece, ...] = ()
    parent: Source | None = None
    editable: bool = False  # a change to the outermost text can change this one

    @classmethod
    def within(cls, parent: Source, pieces: tuple[Piece, ...]) -> Source:
        """The code that `pieces` of `parent` spell, such as the argument of `sh -c`."""
        editable = parent.editable and all(piece.start >= 0 for piece in pieces)
        return cls("".join(piece.text for piece in pieces), pieces, parent, editable)


@dataclass(slots=True)
class Redirect:
    """A redirection."""

    operator: str
    target: Word  # for a heredoc: the delimiter, and the body once the line has ended


@dataclass(slots=True)
class Command:
    """One simple command, with its place in the source."""

    words: list[Word]
    assignments: list[Word]  # the `NAME=value` words in front of it
    redirects: list[Redirect]
    start: int
    end: int
    source: Source
    scope: tuple[int, ...]  # the subshells around it
    depth: int  # levels of nesting around it
    function: str  # the function whose body holds it
    piped_from: list[Command]  # the commands whose output it reads


def shown(text: str) -> str:
    """Text with its holes written as a person would recognise them."""
    return HOLES.sub(lambda hole: f"${hole[1]}" if hole[1].isidentifier() else "$…", text)


def quote_inside(quoting: str, text: str) -> str:
    """Spell `text` so that it keeps its value at a place that is quoted with `quoting`."""
    if quoting == "":
        return shlex.quote(text)
    if quoting == "'":
        return text.replace("'", "'\\''")
    special = {'"': '\\"$`', "$'": "\\'", "<<": "\\$`", "`": "\\$`", "<<'": ""}[quoting]
    return "".join("\\" + char if char in special else char for char in text)


def operands_of(arguments: Sequence[str]) -> list[str]:
    """The arguments that are no options."""
    return [argument for argument in arguments if not argument.startswith("-")]
