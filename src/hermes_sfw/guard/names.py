"""The last resort, for text that cannot be read. It depends on none of our other code."""

from __future__ import annotations

import re
from collections.abc import Iterator

# Hermes's tools that can run a command, each with the argument that holds the text.
TEXT_ARGUMENT = {
    "terminal": "command",
    "execute_code": "code",
    "browser_exec": "code",
    "process": "data",
    "process_manage": "data",
}
# Marks a call that the plugin shows to other guards, and that our own hooks leave alone.
ORIGINAL_TEXT = {"source": "hermes-sfw", "reason": "the text that the agent wrote"}
CAN_START = "subprocess|system|[pP]open|spawn|exec[lv]|pexpect|runpy|import pip|from pip"
_OTHER = re.compile(r"\.sh\b|\b(?:install|add|sync|update|lock)\b|go['\", ]+(?:get|mod)")
_NAME = re.compile(
    r"(?:(?<![\w-])|(?<=-m|:-)|(?<=-\wm))"
    r"(?:p?np[mx](?:-cli)?|pnx?|yarn(?:pkg|-[\d.]+)?|bunx?|pipx?(?:-?[\d.]++)?|uvx?|cargo)(?![\w-])"
)


def may_install(text: str) -> bool:
    return names_manager(text) or bool(_OTHER.search(text))


def python_may_install(code: str) -> bool:
    return bool(re.search(CAN_START, code)) and may_install(code)


def unquoted(text: str) -> str:
    return text.replace("\\\n", "").replace("\\", "").replace("'", "").replace('"', "")


def names_manager(text: str) -> bool:
    return bool(_NAME.search(text) or _NAME.search(unquoted(text)))


def manager_phrases(text: str) -> Iterator[list[str]]:
    """The words from each mention of a manager to the end of its command."""
    text = unquoted(text)
    starts = (match.start() for match in _NAME.finditer(text))
    return (re.split(r"[\n;&|)`]", text[start : start + 200])[0].split() for start in starts)
