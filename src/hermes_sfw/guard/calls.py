"""Decisions for the ways in other than a plain shell command: Python code, and typed lines."""

from __future__ import annotations

import re
import shlex
from collections.abc import Callable

from ..ecosystems.launch import plain_name
from ..shell.call import BUILTIN, PLAIN
from ..shell.carriers import CARRIERS, LOOSE_CARRIERS, SHELLS, carried, shell_options
from ..shell.parser import Parser
from ..shell.syntax import ShellSyntaxError, Source, TooComplex
from ..shell.walk import MAX_LENGTH
from .decision import Action, Decision, Rules, Situation, decide

SHELL, PYTHON, DATA, OTHER = "shell", "python", "data", "other"
FAR_SHELL = "far shell"  # perhaps a shell, but not one that we can route in
_READS_DATA = (
    "cat tee grep sed awk wc head tail sort uniq cut tr read less more nano jq git".split()
)
_MAX_STATEMENT = 10_000
_MAGIC = re.compile(r"(?m)^[ \t]*(?:!|%(?=pip |uv |conda ))(.+)")  # IPython's
_EDITING = re.compile("[\x00-\x09\x0b\x0c\x0e-\x1f\x7f]")


def decide_code(code: str, situation: Situation, rules: Callable[[], Rules]) -> Decision:
    """Code that no shell starts cannot take a prefix, so its downloads are denied."""
    code += "\nimport subprocess"  # code that we did not see may have imported it, by any name
    decision = decide(f"python -c {shlex.quote(code)}", situation, rules)
    if not decision.sites:
        return decision
    return decision._replace(
        action=Action.DENY,
        sites=(),
        reason=f"{decision.reason}, and Python would start it outside the firewall. Use the sfw"
        " tool or the terminal; inside execute_code, call terminal() from hermes_tools.",
    )


def listener(command: str) -> str:
    """What reads the lines that are typed into a background command."""
    try:
        commands = [c for c in Parser(Source(command[:MAX_LENGTH])).parse() if c.words]
    except (ShellSyntaxError, TooComplex):
        return OTHER
    kinds = set()
    for argv in ([word.text for word in c.words] for c in commands):
        while (carrier := CARRIERS.get(plain_name(argv[0]))) and carrier.role in (PLAIN, BUILTIN):
            inner = carried(carrier, argv)
            if inner is None or inner.is_code:
                break
            argv = argv[inner.start :]
        name, flags_only = plain_name(argv[0]), all(word.startswith("-") for word in argv[1:])
        if name in SHELLS:
            flags, index = shell_options(argv)
            kinds.add(SHELL if index >= len(argv) or "s" in flags else FAR_SHELL)
        elif name in CARRIERS or name in LOOSE_CARRIERS:
            kinds.add(FAR_SHELL)
        elif name in ("python", "ipython") and (flags_only or "-i" in argv):
            kinds.add(PYTHON)
        else:
            kinds.add(DATA if name in _READS_DATA else OTHER)
    return next((kind for kind in (SHELL, PYTHON, FAR_SHELL, OTHER) if kind in kinds), DATA)


def as_edited(keys: str) -> str:
    """The text that a terminal's line editing leaves of these keys."""
    keys = keys.replace("\r\n", "\n").replace("\r", "\n")
    if not _EDITING.search(keys):
        return keys
    text: list[str] = []
    for key in re.sub(r"\x1b\[[\d;]*[A-Za-z~]", "", keys):
        if key in "\x7f\x08\x15\x17\x03":
            erases_word = key == "\x17"
            while text and text[-1] != "\n":
                gone = text.pop()
                if key in "\x7f\x08" or (erases_word and gone != " " and text[-1:] == [" "]):
                    break
        elif key == "\t" or not _EDITING.match(key):
            text.append(key)
    return "".join(text)


def unfinished(text: str, kind: str) -> str:
    """The end of typed text that has not run yet."""
    lines, _, rest = text.rpartition("\n")
    if kind == SHELL and lines:
        parser = Parser(Source(lines + "\n"))
        try:
            parser.parse()
            waits = parser.open_heredoc or (len(lines) - len(lines.rstrip("\\"))) % 2
        except (ShellSyntaxError, TooComplex) as error:
            waits = bool(getattr(error, "missing", ""))
        return text if waits else rest
    if kind == PYTHON and sum(map(lines.count, "([")) > sum(map(lines.count, ")]")):
        return text[-_MAX_STATEMENT:]
    return rest


def decide_typed(
    waiting: str,
    keys: str,
    kind: str,
    situation: Situation,
    rules: Callable[[], Rules],
    needed_by: Callable[[str], str] = lambda code: "",
) -> Decision:
    """`waiting` was typed earlier and has not run. Sites are given as offsets into `keys`.

    At a Python prompt, `needed_by` gives the earlier statements that some code builds on.
    """
    text = as_edited(waiting + keys)
    ready = text if "\x04" in keys else text[: text.rfind("\n") + 1]
    if kind == DATA or not re.search("[\n\r\x04]", keys):
        return Decision(Action.ALLOW, "no command is complete")
    if kind == OTHER and len(ready.split()) == 1 and ready.strip().isalpha():
        return Decision(Action.ALLOW, "it is an answer to a question")
    if kind == PYTHON:
        code = _MAGIC.sub(lambda magic: f"system({magic[1]!r})", ready)
        return decide_code(needed_by(code) + code, situation, rules)
    decision = decide(_closed(ready), situation._replace(redirects=False), rules)
    if not decision.sites:
        return decision
    plain = text == waiting + keys.replace("\r", "\n")
    if kind == SHELL and plain and all(s.spot.offset >= len(waiting) for s in decision.sites):
        moved = [
            s._replace(spot=s.spot._replace(offset=s.spot.offset - len(waiting)))
            for s in decision.sites
        ]
        return decision._replace(sites=moved)
    advice = "Send \\u0003 to clear the line, then send the whole command in one piece"
    if kind != SHELL:
        advice = "That process is not a local shell. Use the sfw tool or the terminal"
    return Decision(Action.DENY, f"{decision.reason}, and it cannot be routed as typed. {advice}.")


def _closed(text: str) -> str:
    """An open `if`, loop or quote with its ending, so that what is typed so far can be read."""
    for _level in range(8):
        try:
            Parser(Source(text[:MAX_LENGTH])).parse()
            break
        except (ShellSyntaxError, TooComplex) as error:
            if not (missing := getattr(error, "missing", "")):
                break
            text += missing + "\n"
    return text
