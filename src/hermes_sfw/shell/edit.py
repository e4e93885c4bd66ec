"""Inserts text in front of a word, through every layer of quoting around it."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

from .syntax import HOLE, Source, quote_inside

MAX_QUOTINGS = 6  # each layer can triple the quotes in what is inserted


class Spot(NamedTuple):
    """A place in the outermost text where something can be inserted."""

    offset: int  # in the outermost text
    quotings: tuple[str, ...]  # innermost first

    def spell(self, text: str) -> str:
        """Quote `text` so that it arrives unchanged through every layer."""
        for quoting in self.quotings:
            text = quote_inside(quoting, text)
        return text


class Locator:
    """Finds where nested code was written in the outermost text."""

    def __init__(self) -> None:
        # Where each piece of a source ends, worked out once so that many spots stay cheap.
        self._ends: dict[int, tuple[Source, list[int]]] = {}

    def locate(self, source: Source, offset: int) -> Spot | None:
        """The spot for an offset in `source`, or None if it is not written out within reach."""
        if offset < 0 or not source.editable:
            return None
        quotings: list[str] = []
        while source.parent is not None:
            if len(quotings) == MAX_QUOTINGS:
                return None
            if id(source) not in self._ends:
                lengths = (len(piece.text) for piece in source.pieces)
                self._ends[id(source)] = source, list(accumulate(lengths))
            ends = self._ends[id(source)][1]
            index = bisect_right(ends, offset)
            piece = source.pieces[index]
            inside = offset - (ends[index] - len(piece.text))
            if inside and piece.text.startswith(HOLE) and piece.quoting not in ("'", "<<'"):
                return None
            quotings.append(piece.quoting)
            source, offset = source.parent, piece.start + inside
        return Spot(offset, tuple(quotings))


def insert(text: str, insertions: Iterable[tuple[Spot, str]]) -> str:
    """The text with each addition at its spot, quoted as that spot needs."""
    parts, done = [], 0
    for spot, addition in sorted(insertions, key=lambda pair: pair[0].offset):
        parts += [text[done : spot.offset], spot.spell(addition)]
        done = spot.offset
    return "".join([*parts, text[done:]])
