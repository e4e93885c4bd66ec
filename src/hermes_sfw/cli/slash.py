"""`/sfw …`."""

from __future__ import annotations

import re
import shlex

from ..hermes import settings
from .commands import dispatch
from .console import Console


def answer(text: str) -> str:
    lines: list[str] = []
    profile = settings.profile()
    config = settings.Settings().load(profile)
    try:
        words = _words(text.strip())
    except ValueError as error:
        return f"/sfw: {error}"
    dispatch(words, Console("/sfw", config, profile, lines.append, lines.append, chat=True))
    # The gateway would attach the file that follows this word. The spelling is valid in JSON.
    return re.sub(r"(?i)(?<=media):", r"\\u003a", "\n".join(lines))


def _words(text: str) -> list[str]:
    """In chat, the text to explain needs no quotes around it."""
    text = re.sub(r"^(explain\s+)—(?=json\s)", r"\1--", text)
    explain = re.fullmatch(r"explain\s+((?:--json\s+)?)(?!-h$|--help$)(.+)", text, re.S)
    if explain is None or explain[2] == "--json":
        return shlex.split(re.sub(r"(?<!\S)—", "--", text))  # phones make a dash of two hyphens
    quoted = re.fullmatch(r"""'[^']*'|"(?:[^"\\]|\\.)*\"""", explain[2], re.S)
    return [
        "explain",
        *explain[1].split(),
        "--",
        shlex.split(explain[2])[0] if quoted else explain[2],
    ]
