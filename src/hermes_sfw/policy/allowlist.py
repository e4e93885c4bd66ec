"""What the `sfw` tool accepts: one dependency operation, with no shell around it."""

from __future__ import annotations

import os
import re

from ..managers import GRAMMARS, recognise
from ..managers.model import Operation
from ..result import Refusal
from ..shell.parser import Parser
from ..shell.syntax import HOLE, Command, ShellSyntaxError, Source, TooComplex

MAX_LENGTH = 1024
_PROGRAM = re.compile(r"[a-z]+|(?:pip|python)3(?:\.\d+)?")


def is_for_tool(op: Operation) -> bool:
    """Only a manager's own name: no path, no corepack, no Python but in `python -m pip`."""
    program, module = op.argv[0], op.launcher[1:]
    if not op.for_tool or not _PROGRAM.fullmatch(program):
        return False
    if program.startswith("python"):
        return module == ("-m", "pip")
    return program.rstrip("0123456789.") == op.program


def _not_allowed(why: str) -> Refusal:
    allowed = "; ".join(f"{e.name}: {e.tool_operations}" for e in GRAMMARS if e.tool_operations)
    return Refusal(
        f"not allowed: {why}. The sfw tool takes one dependency operation ({allowed})."
        " Run anything else in the terminal, which routes downloads through the firewall."
    )


def operation(command: object) -> Operation:
    """The one operation in a command for the tool. Raises Refusal for anything else."""
    text = _plain_text(command)
    op = recognise(_words(text))
    if op is None or not is_for_tool(op):
        raise _not_allowed(f"`{text:.100}` is not one of its operations")
    return op


def _plain_text(command: object) -> str:
    if not isinstance(command, str):
        raise Refusal(
            f"`command` must be a string such as 'npm install express', not {_type(command)}."
        )
    text = command.strip()
    if not text:
        raise Refusal(
            "`command` is empty. Give one dependency operation, such as 'npm install express'."
        )
    if len(text) > MAX_LENGTH:
        raise _not_allowed(f"the command is longer than {MAX_LENGTH:,} characters; split it")
    if not text.replace("\t", " ").isprintable():
        raise _not_allowed("the command holds a line break or another control character")
    return text


def _words(text: str) -> list[str]:
    """The arguments in text that needs no shell, though it may use the shell's quotes."""
    try:
        commands = Parser(Source(text)).parse()
    except (ShellSyntaxError, TooComplex) as error:
        raise _not_allowed(f"the command is malformed ({error})") from None
    if len(commands) != 1 or not _is_words_alone(commands[0], text):
        raise _not_allowed(
            "no shell runs here, so there can be no operators, redirections or assignments."
            " Quote a version range ('six>=1.16'), and use `workdir` in place of cd"
        )
    words = [word.text for word in commands[0].words]
    if any(HOLE in word for word in words):
        raise _not_allowed("no shell runs here, so nothing is expanded; write the value out")
    return words


def _is_words_alone(command: Command, text: str) -> bool:
    if command.redirects or not command.words or command.words[0].start != 0:
        return False
    rest = text[command.words[-1].end :].strip()
    return not rest or rest.startswith("#")


def workdir(given: object) -> str:
    """The tool's `workdir` as text, which is empty if there is none. Raises Refusal."""
    if given is not None and not isinstance(given, str | os.PathLike):
        raise Refusal(f"`workdir` must be a path, not {_type(given)}.")
    name = os.fsdecode(given or "")
    if re.search("[\x00-\x1f\x7f\ud800-\udfff]", name):
        raise Refusal("`workdir` holds a control character. Give a plain path.")
    return name


def _type(value: object) -> str:
    return "nothing" if value is None else f"a value of type {type(value).__name__}"
