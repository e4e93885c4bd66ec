"""Finds each download in shell text, and the place where a prefix would cover it."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from ..ecosystems import BY_PROGRAM, recognise
from ..ecosystems.common.launch import plain_name, python_run
from ..ecosystems.common.model import Kind, Operation, Task
from ..shell.carriers import BUILTIN, CARRIERS, ELSEWHERE, LOOSE_CARRIERS, PRIVILEGED
from ..shell.edit import Locator, Spot
from ..shell.syntax import HOLE, UNKNOWN, ShellSyntaxError, Source, Word, shown
from ..shell.walk import Call, Walker
from . import wrappers
from .names import manager_phrases, names_manager, python_may_install

DOWNLOADS = (Kind.INSTALL, Kind.RUNNER, Kind.IMPLICIT)
_ROUTED, _SFW, _OWN, _FUNCTION = "routed", "sfw", "own", "function"
WANTED = frozenset({*BY_PROGRAM, *wrappers.PROGRAMS, "python", "node"})
_REMOTE = frozenset(n for n, c in {**CARRIERS, **LOOSE_CARRIERS}.items() if c.role == ELSEWHERE)
_SETTING = re.compile(r"(?i)(?:p?npm_config|pip|uv|yarn|cargo|bun)_.*|.*_proxy")
_INSTALL_VERBS = {"install", "i", "add", "ci", "sync", "dlx", "pip", "tool", "download", "fetch"}
_OTHER_TOOL = re.compile(r"(?i)git|make|brew|apt|dnf|yum|helm|docker|ninja|meson")
_GUESSES = ("npm", "pnpm", "pip", "uv", "cargo")


class Site(NamedTuple):
    spot: Spot
    call: Call  # the prefix goes in front of it
    tasks: list[Task]
    whole: bool  # the manager is started further in
    script: bool  # by code of the user's own
    guessed: bool  # the program's name is not known until run time


class Note(NamedTuple):
    reason: str
    op: Operation | None = None


class Scan(Walker):
    """`routed` gives the length of a trusted prefix at the start of an argv, or 0."""

    def __init__(
        self,
        text: str,
        cwd: str | None,
        routed: Callable[[Sequence[str]], int] | None = None,
        trust_own: bool = False,
    ) -> None:
        super().__init__(cwd, len(text))
        self.sites: dict[int, Site] = {}
        self.notes: list[Note] = []
        self.denials: list[str] = []
        self.fetches: list[Operation] = []
        self._routed, self._trust_own = routed, trust_own
        self._locator = Locator()
        self._publishing: set[int] = set()
        self._package_scripts: set[tuple[str, str]] = set()
        self.commands = self.code(Source(text.replace(HOLE, ""), editable=True), None)
        for offset in self._publishing & self.sites.keys():
            if self.sites[offset].script:
                reason = "the script also publishes, which sfw breaks, so it runs as it is"
                self.notes += [
                    Note(f"`{t.op.title}`: {reason}", t.op) for t in self.sites.pop(offset).tasks
                ]

    def wants(self, name: str) -> bool:
        if name.isalpha() and not name.startswith(("p", "yarn")):  # no other spelling of a name
            return name in WANTED
        return plain_name(name) in WANTED

    def enter(self, call: Call) -> None:
        if self._routed and (length := self._routed(call.argv)):
            self.carry(call._replace(role=_ROUTED), length)
        elif call.name not in _REMOTE or names_manager(self._spoken(call)):
            super().enter(call)

    def _spoken(self, call: Call) -> str:
        return " ".join([*call.argv, self.values.stdin(call.command) or ""])

    def visit(self, call: Call) -> bool:
        argv = call.argv
        if not self.wants(call.name):
            self._unknown_program(call)
        elif index := wrappers.behind_sfw(argv):
            self.carry(call._replace(role=_SFW), index)
        elif verb := wrappers.own_arguments(argv):
            index, call = wrappers.behind_own(argv, verb), call._replace(role=_OWN)
            if len(argv) == index + 1:
                self.child(Source(argv[index]), call)
            else:
                self.carry(call, index)
        elif op := recognise(argv):
            self._operation(op, call)
        elif plain_name(argv[0]) == "python":
            self._python(call)
        else:
            return False
        return True

    def _operation(self, op: Operation, call: Call) -> None:
        if op.kind in DOWNLOADS:
            self._download([op], call)
        elif op.kind is Kind.UNCOVERED:
            self.notes.append(Note(f"sfw cannot cover `{op.title}`", op))
        elif op.kind is Kind.FETCH:
            self.fetches.append(op)
        elif op.kind is Kind.SCRIPT:
            self._package_script(op, call)
        publishes = op.kind is Kind.PUBLISH or (op.inner and "publish" in op.argv[op.inner :])
        if publishes and (anchor := self._anchor(call)):
            self._publishing.add(anchor[1].offset)
        if op.code:
            self.child(Source(op.code), call)
        elif op.inner_as:
            words = [
                Word(text, -1, -1) for text in (*op.inner_as.split(), *op.argv[op.inner + 1 :])
            ]
            self.carry(call._replace(words=[call.words[0], *words]), 1, op.directory)
        elif op.inner:
            self.carry(call, op.inner, op.directory)

    def _unknown_program(self, call: Call) -> None:
        """A variable or a pattern stands for the program, so its arguments have to tell."""
        program, *arguments = call.argv
        if arguments and self.wants(arguments[0].rpartition("/")[2]) and arguments[0] != "pip":
            words = [call.words[0], *(word._replace(start=-1) for word in call.words[1:])]
            self.carry(call._replace(words=words), 1)  # as in `$PRIVILEGE npm install`
            return
        if "-m" in arguments[:4] or "-c" in arguments[:4]:
            self.visit(
                call._replace(words=[call.words[0]._replace(text="python"), *call.words[1:]])
            )
            return
        if _OTHER_TOOL.search(program):
            return
        hints = [
            name for name in BY_PROGRAM if re.search(rf"(?i)(?<![a-z]){name}(?![a-z])", program)
        ]
        guesses = (recognise([name, *arguments]) for name in hints or _GUESSES)
        ops = [op for op in guesses if op and op.kind in DOWNLOADS]
        if not hints:
            ops = [op for op in ops if op.kind is not Kind.IMPLICIT]
            ops = ops if _INSTALL_VERBS.intersection(op.arguments.operand(0) for op in ops) else []
        if ops:
            self._download(ops, call, guessed=True)

    def _anchor(self, call: Call) -> tuple[Call, Spot] | None:
        """The innermost call that can take a prefix. A typed sfw is replaced, so it is outside."""
        chain = list(_chain(call))
        typed = [i for i, link in enumerate(chain) if link.role in (_SFW, _OWN)]
        for link in chain[typed[-1] if typed else 0 :]:
            if link.role not in (BUILTIN, _FUNCTION):
                if spot := self._locator.locate(link.command.source, link.words[0].start):
                    return link, spot
        return None

    def _download(self, ops: Sequence[Operation], call: Call, guessed: bool = False) -> None:
        op, chain = ops[0], list(_chain(call))
        title = shown(" ".join(call.argv[: op.head]) + " " + op.verb).strip()
        roles = {link.role for link in chain}
        anchor = self._anchor(call)
        inside = chain[: chain.index(anchor[0])] if anchor else chain
        script = any(link.command is not anchor[0].command for link in inside) if anchor else True
        cwd = self.values.places[-1] if self.values.places else ""
        if script and cwd and op.ecosystem.is_local(op, cwd):
            return
        if ELSEWHERE in roles:
            self.notes.append(Note(f"`{title}` runs on another machine or in a container", op))
        elif _ROUTED in roles and (anchor is None or _is_covered(anchor[0])):
            pass
        elif PRIVILEGED in roles:
            self.denials.append(
                f"`{title}` would run as another user, where the firewall cannot follow. Run it"
                " without that: use a virtual environment, or a prefix in the home directory."
            )
        elif anchor is None and (_FUNCTION in roles or op.kind is Kind.IMPLICIT):
            self.notes.append(Note(f"a sourced file may run `{title}` outside the firewall"))
        elif anchor is None:
            self.denials.append(
                f"`{title}` would run inside the terminal's own shell (source, eval or trap), where"
                " it cannot be routed. Run the script with bash, or write the command out."
            )
        elif not (self._trust_own and _OWN in roles):
            link, spot = anchor
            whole = any(call.role != _SFW for call in [*inside, link][1:])
            env = self._changed(inside, call) if whole else {}
            tasks = [Task(op, cwd, env) for op in ops]
            earlier = self.sites.get(spot.offset)
            if earlier:
                self.values.spend(len(earlier.tasks))
                tasks = earlier.tasks + [task for task in tasks if task not in earlier.tasks]
                whole, script = whole or earlier.whole, script or earlier.script
            self.sites[spot.offset] = Site(spot, link, tasks, whole, script, guessed)

    def _changed(self, inside: Sequence[Call], call: Call) -> dict[str, str]:
        """The managers' variables that are set between the prefix and the manager."""
        variables = self.values.variables
        self.values.spend(len(variables))
        pairs = [f"{name}={values[0]}" for name, values in variables.items() if values]
        for link in [*reversed(inside), call]:
            pairs += [self.values.text(word.text) for word in link.command.assignments]
            if link.parent and link.parent.name == "env":
                own = link.parent.argv[1 : -len(link.words)]
                cleared = any(word in ("-", "-i", "--ignore-environment") for word in own)
                pairs += [word + "=" * ("=" not in word) for word in own] + [
                    "HTTPS_PROXY="
                ] * cleared
        split = (pair.partition("=") for pair in pairs)
        return {name: shown(value) for name, _, value in split if _SETTING.fullmatch(name)}

    def _package_script(self, op: Operation, call: Call) -> None:
        start, found = self.values.path(op.directory), None
        for member in op.arguments.values("-w", "--workspace", "-F", "--filter"):
            found = found or self.values.nearest(f"{start}/{member}", "package.json", levels=1)
        found = found or self.values.nearest(start, "package.json")
        if found is None:
            self.missed_a_script = True
        elif (key := (found[0], op.targets[0])) not in self._package_scripts:
            self._package_scripts.add(key)
            places, self.values.places = self.values.places, [os.path.dirname(found[0])]
            try:
                for text in op.ecosystem.scripts(op, found[1]):
                    self.values.budget += 2 * len(text) * (call.depth < 8)
                    self.child(Source(text), call)
            finally:
                self.values.places = places
                self._package_scripts.discard(key)

    def _python(self, call: Call) -> None:
        run = python_run(call.argv)
        if run.mode == "file":
            self.foreign("python", self.values.read(run.value) or "", call)
        elif run.mode != "m":
            self.foreign("python", run.value or self.values.stdin(call.command) or "", call)

    def foreign(self, interpreter: str, text: str, call: Call) -> None:
        if ("python" in interpreter or "uv run" in interpreter) and python_may_install(text):
            from . import python

            for command in python.commands(text):
                self.values.budget += len(command) * (call.depth < 8)
                self.child(Source(command), call)

    def unreadable(self, text: str, error: ShellSyntaxError, parent: Call | None) -> None:
        phrases = (recognise(words) for words in manager_phrases(text))
        ops = [
            op
            for op in phrases
            if op and op.kind in DOWNLOADS and (op.verb != "install" or op.argv[1:])
        ]
        if ops and parent is None:
            self.denials.append(
                f"the text looks like an install (`{ops[0].title}`) but cannot be read: {error}."
                " Correct it, or run the install as a command of its own."
            )
        elif ops and parent:
            lost = parent.command._replace(source=Source(text))
            self._download(ops, Call([Word(UNKNOWN, -1, -1)], lost, parent, parent.depth), True)

    def unread(self, reason: str, call: Call) -> None:
        if not any(link.role == ELSEWHERE for link in _chain(call)):
            self.notes.append(Note(f"{reason}, so what it downloads is not known"))


def _chain(call: Call | None) -> Iterator[Call]:
    while call:
        yield call
        call = call.parent


def _is_covered(anchor: Call) -> bool:
    return anchor.role == _ROUTED or bool(anchor.parent and anchor.parent.role == _ROUTED)
