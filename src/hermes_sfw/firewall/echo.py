"""Passes a command's output on to the user as it comes, without sfw's own lines."""

from __future__ import annotations

import os
import re
import select
import stat

from ..runtime.output import LONG_LINE
from ..text import untrusted
from .report import without_routine_lines

_SAFE_ESCAPE = re.compile(r"(\x1b\[[0-9;?]*[A-HJKlhm])")  # colours and cursor movements
_VERDICT_LINE = re.compile(
    r"(?m)^(?:\x1b\[[\d;]*m)*(?: - [Bb]locked \w+ package:|Potential malware detected with"
    r"| - \S+ - https://socket\.dev/|For more information, check https://socket\.dev"
    r"|Error occurred: (?:error while fetching package alerts|client socket error for hostname)"
    r"|Error in Socket Firewall: |failed to parse URL: [\w.:-]+/).*\n"
)


class Echo:
    """Writes to a descriptor.

    `strict` is for a manager's output: it strips what is invisible. `has_sfw` says that sfw writes
    to the same stream.
    """

    def __init__(self, destination: int, strict: bool, has_sfw: bool = True) -> None:
        self.destination, self._strict, self._has_sfw = destination, strict, has_sfw
        self._is_terminal = os.isatty(destination)
        self._is_users_data = not strict and _is_file(destination)
        self._pending = ""
        self.withheld = 0  # lines that read like orders to the agent
        self.mid_line = False
        self.failure: OSError | None = None

    def write(self, text: str) -> None:
        """Pass on the whole lines so far."""
        text = self._pending + text
        end = max(text.rfind("\n"), text.rfind("\r", 0, -1)) + 1
        if len(text) - end > LONG_LINE:
            end = len(text)
        self._pending = text[end:]
        self._pass_on(text[:end])

    def flush(self) -> None:
        """Pass on an open line too, since it may be a question."""
        text, self._pending = self._pending, ""
        self._pass_on(text)

    def _pass_on(self, text: str) -> None:
        if self._has_sfw:
            text = without_routine_lines(text)
        if not self._is_users_data:
            text, count = untrusted.withhold(text)
            self.withheld += count
        if self._strict:
            text = self._visible(text)
        if self._has_sfw and self.destination == 1 and (lines := _VERDICT_LINE.findall(text)):
            _write(2, "".join(lines))  # older versions of sfw print these to stdout
            text = _VERDICT_LINE.sub("", text)
        if text and not self.failure:
            self.mid_line = not text.endswith("\n")
            self.failure = _write(self.destination, text)

    def _visible(self, text: str) -> str:
        if not self._is_terminal:
            return untrusted.visible(text)
        parts = _SAFE_ESCAPE.split(text)
        parts[::2] = map(untrusted.visible, parts[::2])  # the escapes are the odd ones
        return "".join(parts)


def _is_file(descriptor: int) -> bool:
    try:
        return stat.S_ISREG(os.fstat(descriptor).st_mode)
    except OSError:
        return False


def _write(destination: int, text: str) -> OSError | None:
    data = text.encode(errors="surrogateescape")
    while data:
        try:
            data = data[os.write(destination, data) :]
        except BlockingIOError:
            select.select([], [destination], [])
        except OSError as error:  # the disk is full, or the reader has left, as `head` does
            return error
    return None
