"""Decides about keys that are typed into a running process, where a line can come in pieces."""

from __future__ import annotations

import re
from collections.abc import Callable

from ..shell.parser import Parser
from ..shell.syntax import ShellSyntaxError, Source, TooComplex
from ..shell.walk import MAX_LENGTH
from .code import decide_code
from .decision import Action, Decision, Rules, Situation, decide
from .definitions import Definitions
from .listener import Listener

_CTRL_C, _CTRL_D, _CTRL_U, _CTRL_W = "\x03", "\x04", "\x15", "\x17"
_BACKSPACES = "\x7f\x08"
_CONTROL_KEY = re.compile("[\x00-\x09\x0b\x0c\x0e-\x1f\x7f]")
_ARROW_KEY = re.compile(r"\x1b\[[\d;]*[A-Za-z~]")
_IPYTHON_COMMAND = re.compile(r"(?m)^[ \t]*(?:!|%(?=pip |uv |conda ))(.+)")
_MAX_STATEMENT = 10_000
_MAX_OPEN_CONSTRUCTS = 8


class Keyboard:
    """What has been typed into one process."""

    def __init__(self, listener: Listener = Listener.SHELL) -> None:
        self.listener = listener
        self.waiting = ""  # typed, and not yet run
        self._definitions = Definitions()  # at a Python prompt

    def receive(self, keys: str) -> None:
        """Take note of keys that have reached the process."""
        typed = as_edited(self.waiting + keys)
        abandoned = _CTRL_C in keys and not keys.rpartition(_CTRL_C)[2].strip()
        self.waiting = "" if abandoned else self._unfinished(typed)
        if self.listener is Listener.PYTHON:
            self._definitions.learn(typed.removesuffix(self.waiting), completed=False)

    def decide(self, keys: str, situation: Situation, rules: Callable[[], Rules]) -> Decision:
        """Decide about the next keys. The sites of the decision are offsets into `keys`."""
        if self.listener is Listener.DATA or not re.search(f"[\n\r{_CTRL_D}]", keys):
            return Decision(Action.ALLOW, "no command is complete")
        typed = as_edited(self.waiting + keys)
        ready = typed if _CTRL_D in keys else typed[: typed.rfind("\n") + 1]
        if self.listener is Listener.OTHER and ready.strip().isalpha():
            return Decision(Action.ALLOW, "it is an answer to a question")
        if self.listener is Listener.PYTHON:
            code = _IPYTHON_COMMAND.sub(lambda command: f"system({command[1]!r})", ready)
            return decide_code(self._definitions.needed_by(code) + code, situation, rules)
        decision = decide(_closed(ready), situation._replace(redirects=False), rules)
        if not decision.sites:
            return decision
        unedited = typed == self.waiting + keys.replace("\r", "\n")
        return self._placed_in_keys(decision, unedited)

    def _placed_in_keys(self, decision: Decision, unedited: bool) -> Decision:
        """A prefix can go only into keys that have yet to be sent, and only for a local shell."""
        start = len(self.waiting)
        if self.listener is not Listener.SHELL:
            advice = "That process is not a local shell. Use the sfw tool or the terminal"
        elif not unedited or any(site.spot.offset < start for site in decision.sites):
            advice = "Send \\u0003 to clear the line, then send the whole command in one piece"
        else:
            moved = [
                site._replace(spot=site.spot._replace(offset=site.spot.offset - start))
                for site in decision.sites
            ]
            return decision._replace(sites=moved)
        reason = f"{decision.reason}, and it cannot be routed as typed. {advice}."
        return Decision(Action.DENY, reason)

    def _unfinished(self, typed: str) -> str:
        """The end of the typed text that has not run yet."""
        lines, _, open_line = typed.rpartition("\n")
        if self.listener is Listener.SHELL and lines and _shell_waits_for_more(lines):
            return typed
        open_brackets = sum(map(lines.count, "([")) - sum(map(lines.count, ")]"))
        if self.listener is Listener.PYTHON and open_brackets > 0:
            return typed[-_MAX_STATEMENT:]
        return open_line


def as_edited(keys: str) -> str:
    """The text that a terminal's line editing leaves of these keys."""
    keys = keys.replace("\r\n", "\n").replace("\r", "\n")
    if not _CONTROL_KEY.search(keys):
        return keys
    text: list[str] = []
    for key in _ARROW_KEY.sub("", keys):
        if key in (*_BACKSPACES, _CTRL_U, _CTRL_W, _CTRL_C):
            _erase(text, key)
        elif key == "\t" or not _CONTROL_KEY.match(key):
            text.append(key)
    return "".join(text)


def _erase(text: list[str], key: str) -> None:
    """Take a character, a word or the whole line off the end of `text`."""
    while text and text[-1] != "\n":
        erased = text.pop()
        at_word_start = erased != " " and text[-1:] == [" "]
        if key in _BACKSPACES or (key == _CTRL_W and at_word_start):
            return


def _shell_waits_for_more(lines: str) -> bool:
    parser = Parser(Source(lines + "\n"))
    try:
        parser.parse()
    except ShellSyntaxError as error:
        return bool(error.missing)
    except TooComplex:
        return False
    backslashes = len(lines) - len(lines.rstrip("\\"))
    return parser.open_heredoc or backslashes % 2 == 1


def _closed(text: str) -> str:
    """An open `if`, loop or quote with its ending, so that what is typed so far can be read."""
    for _construct in range(_MAX_OPEN_CONSTRUCTS):
        try:
            Parser(Source(text[:MAX_LENGTH])).parse()
        except ShellSyntaxError as error:
            if error.missing:
                text += error.missing + "\n"
                continue
        except TooComplex:
            pass
        break
    return text
