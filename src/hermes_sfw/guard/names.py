"""Looks for managers' names in text that cannot be read, or when the guard itself has failed.

It must work when none of our other code can be imported, so it has its own list of names.
"""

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
# The programs of every manager that sfw covers. A test compares them with `managers.BY_PROGRAM`.
MANAGERS = (
    "bun",
    "bunx",
    "cargo",
    "npm",
    "npx",
    "pdm",
    "pip",
    "pipenv",
    "pipx",
    "pn",
    "pnpm",
    "pnpx",
    "pnx",
    "poetry",
    "uv",
    "uvx",
    "yarn",
)
_OTHER_SPELLINGS = r"p?np[mx]-cli|yarnpkg|yarn-[\d.]+|pipx?-?[\d.]++"
_WORD_START = r"(?<![\w-])|(?<=-m|:-)|(?<=-\wm)"  # also in `-mpip`, `-Impip` and `${X:-npm}`
_NAME = re.compile(rf"(?:{_WORD_START})(?:{_OTHER_SPELLINGS}|{'|'.join(MANAGERS)})(?![\w-])")
_OTHER_SIGNS = re.compile(
    r"\.sh\b|\b(?:install|add|sync|update|lock|make|tox|nox|hatch|pre.commit)\b"
    r"|go['\", ]+(?:get|mod)|-m['\", ]+build"
)
# Without one of these, a program in Python or JavaScript starts no other.
STARTS_A_PROCESS = re.compile(
    r"subprocess|child_process|\bsystem\b|[pP]open|spawn|\bexec|pexpect|runpy|(?:import|from) pip\b"
    r"|shelljs|\bzx\b|\$`|plumbum|\binvoke\b|\bsh\."
)


def may_install(text: str) -> bool:
    """Whether the text names a manager, a shell script or a verb that installs."""
    return names_manager(text) or bool(_OTHER_SIGNS.search(text))


def python_may_install(code: str) -> bool:
    """Whether Python code may start an install, and so is worth parsing."""
    return bool(STARTS_A_PROCESS.search(code)) and may_install(code)


def unquoted(text: str) -> str:
    """The text without quotes and backslashes, which could hide a name."""
    return text.replace("\\\n", "").replace("\\", "").replace("'", "").replace('"', "")


def names_manager(text: str) -> bool:
    """Whether a manager's name stands in the text as a word."""
    return any(map(_NAME.search, {text, unquoted(text)}))


def manager_phrases(text: str) -> Iterator[list[str]]:
    """The words from each mention of a manager to the end of its command."""
    text = unquoted(text)
    starts = (match.start() for match in _NAME.finditer(text))
    return (re.split(r"[\n;&|)`]", text[start : start + 200])[0].split() for start in starts)
