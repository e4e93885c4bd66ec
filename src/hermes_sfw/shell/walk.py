"""Goes through commands as one shell would: variables, directories, functions, builtins."""

from __future__ import annotations

import re
import shlex
from abc import abstractmethod
from collections.abc import Sequence
from itertools import dropwhile
from typing import NamedTuple

from . import changes
from .call import BUILTIN, FUNCTION, Call
from .carriers import CARRIERS, LOOSE_CARRIERS, SHELLS
from .files import TooLarge
from .launchers import STDIN, Launchers
from .parser import Parser
from .syntax import HOLE, MAX_DEPTH, UNKNOWN, Command, ShellSyntaxError, Source, TooComplex, Word
from .values import Values

MAX_LENGTH = 1024 * 1024
_DECLARATIONS = frozenset({"export", "declare", "local", "readonly", "typeset"})
# Programs and builtins that can start another command.
STARTERS = frozenset(
    {*SHELLS, *CARRIERS, *LOOSE_CARRIERS, "eval", "trap", "source", ".", "find", "alias"}
)
_MOVES = frozenset({"cd", "pushd", "popd"})
_SHELL_ONLY = _DECLARATIONS | _MOVES | {*"unset set shift read source . eval trap umask".split()}
_FOLLOWED = STARTERS | _SHELL_ONLY
_ASSIGNS = re.compile(r"[A-Za-z_]\w*+=")
_TOKENS = re.compile(r"[^\s;&|()]+")
_UNUSUAL = re.compile("[\0/{?*]")
_BRACES = re.compile(r"([^{}]*+)\{([^{},]*+,[^{}]*+)\}([^{}]*+)")


class _SubshellMove(NamedTuple):
    """A change of directory inside a subshell."""

    scope: tuple[int, ...]
    places_before: list[str]

    def lasts_until(self, command: Command) -> bool:
        """Whether the command is inside the same subshell."""
        return command.scope[: len(self.scope)] == self.scope


