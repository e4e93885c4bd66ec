"""One output stream: all of it is read, little of it is kept, and it may be passed on live."""

from __future__ import annotations

import codecs
import os
import re
import select
import stat
from collections.abc import Callable

from ..firewall.report import ROUTINE
from ..text import untrusted

LIMIT = 10_000
_KEPT = 200_000
_LONG_LINE = 65_536
_OVERLAP = 4_096
_SAFE_ESCAPE = re.compile(r"(\x1b\[[0-9;?]*[A-HJKlhm])")
_VERDICT_LINE = re.compile(
    r"(?m)^(?:\x1b\[[\d;]*m)*(?: - [Bb]locked \w+ package:|Potential malware detected with"
    r"| - \S+ - https://socket\.dev/|For more information, check https://socket\.dev"
    r"|Error occurred: (?:error while fetching package alerts|client socket error for hostname)"
    r"|Error in Socket Firewall: |failed to parse URL: [\w.:-]+/).*\n"
)


class Echo:
    """Passes output on without sfw's own lines. `strict` also strips what cannot be seen."""

    def __init__(self, destination: int, strict: bool) -> None:
        self.destination, self._strict = destination, strict
        self._terminal = os.isatty(destination)
        self._data = not strict and _is_file(destination)  # the user's own, bound for a file
        self._pending = ""
        self.withheld = 0
        self.mid_line = False

    def write(self, text: str) -> None:
        text = self._pending + text
        cut = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1
        cut = len(text) if len(text) - cut > _LONG_LINE else cut
        self._pending = text[cut:]
        self._pass_on(text[:cut])

    def flush(self) -> None:
        """A question has no line end."""
        text, self._pending = self._pending, ""
        self._pass_on(text)

    def _pass_on(self, text: str) -> None:
        if "Socket Firewall" in text or "sfw report" in text or "fetched successfully" in text:
            text = ROUTINE.sub("", text)
        text, count = (text, 0) if self._data else untrusted.withhold(text)
        self.withheld += count
        if self._strict:
            parts = _SAFE_ESCAPE.split(text) if self._terminal else [text]
            text = "".join(p if i % 2 else untrusted.visible(p) for i, p in enumerate(parts))
        if self.destination == 1 and (lines := _VERDICT_LINE.findall(text)):
            _write(2, "".join(lines))
            text = _VERDICT_LINE.sub("", text)
        if text:
            self.mid_line = not text.endswith("\n")
            _write(self.destination, text)


def _is_file(descriptor: int) -> bool:
    try:
        return stat.S_ISREG(os.fstat(descriptor).st_mode)
    except OSError:
        return False


def _write(destination: int, text: str) -> None:
    data = text.encode(errors="surrogateescape")
    while data:
        try:
            data = data[os.write(destination, data) :]
        except BlockingIOError:
            select.select([], [destination], [])
        except OSError:  # the reader left, as `head` does; the verdict still has to be read
            return


class Stream:
    def __init__(self, reader: Callable[[str], object], relay: Echo | None = None) -> None:
        self._reader, self.relay = reader, relay
        self.destination = relay.destination if relay else None
        self._decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        self._line = self._head = self._tail = ""
        self.size = 0

    def feed(self, data: bytes) -> None:
        self._take(self._decoder.decode(data))

    def _take(self, text: str) -> None:
        self.size += len(text)
        room = _KEPT - len(self._head)
        self._head += text[:room]
        self._tail = (self._tail + text[room:])[-_KEPT:]
        lines = self._line + text
        cut = max(lines.rfind("\n"), lines.rfind("\r")) + 1
        if len(lines) - cut > _LONG_LINE:
            self._reader(lines)
            self._line = lines[-_OVERLAP:]
        else:
            self._reader(lines[:cut])
            self._line = lines[cut:]
        if self.relay:
            self.relay.write(text)

    def pause(self) -> None:
        if self.relay:
            self.relay.flush()

    def close(self) -> None:
        self._take(self._decoder.decode(b"", final=True))
        self._reader(self._line + "\n")
        self.pause()

    @property
    def kept(self) -> str:
        gap = "\n" if self.size > 2 * _KEPT else ""
        return self._head + gap + self._tail

    def shown(self, verbose: bool, redact: Callable[[str], str]) -> tuple[str, int]:
        """At most LIMIT safe characters, and how many lines were withheld."""
        text = self.kept
        long = len(text) > 4 * LIMIT
        text = f"{text[: 2 * LIMIT]}\n{text[-2 * LIMIT :]}" if long else text
        text = untrusted.visible(text.replace("\r\n", "\n").replace("\r", "\n"))
        text = text.encode(errors="replace").decode()
        text, withheld = untrusted.withhold(redact(text if verbose else ROUTINE.sub("", text)))
        if long or len(text) > LIMIT:
            note = f"\n[… truncated: {self.size:,} characters in all …]\n"
            half = min(LIMIT - len(note), len(text)) // 2
            text = text[:half] + note + text[len(text) - half :]
        return text, withheld
