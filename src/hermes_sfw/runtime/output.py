"""One output stream of a command: all of it is read, and only its start and end are kept."""

from __future__ import annotations

import codecs
from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from ..text import untrusted

LIMIT = 10_000  # characters in an excerpt
LONG_LINE = 65_536
_KEPT = 200_000
_OVERLAP = 4_096


class Onlooker(Protocol):
    """Gets a stream's text as it comes, to pass it on to a descriptor."""

    destination: int
    failure: OSError | None  # of a write to the destination

    def write(self, text: str) -> None:
        """Take the next piece."""

    def flush(self) -> None:
        """No more is waiting for now."""


class Excerpt(NamedTuple):
    """Output that is safe to show."""

    text: str
    withheld: int  # how many lines were taken out, because they read like orders to the agent


class Stream:
    """Gives `reader` whole lines, and `onlooker` everything, in constant memory.

    A `vital` stream is read to its end even when it can no longer be passed on.
    """

    def __init__(
        self, reader: Callable[[str], object], onlooker: Onlooker | None = None, vital: bool = False
    ) -> None:
        self._reader, self._onlooker, self._vital = reader, onlooker, vital
        self.destination = onlooker.destination if onlooker else None
        self._decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        self._open_line = self._head = self._tail = ""
        self.size = 0

    @property
    def is_broken(self) -> bool:
        """Whether there is no point in reading on."""
        onlooker = self._onlooker
        return bool(onlooker and onlooker.failure) and not self._vital

    def mute(self) -> None:
        """Pass nothing more on."""
        self._onlooker = None

    def feed(self, data: bytes) -> None:
        """Take the next bytes."""
        self._take(self._decoder.decode(data))

    def pause(self) -> None:
        """No output is waiting."""
        if onlooker := self._onlooker:
            onlooker.flush()

    def close(self) -> None:
        """The output has ended."""
        self._take(self._decoder.decode(b"", final=True))
        self._reader(self._open_line + "\n")
        self._open_line = ""
        self.pause()

    @property
    def kept(self) -> str:
        """The start and the end of the output."""
        gap = "\n" if self.size > 2 * _KEPT else ""
        return self._head + gap + self._tail

    def _take(self, text: str) -> None:
        self.size += len(text)
        room = _KEPT - len(self._head)
        self._head += text[:room]
        self._tail = (self._tail + text[room:])[-_KEPT:]
        lines = self._open_line + text
        end = max(lines.rfind("\n"), lines.rfind("\r")) + 1
        if len(lines) - end > LONG_LINE:  # read it in pieces that overlap
            self._reader(lines)
            self._open_line = lines[-_OVERLAP:]
        else:
            self._reader(lines[:end])
            self._open_line = lines[end:]
        if onlooker := self._onlooker:
            onlooker.write(text)


def excerpt(streams: Sequence[Stream], tidy: Callable[[str], str]) -> Excerpt:
    """At most LIMIT characters of the streams. `tidy` takes out what must not be shown."""
    text = ""
    for stream in streams:
        text += ("\n" if text and stream.size and not text.endswith("\n") else "") + stream.kept
    is_long = len(text) > 4 * LIMIT
    if is_long:
        text = f"{text[: 2 * LIMIT]}\n{text[-2 * LIMIT :]}"
    text = untrusted.visible(text.replace("\r\n", "\n").replace("\r", "\n"))
    text, withheld = untrusted.withhold(tidy(text.encode(errors="replace").decode()))
    if is_long or len(text) > LIMIT:
        size = sum(stream.size for stream in streams)
        note = f"\n[… truncated: {size:,} characters in all …]\n"
        half = min(LIMIT - len(note), len(text)) // 2
        text = text[:half] + note + text[len(text) - half :]
    return Excerpt(text, withheld)
