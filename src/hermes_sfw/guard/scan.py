"""Finds each download in shell text, and in the scripts that it runs."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Sequence

from ..ecosystems import BY_PROGRAM, recognise
from ..ecosystems.launch import plain_name, python_run
from ..ecosystems.model import Kind, Operation
from ..shell.call import ELSEWHERE, Call
from ..shell.carriers import CARRIERS, LOOSE_CARRIERS
from ..shell.syntax import HOLE, UNKNOWN, ShellSyntaxError, Source, Word
from ..shell.walk import STARTERS, Walker
from . import wrappers
from .names import manager_phrases, may_install, python_may_install
from .sites import OWN, ROUTED, SFW, Note, Placement

DOWNLOADS = (Kind.INSTALL, Kind.RUNNER, Kind.IMPLICIT)
WANTED = frozenset({*BY_PROGRAM, *wrappers.PROGRAMS, "python", "node"})
_REMOTE = frozenset(n for n, c in {**CARRIERS, **LOOSE_CARRIERS}.items() if c.role == ELSEWHERE)
_INSTALL_VERBS = frozenset("install i add ci sync dlx pip tool".split())
_OTHER_TOOL = re.compile(r"(?i)git|make|brew|apt|dnf|yum|helm|docker|ninja|meson")
_A_SHELL = re.compile(r"(?i)\0(?:\w+_)?(?:(?:ba|z)?sh|shell)(?:_\w+)?.\Z")
_UV = re.compile(r"(?i)(?<![a-z])uv(?![a-z])")
_FILLER = re.compile(r"-|\d|\w++=")
_GUESSES = ("npm", "pnpm", "pip", "uv", "cargo")
_PHRASE_COST = 200  # in the budget's units, which are about one character of shell text each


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
        self._placement = found = Placement(self.values, trust_own)
        self.sites, self.notes, self.denials = found.sites, found.notes, found.denials
        self.fetches: list[Operation] = []
        self._routed = routed
        self._package_scripts: set[tuple[str, str]] = set()
        self._implied: dict[tuple[str, tuple[str, ...]], Operation | None] = {}
        self._python_commands: dict[str, list[str]] = {}
        # A shell drops each NUL, which moves everything after it.
        self.commands = self.code(Source(text.replace(HOLE, ""), editable=HOLE not in text), None)
        found.finish()

    def wants(self, name: str) -> bool:
        return name in WANTED or plain_name(name) in WANTED

    def is_wrapper(self, argv: Sequence[str]) -> bool:
        routed = self._routed and self._routed(argv)
        return bool(routed or wrappers.own_arguments(argv))

    def enter(self, call: Call) -> None:
        if self._routed and (length := self._routed(call.argv)):
            self.carry(call._replace(role=ROUTED), length)
        elif call.name not in _REMOTE or may_install(self._spoken(call)):
            super().enter(call)

    def _spoken(self, call: Call) -> str:
        return " ".join([*call.argv, self.values.stdin(call.command) or ""])

    def visit(self, call: Call) -> bool:
        argv = call.argv
        if not self.wants(call.name):
            self._unknown_program(call)
        elif index := wrappers.behind_sfw(argv):
            self.carry(call._replace(role=SFW), index)
        elif verb := wrappers.own_arguments(argv):
            index, call = wrappers.behind_own(argv, verb), call._replace(role=OWN)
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
            self._placement.download([op], call)
        elif op.kind is Kind.UNCOVERED:
            self.notes.append(Note(f"sfw cannot cover `{op.title}`", op))
        elif op.kind is Kind.FETCH:
            self.fetches.append(op)
        elif op.kind is Kind.SCRIPT:
            self._package_script(op, call)
        if op.kind in (Kind.SCRIPT, Kind.CARRIER) and self.values.places:
            if implied := self._on_the_way(op):
                self._placement.download([implied], call)
        if op.kind is Kind.PUBLISH or (op.inner and "publish" in op.argv[op.inner :]):
            self._placement.publishes(call)
        if op.code:
            self.child(Source(op.code), call)
        elif op.inner_as:
            words = [
                Word(text, -1, -1) for text in (*op.inner_as.split(), *op.argv[op.inner + 1 :])
            ]
            self.carry(call._replace(words=[call.words[0], *words]), 1, op.directory)
        elif op.inner:
            self.carry(call, op.inner, op.directory)

    def _on_the_way(self, op: Operation) -> Operation | None:
        cwd = next((place for place in self.values.places[::-1] if HOLE not in place), "")
        key = (cwd, op.argv)
        if key not in self._implied:
            self.values.spend(_PHRASE_COST)
            known = cwd and os.access(cwd, os.F_OK)
            self.missed_a_script |= not known
            self._implied[key] = op.ecosystem.on_the_way(op, cwd) if known else None
        return self._implied[key]

    def needs_the_shell(self, call: Call) -> None:
        self._placement.needs_the_shell(call)

    def _unknown_program(self, call: Call) -> None:
        """A variable or a pattern stands for the program, so its arguments have to tell."""
        program, *arguments = call.argv
        index = next((i for i, word in enumerate(arguments, 1) if not _FILLER.match(word)), 0)
        name = call.words[index].text.rpartition("/")[2] if index else ""
        if python_run(["python", *arguments]).mode in ("m", "c") and not _A_SHELL.match(program):
            self.enter(_renamed(call, "python"))
        elif _A_SHELL.match(program) and index:
            self.enter(_renamed(call, "sh", *["-c"] * (index == 1 and " " in arguments[0])))
        elif name in STARTERS or (self.wants(name) and not _UV.search(program)):
            # As in `$PRIVILEGE npm ci`. The prefix goes first, where `exec` sees the real words,
            # except in `env $SETTINGS npm ci`.
            words = list(call.words)
            if not call.parent or call.parent.name != "env":
                words[1:] = [word._replace(start=-1) for word in words[1:]]
            self.carry(call._replace(words=words), index)
        elif not _OTHER_TOOL.search(program):
            self._guess(call, program, arguments)
            if index == 1 and HOLE in name:
                self._guess(call, arguments[0], arguments[1:])

    def _guess(self, call: Call, program: str, arguments: Sequence[str]) -> None:
        hints = [name for name in re.findall("[a-z]+", program.lower())[:8] if name in BY_PROGRAM]
        guesses = (recognise([name, *arguments]) for name in hints or _GUESSES)
        ops = [op for op in guesses if op and op.kind in DOWNLOADS]
        if not hints:
            ops = [op for op in ops if op.kind is not Kind.IMPLICIT]
            ops = ops if _INSTALL_VERBS.intersection(op.arguments.operand(0) for op in ops) else []
        if ops:
            self._placement.download(ops, call, guessed=True)

    def _package_script(self, op: Operation, call: Call) -> None:
        start, found = self.values.path(op.directory), None
        for member in op.arguments.values("-w", "--workspace", "-F", "--filter"):
            found = found or self.values.nearest(f"{start}/{member}", "package.json", levels=1)
        found = found or self.values.nearest(start, "package.json")
        if found is None:
            self.missed_a_script = True
        elif (key := (found[0], op.targets[0])) not in self._package_scripts:
            self._package_scripts.add(key)
            self.values.spend(len(found[1]) // 16)
            places, self.values.places = self.values.places, [os.path.dirname(found[0])]
            try:
                for text in op.ecosystem.scripts(op, found[1]):
                    self.child(Source(text), call)
            finally:
                self.values.places = places
                self._package_scripts.discard(key)

    def _python(self, call: Call) -> None:
        run = python_run(call.argv)
        if run.mode == "file":
            text = self.values.read(run.value)
            self.missed_a_script |= text is None
            self.foreign("python", text or "", call)
        elif run.mode != "m":
            text = run.value if run.mode == "c" else self.values.stdin(call.command)
            self.foreign("python", text or "", call)

    def foreign(self, interpreter: str, text: str, call: Call) -> None:
        if "python" not in interpreter:
            return
        if text not in self._python_commands:
            self._python_commands[text] = []
            if python_may_install(text):
                from . import python

                self._python_commands[text] = python.commands(text, self.values.spend)
        for command in self._python_commands[text]:
            self.child(Source(command), call)

    def unreadable(self, text: str, error: ShellSyntaxError, parent: Call | None) -> None:
        ops = []
        for words in dict.fromkeys(tuple(words[:8]) for words in manager_phrases(text)):
            self.values.spend(_PHRASE_COST)
            op = recognise(words)
            if op and op.kind in DOWNLOADS and (op.verb != "install" or op.argv[1:]):
                ops.append(op)
        if ops and parent is None:
            self.denials.append(
                f"the text looks like an install (`{ops[0].title}`) but cannot be read: {error}."
                " Correct it, or run the install as a command of its own."
            )
        elif ops and parent:
            lost = parent.command._replace(source=Source(text))
            call = Call([Word(UNKNOWN, -1, -1)], lost, parent, parent.depth)
            self._placement.download(ops, call, guessed=True)

    def unread(self, reason: str, call: Call) -> None:
        if not any(link.role == ELSEWHERE for link in call.chain()):
            self.notes.append(Note(f"{reason}, so what it downloads is not known"))


def _renamed(call: Call, name: str, *options: str) -> Call:
    added = [Word(option, -1, -1) for option in options]
    return call._replace(words=[call.words[0]._replace(text=name), *added, *call.words[1:]])
