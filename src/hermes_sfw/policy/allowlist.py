"""Validates the one command that the `sfw` tool takes."""

from __future__ import annotations

import os
import re

from ..ecosystems import ECOSYSTEMS, recognise
from ..ecosystems.model import Operation
from ..result import Refusal
from ..shell.parser import Parser
from ..shell.syntax import HOLE, ShellSyntaxError, Source, TooComplex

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
    allowed = "; ".join(f"{e.name}: {e.tool_operations}" for e in ECOSYSTEMS if e.tool_operations)
    return Refusal(
        f"not allowed: {why}. The sfw tool takes one dependency operation ({allowed})."
        " Run anything else in the terminal, which routes downloads through the firewall."
    )


def operation(command: object) -> Operation:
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
    try:
        commands = Parser(Source(text)).parse()
    except (ShellSyntaxError, TooComplex) as error:
        raise _not_allowed(f"the command is malformed ({error})") from None
    words = commands[0].words if len(commands) == 1 and not commands[0].redirects else []
    if not words or words[0].start or text[words[-1].end :].strip()[:1] not in ("", "#"):
        raise _not_allowed(
            "no shell runs here, so there can be no operators, redirections or assignments."
            " Quote a version range ('six>=1.16'), and use `workdir` in place of cd"
        )
    if any(HOLE in word.text for word in words):
        raise _not_allowed("no shell runs here, so nothing is expanded; write the value out")
    op = recognise([word.text for word in words])
    if op is None or not is_for_tool(op):
        raise _not_allowed(f"`{text:.100}` is not one of its operations")
    return op


def directory(workdir: object, cwd: str, home: str) -> str:
    name = checked_workdir(workdir)
    path = os.path.realpath(os.path.join(cwd, home + name[1:] if name[:2] in ("~", "~/") else name))
    if not os.path.isdir(path):
        problem = "is not a directory" if os.path.exists(path) else "does not exist"
        raise Refusal(f"the `workdir` {path} {problem}. Create it, or give another.")
    if not os.access(path, os.X_OK):
        raise Refusal(f"the `workdir` {path} cannot be entered: permission denied.")
    return path


def checked_workdir(workdir: object) -> str:
    if workdir is not None and not isinstance(workdir, str | os.PathLike):
        raise Refusal(f"`workdir` must be a path, not {_type(workdir)}.")
    name = os.fsdecode(workdir or "")
    if re.search("[\x00-\x1f\x7f\ud800-\udfff]", name):
        raise Refusal("`workdir` holds a control character. Give a plain path.")
    return name


def _type(value: object) -> str:
    return "nothing" if value is None else f"a value of type {type(value).__name__}"
