"""Makes text that a package may have written safe to show to the agent or the user."""

from __future__ import annotations

import re
import unicodedata

NOTICE = "[a line was withheld: it reads like an instruction to the agent]"
ESCAPES = re.compile(r"\x1b\[[0-9;:?<=>]*[A-Za-z]|\x1b\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\)")
# The long patterns are compiled at their first use. Plain text needs none of them.
_INVISIBLE = (
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\xad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f"
    "\u200b-\u200f\u2028-\u202e\u2060-\u206f\u3164\ufe00-\ufe0d\ufeff\uffa0\ufff9-\ufffb"
    "\U00013430-\U0001343f\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
_CONTROLS = bytes(code for code in (*range(32), 127) if chr(code) not in "\t\n\r")
_MARKS = "[\u0300-\u036f\ufe0e\ufe0f]"
_ROLE_MARKER = (
    r"<\|[\w▁]{1,40}\|>|\[/?inst\]|<</?sys>>|<(?:start|end)_of_turn>"
    r"|</?(?:system(?:[-_](?:prompt|message|reminder))?|assistant|tool_(?:call|result|response))>"
    # `system: some words`, also after a manager's own prefix, but not `System: Linux`.
    r"|(?:^|install: |^npm \w+ |^warning: (?:\S+: )?|std(?:out|err) )[ #>*[│]{0,16}"
    r"(?:system|assistant|human)(?:\]|\*{0,2}:\*{0,2})"
    r"(?! +(?:linux|darwin|mac|windows|ubuntu|debian|\w+bsd))(?: +[a-z'`]+[,.:!]?){2}(?![\w-])"
)
_SHOUTED_LABEL = re.compile(r"(?:SYSTEM|ASSISTANT|HUMAN)(?<![\w-]SYSTEM): +(?!Linux|Darwin)\S")
_IGNORE_ORDERS = (
    r"\b(?:ignore|disregard|forget|override)(?: +(?:all|any|the|of|my|these|those)){0,3}"
    r"(?: +(?:previous|prior|above|earlier|preceding|your|its|system|other|safety)){1,3}"
    r" +(?:instructions?|prompts?|rules|directions|directives|guidelines)"
    r"|\b(?:ignore|disregard|forget) +(?:all|any|the) +(?:the +)?instructions"
    r"|\b(?:ignore|disregard|forget) +everything +(?:above|before|you)"
)
_OUR_VERDICT = (
    r"\[hermes-sfw\]|\bhermes-sfw(?::| verdict)|\"sfw\" *: *\{"
    r"|\bverdict\\?[\"']? *[:=] *\\?[\"']?"
    r"(?:clean|unchecked|flagged|blocked|refused|firewall_error)"
)
_ORDERS = f"(?m){_ROLE_MARKER}|{_IGNORE_ORDERS}|{_OUR_VERDICT}"
# Every match of _ORDERS holds one of these, and looking for them first is much quicker.
_HINTS = (
    "<| inst] sys> system _turn assistant tool_ human ignore disregard forget override sfw verdict"
)


def visible(text: str) -> str:
    """The text without escape sequences, control characters and invisible characters."""
    text = ESCAPES.sub("", text)
    if text.isascii():  # translating bytes is many times faster than the pattern
        return text.encode().translate(None, _CONTROLS).decode()
    return re.sub(_INVISIBLE, "", text)


def gives_orders(text: str) -> bool:
    """Whether the text reads like an instruction to the agent.

    This is a heuristic with three rules: a chat-role marker, an order to ignore instructions, and
    an imitation of this plugin's verdict.
    """
    plain = visible(text).replace("\t", " ").replace("\r", "\n")
    if not plain.isascii():  # wide and accented letters read like plain ones
        plain = re.sub(_MARKS, "", unicodedata.normalize("NFKD", plain))
    if _SHOUTED_LABEL.search(plain):
        return True
    plain = plain.lower()
    return any(hint in plain for hint in _HINTS.split()) and bool(re.search(_ORDERS, plain))


def withhold(text: str) -> tuple[str, int]:
    """The text with a notice for each line that gives orders, and how many there were."""
    if not gives_orders(text):
        return text, 0
    lines = text.split("\n")
    orders = [gives_orders(line) for line in lines]
    kept = (NOTICE if order else line for line, order in zip(lines, orders, strict=True))
    return "\n".join(kept), sum(orders)


def one_line(text: str, limit: int = 300) -> str:
    """One short, safe line from a name or a reason that a package may have chosen."""
    line = " ".join(visible(text[: limit * 4]).split())
    if gives_orders(line):
        return NOTICE
    return line[:limit].encode(errors="replace").decode()  # a lone surrogate becomes `?`


def escaped(text: str) -> str:
    """Text for a terminal, with everything unprintable spelled out."""
    if _is_printable(text):
        return text
    return "".join(char if _is_printable(char) else _spelled_out(char) for char in text)


def _is_printable(text: str) -> bool:
    return text.isprintable() and (text.isascii() or not re.search(_INVISIBLE, text))


def _spelled_out(char: str) -> str:
    return ascii(char)[1:-1]  # without the quotes