class Walker(Launchers):
    """Walks shell text, and calls `visit` for each wanted program and each unknown name."""

    def __init__(self, cwd: str | None, length: int) -> None:
        super().__init__(Values(cwd, length))
        self._functions: dict[str, list[Command]] = {}
        self._unwalked: set[str] = set()  # a library's functions that nothing has called yet
        self._doubtful: set[str] = set()  # functions that may be undefined when they are called
        self.shadowed: set[str] = set()  # programs behind an alias or a library's function
        self._aliases: dict[str, str] = {}
        self._running: set[str] = set()  # sourced files and functions, to stop recursion

    @abstractmethod
    def visit(self, call: Call) -> bool:
        """Deal with a call; True when it need not be followed any further."""

    @abstractmethod
    def syntax_error(self, text: str, error: ShellSyntaxError, parent: Call | None) -> None:
        """Deal with text that has a syntax error."""

    @abstractmethod
    def needs_the_shell(self, call: Call) -> None:
        """Take note that the variable naming this program can also be a builtin or a function."""

    @property
    def has_functions(self) -> bool:
        """Whether a word that is known only at run time could name one."""
        return bool(self._functions)

    def code(self, source: Source, parent: Call | None, library: bool = False) -> list[Command]:
        """Walk shell text. A library's functions count only when something calls them."""
        self.values.spend(len(source.text))
        depth = parent.depth + 1 if parent else 0
        parser = Parser(source, self.values.substitutions, (), depth)
        try:
            parser.parse()
        except ShellSyntaxError as error:
            self.syntax_error(source.text, error, parent)
        commands = parser.commands
        if parser.functions:
            self._define(parser, library)
            commands = [c for c in commands if not (library and c.function)]
        self._run(commands, parent)
        return parser.commands

    def _define(self, parser: Parser, library: bool) -> None:
        """Remember the functions that the parsed text defines."""
        used: set[str] = set()
        for command in parser.commands:
            name = command.function
            if not name:
                used.update(word.text for word in command.words[:1])
            # A library's `nvm` or `conda` is better known by its name than by its body.
            elif library and (name in STARTERS or self.wants(name)):
                self.shadowed.add(name)
            else:
                if name not in self._functions and (name in used or not parser.functions[name]):
                    self._doubtful.add(name)
                self._functions.setdefault(name, []).append(command)
                if library:
                    self._unwalked.add(name)

    def child(self, source: Source, call: Call, arguments: Sequence[str] = ()) -> None:
        """Walk text that runs in a process of its own, with `arguments` from `$0` on."""
        values = self.values
        saved = values.variables, values.places, self._functions
        values.spend(len(values.variables) + len(call.command.assignments))
        values.variables = dict(values.variables)
        values.places = values.places[-4:]
        self._functions = {}
        try:
            for assignment in call.command.assignments:
                values.assign(assignment.text)
            values.variables["0"] = list(arguments[:1])
            values.set_arguments(arguments[1:])
            self.code(source, call)
        finally:
            values.variables, values.places, self._functions = saved

    def _run(self, commands: Sequence[Command], parent: Call | None) -> None:
        """Walk commands in order. A `cd` in a subshell is undone when that subshell ends."""
        values = self.values
        moves: list[_SubshellMove] = []
        for command in commands:
            while moves and not moves[-1].lasts_until(command):
                values.places = moves.pop().places_before
            program = command.words[0].text if command.words else ""
            if command.redirects or program == "tee":
                values.note_writes(command)
            if program in changes.PROGRAMS:
                changes.note(values, program, [word.text for word in command.words[1:]])
            if not command.words and command.assignments and command.assignments[0].start < 0:
                each = (part for word in command.assignments for part in _without_braces(word))
                values.assign_each([word.text for word in each])
            elif not command.words:
                for assignment in command.assignments:
                    values.assign(assignment.text)
            elif program in _MOVES and program not in self._functions:
                self._move(command, moves)
            elif self._matters(program) or values.on_path(program, command):
                self._start(command, parent)
        if moves:
            values.places = moves[0].places_before

    def _move(self, command: Command, moves: list[_SubshellMove]) -> None:
        if command.scope:
            moves.append(_SubshellMove(command.scope, self.values.places[-4:]))
        builtin, *arguments = command.words
        self.values.move(builtin.text, arguments[-1].text if arguments else "~/")

    def _start(self, command: Command, parent: Call | None) -> None:
        depth = max(command.depth, parent.depth if parent else 0)
        call = Call(command.words, command, parent, depth)
        try:
            self._expand(call)
        except TooLarge as limit:
            self.unread(str(limit), call)

    def _matters(self, word: str) -> bool:
        """Whether a command that starts with `word` can start or change anything of interest."""
        if word in _FOLLOWED or word in self._functions or word in self._aliases:
            return True
        return self.wants(word) or (not word.isalpha() and bool(_UNUSUAL.search(word)))

    def _expand(self, call: Call) -> None:
        """Enter the call once for each value that its variables can have."""
        words = call.words
        if words[0].text in _DECLARATIONS:
            for word in words[1:]:
                if "=" in word.text:
                    self.values.assign(word.text)
            return
        text = "".join([word.text for word in words])
        if "{" in text:
            words = [part for word in words for part in _without_braces(word)]
            call = call._replace(words=words)
        if HOLE in text:
            self._enter_each_reading(call)
        else:
            self.enter(call)

    def _enter_each_reading(self, call: Call) -> None:
        words = call.words
        for choice in range(self.values.choices(words)):
            expanded = self.values.expand(words, choice)
            # Under `eval` or `sh -c`, a variable's value may begin with assignments.
            expanded = list(dropwhile(lambda word: _ASSIGNS.match(word.text), expanded))
            if not expanded:
                continue
            name = expanded[0].text
            if HOLE in words[0].text and (name in _SHELL_ONLY or name in self._functions):
                self.needs_the_shell(call)
            self.enter(call._replace(words=expanded))

    def enter(self, call: Call) -> None:
        """Deal with one expanded call: an alias, a function, a program or a builtin."""
        if call.depth > MAX_DEPTH:
            raise TooComplex(f"more than {MAX_DEPTH} levels of nesting")
        program, name = call.words[0].text, call.name
        if not call.parent or call.parent.command is not call.command:  # no carrier starts it
            if program in self._aliases:
                self._alias(call)
            if program in self._functions:
                self._function(call)
                if program not in self._doubtful:
                    return
        if (self.wants(name) or not _written_out(name)) and self.visit(call):
            return
        if not self.launch(call) and name in _FOLLOWED:
            self._builtin(call._replace(role=BUILTIN))

    def follow_on_path(self, name: str, call: Call) -> bool:
        """A function or an alias comes first, also one that may not be defined."""
        is_the_shells = name in self._functions or name in self.shadowed
        return not is_the_shells and super().follow_on_path(name, call)

    def _builtin(self, call: Call) -> None:
        name = call.name
        words = [word for word in call.words[1:] if word.text != "--"]
        if name == "shift":
            self.values.shift(words[0].text if words else "1")
        elif not words:
            return
        elif name == "eval":
            self.code(self.joined(call, words), call)
        elif name == "trap":
            self.code(self.joined(call, words[:1]), call)
        elif name in ("source", "."):
            named = words[0].text  # a start-up file's folder of further ones is not read
            for path in [named] if self._running else self.values.matches(named):
                self._source(call, path)
        else:
            self._change_state(call, [word.text for word in words])

    def _change_state(self, call: Call, arguments: Sequence[str]) -> None:
        """Apply a builtin that runs no code."""
        name, values = call.name, self.values
        if name in _MOVES:
            values.move(name, arguments[-1])
        elif name == "unset":
            for argument in arguments:
                values.assign(f"{argument}={UNKNOWN}")
                self._doubtful.add(argument)
        elif name == "read":
            lines = (values.stdin(call.command) or "").splitlines()[:6]
            for line in (UNKNOWN, *lines):
                values.assign(f"{arguments[-1]}={line}")
        elif name == "alias":
            for argument in arguments:
                alias, _, text = argument.partition("=")
                self._aliases[alias] = text
                self.shadowed.add(alias)
        elif name == "set" and call.words[1].text == "--":
            values.set_arguments(arguments)

    def _source(self, call: Call, path: str) -> None:
        text = self.values.stdin(call.command) if path in STDIN else self.values.read(path)
        if text is None:
            self.missed_a_script = True
        elif path not in self._running:
            self._running.add(path)
            scripts = self.values.variables.get("0", [])
            self.values.variables["0"] = [*scripts, path]  # it may run the files beside it
            try:
                self.code(Source(text), call, library=True)
            finally:
                self.values.variables["0"] = scripts
                self._running.discard(path)

    def _alias(self, call: Call) -> None:
        name, *arguments = call.argv
        text = self._aliases.pop(name)
        if not text.startswith(name + " "):  # else the call is read as it stands
            self.code(Source(f"{text} {shlex.join(arguments)}"), call._replace(role=BUILTIN))
        self._aliases[name] = text

    def _function(self, call: Call) -> None:
        """Walk a body again when the call can change what it runs."""
        name, values = call.words[0].text, self.values
        body = self._functions[name]
        arguments_matter = any(map(self._matters, _TOKENS.findall(" ".join(call.argv[1:9])[:1000])))
        if name in self._running or not (arguments_matter or name in self._unwalked):
            return
        self._unwalked.discard(name)
        self._running.add(name)
        values.spend(sum(command.end - command.start for command in body) // 8 + len(body))
        saved = {key: values.variables.get(key, []) for key in "123456789@*"}
        values.set_arguments(call.argv[1:])
        try:
            self._run(body, call._replace(role=FUNCTION, depth=call.depth + 1))
        finally:
            values.variables.update(saved)
            self._running.discard(name)


def _without_braces(word: Word) -> list[Word]:
    """The words that `a{b,c}` expands to."""
    braces = _BRACES.fullmatch(word.text)
    if not braces or any(piece.quoting for piece in word.pieces):
        return [word]
    parts = (braces[1] + part + braces[3] for part in braces[2].split(",")[:MAX_DEPTH])
    return [Word(part, -1 if index else word.start, word.end) for index, part in enumerate(parts)]


def _written_out(name: str) -> bool:
    """Whether the name is free of expansions and patterns."""
    return HOLE not in name and "?" not in name and "*" not in name
