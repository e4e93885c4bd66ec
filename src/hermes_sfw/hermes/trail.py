"""The last few steps of each conversation, which show what led the agent to a bad package."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Mapping

from .recent import Recent

_LENGTH = 5
_HOST = re.compile(r"\bhttps?://(?:[^\s/\"']{0,200}@)?([\w.-]{1,80})")
_READS_A_FILE = re.compile(
    r"(?:^|[;&\n]) *(?:cat|head|tail|less|more)(?: +-\w+(?: +\d+)?)* +([\w./~@-]+)"
)

_TRAILS = Recent[deque[str]]()


def add(conversation: str, tool: str, arguments: object) -> None:
    """Note a finished call: its tool, and a host or the end of a path. No content is kept."""
    place = _place(arguments) if isinstance(arguments, Mapping) else ""
    _TRAILS.remember(conversation, deque(maxlen=_LENGTH)).append(f"{tool[:40]} {place}".strip())


def of(conversation: str) -> tuple[str, ...]:
    """The steps so far, the oldest first."""
    return tuple(_TRAILS.get(conversation) or ())


def _place(arguments: Mapping[object, object]) -> str:
    address = arguments.get("url") or arguments.get("urls") or arguments.get("command")
    if host := _HOST.search(str(address)[:4000]):
        return host[1]
    path = arguments.get("path") or arguments.get("file_path")
    if read := _READS_A_FILE.search(str(arguments.get("command"))[:500]):
        path = read[1]
    return "/".join(path.split("/")[-3:])[-60:] if isinstance(path, str) else ""
