"""The `/sfw` command in chat."""

from __future__ import annotations

import re
import shlex

from ..hermes import settings
from .commands import dispatch
from .console import Console

_ONE_QUOTED_WORD = re.compile(r"""'[^']*'|"(?:[^"\\]|\\.)*\"""", re.S)


def answer(text: str) -> str:
    """Run the command that follows `/sfw`, and return the reply."""
    lines: list[str] = []
    profile = settings.profile()
    config = settings.Settings().load(profile)
    try:
        words = _words(text.strip())
    except ValueError as error:
        return f"/sfw: {error}"
    dispatch(words, Console("/sfw", config, profile, lines.append, lines.append, chat=True))
    # Hermes's gateway attaches the file named after `MEDIA:`. Escaping the colon prevents that,
    # and keeps JSON output valid.
    return re.sub(r"(?i)(?<=media):", r"\\u003a", "\n".join(lines))


def _words(text: str) -> list[str]:
    """Split a chat message into arguments. The text after `explain` needs no quotes."""
    # Phones turn two hyphens into a dash, so a dash that starts an option is turned back.
    text = re.sub(r"^(explain\s+)—(?=json\s)", r"\1--", text)
    explain = re.fullmatch(r"explain\s+((?:--json\s+)?)(?!-h$|--help$)(.+)", text, re.S)
    if explain is None or explain[2] == "--json":
        return shlex.split(re.sub(r"(?<!\S)—", "--", text))
    options, shell_text = explain.groups()
    if _ONE_QUOTED_WORD.fullmatch(shell_text):
        shell_text = shlex.split(shell_text)[0]
    return ["explain", *options.split(), "--", shell_text]
