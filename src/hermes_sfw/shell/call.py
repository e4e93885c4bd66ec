"""One program with its arguments, and the programs that start it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .syntax import Command, Word, shown

# What a call is to the command that it starts.
PLAIN = "plain"
BUILTIN = "builtin"  # part of the shell, so no other program can start it
FUNCTION = "function"
PRIVILEGED = "privileged"
ELSEWHERE = "elsewhere"  # another machine or a container


class Call(NamedTuple):
    """A program with its arguments, after expansion."""

    words: Sequence[Word]
    command: Command  # the simple command that it was written in
    parent: Call | None  # the call that starts it, such as `env` or `bash -c`
    depth: int  # levels of nesting around it
    role: str = PLAIN  # what it is to the command that it starts

    @property
    def argv(self) -> list[str]:
        """The words as plain strings."""
        return [word.text for word in self.words]

    @property
    def typed(self) -> list[str]:
        """The words as they were written, with nothing expanded."""
        text, start = self.command.source.text, self.words[0].start
        written = (word for word in self.command.words if word.start >= start)
        return [shown(text[word.start : word.end]) for word in written]

    @property
    def name(self) -> str:
        """The program's name without its folder."""
        return self.words[0].text.rpartition("/")[2]

    @property
    def is_elsewhere(self) -> bool:
        """Whether it runs on another machine or in a container."""
        return self.role == ELSEWHERE or (self.parent is not None and self.parent.is_elsewhere)

    def chain(self) -> Iterator[Call]:
        """This call, then each one around it."""
        call: Call | None = self
        while call:
            yield call
            call = call.parent
