"""Follows commands into carriers, nested shells, functions and scripts."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from .carriers import BUILTIN, CARRIERS, LOOSE_CARRIERS, PLAIN, Carrier, carried
from .files import Unread
from .parser import Parser, in_full
from .syntax import (
    HOLE,
    HOLES,
    MAX_DEPTH,
    UNKNOWN,
    Command,
    Piece,
    ShellSyntaxError,
    Source,
    TooComplex,
    Word,
)
from .values import Values

MAX_LENGTH = 1024 * 1024
SHELLS = frozenset({"sh", "bash", "dash", "zsh", "ksh", "ash", "fish"})
_DECLARATIONS = frozenset({"export", "declare", "local", "readonly", "typeset"})
STARTERS = frozenset({*SHELLS, *CARRIERS, *LOOSE_CARRIERS, "eval", "trap", "source", ".", "find"})
_MOVES = frozenset({"cd", "pushd", "popd"})
_FOLLOWED = STARTERS | _DECLARATIONS | _MOVES | {"unset", "set"}
_STDIN = ("-", "/dev/stdin")
_CODE = re.compile(r"""[;&|\n()<>'"\\$`]""")
_UNUSUAL = re.compile("[\0/{?*]")
_BRACES = re.compile(r"([^{}]*)\{([^{}]*,[^{}]*)\}([^{}]*)")


class Call(NamedTuple):
    """One program with its arguments. `parent` is the call that starts it."""

    words: Sequence[Word]
    command: Command
    parent: Call | None
    depth: int
    role: str = PLAIN

    @property
    def argv(self) -> list[str]:
        return [word.text for word in self.words]

    @property
    def name(self) -> str:
        return self.words[0].text.rpartition("/")[2]


class Walker(ABC):
    """Calls `visit` for each program that `wants` accepts or whose name is not written out."""

    def __init__(self, cwd: str | None, length: int) -> None:
        self.values = Values(cwd, budget=8 * length + 100_000)
        self.missed_a_script = False
        self._functions: dict[str, list[Command]] = {}
        self._library: set[str] = set()
        self._running: set[str] = set()

    @abstractmethod
    def wants(self, name: str) -> bool: ...

    @abstractmethod
    def visit(self, call: Call) -> bool:
        """True when the call is dealt with, so that it need not be followed."""

    @abstractmethod
    def unreadable(self, text: str, error: ShellSyntaxError, parent: Call | None) -> None: ...

    @abstractmethod
    def unread(self, reason: str, call: Call) -> None: ...

    @abstractmethod
    def foreign(self, interpreter: str, text: str, call: Call) -> None:
        """A script that is not for a shell."""

    def code(self, source: Source, parent: Call | None, library: bool = False) -> list[Command]:
        """Walk shell text. A library's functions count only when something calls them."""
        self.values.spend(len(source.text))
        depth = parent.depth + 1 if parent else 0
        parser = Parser(source, self.values.substitutions, (), depth, skim=True)
        try:
            parser.parse()
        except ShellSyntaxError as error:
            self.unreadable(source.text, error, parent)
        for command in parser.commands:
            if command.function:
                self._functions.setdefault(command.function, []).append(command)
                if library:
                    self._library.add(command.function)
        self._run([c for c in parser.commands if not (library and c.function)], parent)
        return parser.commands

    def child(self, source: Source, call: Call, arguments: Sequence[str] = ()) -> None:
        """Walk text that runs in a process of its own, with `arguments` from `$0` on."""
        values = self.values
        saved = values.variables, values.places, self._functions
        values.spend(len(values.variables))
        values.variables, values.places, self._functions = dict(saved[0]), saved[1][-4:], {}
        for assignment in call.command.assignments:
            values.assign(assignment.text)
        self._set_arguments(arguments)
        try:
            self.code(source, call)
        finally:
            values.variables, values.places, self._functions = saved

    def _set_arguments(self, arguments: Sequence[str]) -> None:
        for index in range(10):
            self.values.variables[str(index)] = list(arguments[index : index + 1])
        rest = [" ".join(arguments[1:])] if arguments[1:] else []
        self.values.variables["@"] = self.values.variables["*"] = rest

    def _run(self, commands: Sequence[Command], parent: Call | None) -> None:
        values = self.values
        outside: list[tuple[tuple[int, ...], list[str]]] = []
        for command in commands:
            while outside and command.scope[: len(outside[-1][0])] != outside[-1][0]:
                values.places = outside.pop()[1]
            words = command.words
            first = words[0].text if words else ""
            if command.redirects or first == "tee":
                values.note_writes(command)
            if not words:
                for assignment in command.assignments:
                    values.assign(assignment.text)
            elif self._matters(first):
                command = in_full(command)
                words = command.words
                if first in _MOVES and first not in self._functions:
                    if command.scope:
                        outside.append((command.scope, values.places[-4:]))
                    values.move(first, words[-1].text if len(words) > 1 else "~/")
                    continue
                call = Call(
                    words, command, parent, max(command.depth, parent.depth if parent else 0)
                )
                try:
                    self._expand(call)
                except Unread as limit:
                    self.unread(str(limit), call)
        if outside:
            values.places = outside[0][1]

    def _matters(self, word: str) -> bool:
        if word in _FOLLOWED or word in self._functions:
            return True
        return self.wants(word) or (not word.isalpha() and bool(_UNUSUAL.search(word)))

    def _expand(self, call: Call) -> None:
        words = call.words
        if words[0].text in _DECLARATIONS:
            for word in words[1:]:
                if "=" in word.text:
                    self.values.assign(word.text)
            return
        if "{" in words[0].text and (braces := _BRACES.fullmatch(words[0].text)):
            parts = [braces[1] + part + braces[3] for part in braces[2].split(",")[:MAX_DEPTH]]
            starts = [words[0].start] + [-1] * len(parts)
            words = [*(Word(p, s, s) for p, s in zip(parts, starts, strict=False)), *words[1:]]
            call = call._replace(words=words)
        if HOLE not in "".join([word.text for word in words]):
            self.enter(call)
            return
        for choice in range(self.values.choices(words)):
            if expanded := self.values.expand(words, choice):
                self.enter(call._replace(words=expanded))

    def carry(self, call: Call, index: int, directory: str = "", end: int | None = None) -> None:
        """Follow the command that starts at word `index` of `call`."""
        if words := call.words[index:end]:
            places = self.values.places
            if directory:
                self.values.places = [*places[-3:], self.values.path(directory)]
            self.values.spend(len(words))
            self.enter(Call(words, call.command, call, call.depth + 1))
            self.values.places = places

    def enter(self, call: Call) -> None:
        if call.depth > MAX_DEPTH:
            raise TooComplex(f"more than {MAX_DEPTH} levels of nesting")
        program, name = call.words[0].text, call.name
        if program in self._functions and call.words[0].start == call.command.words[0].start:
            self._function(call)
        elif (self.wants(name) or not _written_out(name)) and self.visit(call):
            pass
        elif name in SHELLS:
            self._shell(call)
        elif name in CARRIERS:
            self._carrier(call, CARRIERS[name])
        elif name in LOOSE_CARRIERS:
            self._loose_carrier(call, LOOSE_CARRIERS[name])
        elif name == "find":
            self._find(call)
        elif "/" in program:
            self.script(program, call, call.argv, by_shebang=True)
        elif len(call.words) > 1:
            self._builtin(call._replace(role=BUILTIN))

    def _builtin(self, call: Call) -> None:
        name, values = call.name, self.values
        words = [word for word in call.words[1:] if word.text != "--"]
        if name in _MOVES and words:
            values.move(name, words[-1].text)
        elif name in ("eval", "trap"):
            self.code(self.joined(call, words[:1] if name == "trap" else words), call)
        elif name == "unset":
            for word in words:
                values.assign(word.text + "=" + UNKNOWN)
        elif name == "set" and call.words[1].text == "--":
            self._set_arguments(["", *(word.text for word in words)])
        elif name in ("source", ".") and words:
            path = words[0].text
            text = values.stdin(call.command) if path in _STDIN else values.read(path)
            if text and path not in self._running:
                self._running.add(path)
                values.budget += 8 * len(text)
                self.code(Source(text), call, library=True)
                self._running.discard(path)

    def _function(self, call: Call) -> None:
        """Walk a body again when the call can change what it runs."""
        name = call.words[0].text
        body = self._functions[name]
        first_call = name in self._library
        telling = any(self._matters(word.text.partition(" ")[0]) for word in call.words[1:3])
        if name in self._running or not (first_call or telling):
            return
        self._library.discard(name)
        self._running.add(name)
        self.values.spend(len(body) + len(self.values.variables))
        saved = {key: self.values.variables.get(key, []) for key in "0123456789@*"}
        self._set_arguments([*saved["0"][:1], ""][:1] + call.argv[1:])
        self._run(body, call._replace(role="function", depth=call.depth + 1))
        self.values.variables.update(saved)
        self._running.discard(name)

    def joined(self, call: Call, words: Sequence[Word]) -> Source:
        """Words as the code that a shell would make of them."""
        pieces: list[Piece] = []
        for word in words:
            pieces += [*word.spelled(), Piece(" ", word.end, "")]
        source = Source.within(call.command.source, tuple(pieces))
        holes = HOLES.findall(source.text) if HOLE in source.text else ()
        if any(_CODE.search(self.values.text(HOLE + name + close)) for name, close in holes):
            return Source(self.values.text(source.text))
        return source

    def _shell(self, call: Call) -> None:
        argv, index, flags = call.argv, 1, ""
        while index < len(argv) and argv[index].startswith(("-", "+")):
            option = argv[index]
            index += 1 + (option in ("--rcfile", "--init-file") or option[-1] in "oO")
            if option in ("--version", "--help"):
                return
            if option in ("-", "--"):
                break
            flags += option[1:] if option[:2] != "--" and option[0] == "-" else ""
        if "n" in flags:
            return
        if "c" in flags:
            if index < len(argv):
                self.child(
                    self.joined(call, [self._as_written(call, index)]), call, argv[index + 1 :]
                )
        elif index < len(argv) and "s" not in flags and argv[index] not in _STDIN:
            self.script(argv[index], call, argv[index:])
        else:
            self._piped_script(call, [argv[0], *argv[index:]])

    def _as_written(self, call: Call, index: int) -> Word:
        """The word before its variables were filled in, so that it can be edited in place."""
        word = call.words[index]
        return next((w for w in call.command.words if w.start == word.start), word)

    def _piped_script(self, call: Call, arguments: Sequence[str]) -> None:
        inputs = [r for r in call.command.redirects if r.operator.lstrip("0").startswith("<")]
        if inputs and inputs[-1].operator.lstrip("0").startswith("<<"):
            self.child(self.joined(call, [inputs[-1].target]), call, arguments)
        elif (text := self.values.stdin(call.command)) is not None:
            self.child(Source(text), call, arguments)
        elif call.command.piped_from:
            self.unread("a script that is piped to a shell cannot be read beforehand", call)

    def script(
        self, name: str, call: Call, arguments: Sequence[str], by_shebang: bool = False
    ) -> None:
        found = self.values.find(name)
        if found is None:
            self.missed_a_script = True
            return
        path, text = found
        if not text or path in self._running:
            return
        self.values.budget += 8 * len(text) * (path not in self._library)
        self._library.add(path)
        self._running.add(path)
        shebang = text[2:200].partition("\n")[0].split() if text.startswith("#!") else ["sh"]
        interpreters = [os.path.basename(word) for word in shebang]
        try:
            if not by_shebang or SHELLS.intersection(interpreters):
                self.child(Source(text), call, [path, *arguments[1:]])
            else:
                self.foreign(" ".join(interpreters), text, call)
        except TooComplex as limit:
            raise Unread(f"{path} could not be read: {limit}") from None
        finally:
            self._running.discard(path)

    def _carrier(self, call: Call, carrier: Carrier) -> None:
        inner = carried(carrier, call.argv)
        if inner is None:
            return
        call = call._replace(role=carrier.role)
        if inner.is_code:
            joins = carrier.joins or call.name == "env"
            words = list(call.words[inner.start : None if joins else inner.start + 1])
            if words[0].text.startswith("-"):  # the code is attached to its option
                words[0] = Word(re.sub(r"^(--[\w-]+=|-\w)", "", words[0].text), -1, -1)
            source = self.joined(call, words)
            self.child(source._replace(editable=source.editable and call.name != "env"), call)
        elif call.name in ("xargs", "parallel"):
            self._xargs(call, inner.start)
        else:
            self.carry(call, inner.start, inner.directory)

    def _xargs(self, call: Call, index: int) -> None:
        fed = self.values.stdin(call.command)
        extra = [Word(text, -1, -1) for text in (fed.split() if fed else [UNKNOWN])]
        self.carry(call._replace(words=[*call.words, *extra]), index)

    def _loose_carrier(self, call: Call, carrier: Carrier) -> None:
        argv = call.argv
        verb = next((i for i, word in enumerate(argv[:8]) if word in carrier.verbs.split()), None)
        for index in range(verb + 1, min(len(argv), MAX_DEPTH)) if verb else ():
            name = argv[index].rpartition("/")[2]
            if name in SHELLS or self.wants(name):
                self.carry(call._replace(role=carrier.role), index)

    def _find(self, call: Call) -> None:
        start = None
        for index, word in enumerate([*call.argv, ";"]):
            if start is None and word in ("-exec", "-execdir", "-ok", "-okdir"):
                start = index + 1
            elif start is not None and word in (";", "+"):
                self.carry(call, start, end=index)
                start = None


def _written_out(name: str) -> bool:
    return HOLE not in name and "?" not in name and "*" not in name
