"""The last resort, for text that cannot be read. It depends on none of our other code."""

from __future__ import annotations

import re

CAN_START = "subprocess|system|popen|spawn|exec[lv]|pexpect|runpy|import pip|from pip"
_OTHER = re.compile(r"\.sh\b|\binstall\b|\badd['\" ]|go['\", ]+get")
_NAME = re.compile(r"(?<![\w-])(?:p?np[mx]|yarn(?:pkg)?|bunx?|pipx?[\d.]*|uvx?|cargo)(?![\w-])")


def python_may_install(code: str) -> bool:
    return bool(re.search(CAN_START, code)) and (names_manager(code) or bool(_OTHER.search(code)))


def unquoted(text: str) -> str:
    return text.replace("\\\n", "").replace("\\", "").replace("'", "").replace('"', "")


def names_manager(text: str) -> bool:
    return bool(_NAME.search(text) or _NAME.search(unquoted(text)))


def manager_phrases(text: str) -> list[list[str]]:
    """The words from each mention of a manager to the end of its command."""
    text = unquoted(text)
    starts = (match.start() for match in _NAME.finditer(text))
    return [re.split(r"[\n;&|)`]", text[start : start + 200])[0].split() for start in starts]
