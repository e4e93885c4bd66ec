"""Bash's grammar, read into a flat list of simple commands in the order they would start."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import replace

from .syntax import (
    HOLE,
    MAX_DEPTH,
    OUTPUT,
    Command,
    Piece,
    Redirect,
    ShellSyntaxError,
    Source,
    TooComplex,
    Word,
)
from .words import BLANKS, PLAIN, WordReader

_ENDS = r"(?![^ \t\n;&|)])"  # a blank, an operator or the end of the text comes next
_QUOTED = r"""'[^']*+'|"[^"\\$`]*+["]"""
# Blanks, then a whole word if it is plain (group 1) or one simple quotation (group 2).
# These two patterns always match: they end in `|)`, which is quicker than `)?`.
_NEXT = re.compile(rf"{BLANKS}(?:({PLAIN}++){_ENDS}|({_QUOTED}){_ENDS}|)")
_OPERATOR = re.compile(rf"{BLANKS}(&&|\|\||\|&|;;&?|;&|[;|\n]|&(?!>)|)")
_KEYWORD = re.compile(
    r"(?:if|then|elif|else|fi|while|until|for|select|do|done|case|esac|function|coproc"
    r"|time(?:[ \t]+-p)?(?![ \t]+-)|[!{}]|\[\[)(?=[ \t\n;&|()<>]|\\\n|\Z)|[()]"
)
_REDIRECT = re.compile(r"(?:\d*|\{\w+\})(?:<<<|<<-?|<>|[<>]&|>>|>\||[<>](?!\())|&>>?")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*(\[[^]\n]{0,200}\])?\+?=")
_COPROCESS_NAME = re.compile(r"[ \t]+\w+(?=[ \t]+[{(])")
_LINE = re.compile(r"[^\n]*")
_JOINED_LINE = re.compile(r"(?>(?:[^\n\\]+|\\.?)*)", re.S)
_UNINDENTED = re.compile(r"\t*+([^\n]*\n?)")
_EMPTY_PARENTHESES = re.compile(r"[ \t]*\([ \t]*\)")
_TEST_OPERATORS = re.compile(r"(?:[ \t\n&|()]|[<>](?!\()|\\\n)*")
_CLOSERS = {"if": "fi", "while": "done", "until": "done", "{": "}"}
_COMPOUND = (*_CLOSERS, "(", "for", "select", "case")
_CASE_ENDS = (";;", ";&", ";;&")
_PIPES = ("|", "|&")
_JOINERS = (*_PIPES, "&&", "||")  # a command must follow


class Parser(WordReader):
    """Reads shell text into its simple commands."""

    def __init__(
        self,
        source: Source,
        substitutions: list[list[Command]] | None = None,
        scope: tuple[int, ...] = (),
        depth: int = 0,
    ) -> None:
        self.source, self.text, self.pos = source, source.text, 0
        self.commands: list[Command] = []  # what was read so far, also after an error
        # The commands of each substitution. A hole names one by its index here.
        self.substitutions = [] if substitutions is None else substitutions
        self.open_heredoc = False  # the text ended inside a heredoc
        self.functions: dict[str, bool] = {}  # whether each is defined unconditionally
        self._top_depth = depth
        self._depth = depth - 1  # the outermost list adds one
        self._conditional = False  # the current command follows `&&`, `||` or a pipe
        self._scope = scope
        self._function = ""  # the function whose body is being read
        self._heredocs: list[Redirect] = []  # their bodies start on the next line

    def parse(self) -> list[Command]:
        """Read the whole text; raises ShellSyntaxError or TooComplex."""
        self._list("")
        if self._heredocs:
            self._read_heredocs()
        return self.commands

    def _descend(self, levels: int) -> None:
        self._depth += levels
        if self._depth > MAX_DEPTH:
            raise TooComplex(f"more than {MAX_DEPTH} levels of nesting")

    def _operator(self) -> str:
        """Read blanks and the control operator after them, if there is one."""
        match = _OPERATOR.match(self.text, self.pos)
        assert match is not None
        self.pos, operator = match.end(), match[1]
        if self._heredocs and operator == "\n":
            self._read_heredocs()
        return operator

    def _skip_lines(self) -> None:
        while (operator := self._operator()) == "\n":
            pass
        self.pos -= len(operator)

    def _list(self, closer: str) -> None:
        """Commands up to and including `closer`. In a `case`, stop after `;;` or before `esac`."""
        self._descend(1)
        piped: list[Command] = []  # what feeds the next command
        latest = len(self.commands)  # where the latest command, simple or compound, starts
        needs_command = after_compound = False
        while True:
            operator = self._operator()
            if operator in _CASE_ENDS:
                if closer != "esac":
                    raise ShellSyntaxError(f"unexpected {operator!r}")
                break
            if operator:
                if operator in _PIPES:
                    piped = self.commands[latest:]
                if operator != "\n":
                    needs_command = operator in _JOINERS
                after_compound = False
                continue
            if self.pos >= len(self.text):
                _require_complete(closer, needs_command)
                break
            keyword = self._keyword()
            if keyword and keyword == closer:
                if closer != "esac":
                    self.pos += len(keyword)
                break
            self._conditional = needs_command
            if after_compound and not keyword:  # its redirections take what it prints
                self._simple(self.commands[latest:])
            else:
                count = len(self.commands)
                self._command(keyword, piped)
                if len(self.commands) > count:
                    latest = count
            after_compound = keyword in _COMPOUND
            piped, needs_command = [], False
        self._descend(-1)

    def _keyword(self) -> str:
        """The reserved word or parenthesis that comes next, if any. It is left unread."""
        match = _KEYWORD.match(self.text, self.pos)
        return match[0] if match else ""

    def _command(self, keyword: str, piped: list[Command]) -> None:
        """One command, which starts with `keyword` unless it is a simple one."""
        if not keyword:
            self._simple(piped)
            return
        self.pos += len(keyword)
        first = len(self.commands)
        self._after_keyword(keyword)
        if piped and first < len(self.commands):
            self.commands[first] = replace(self.commands[first], piped_from=piped)

    def _after_keyword(self, keyword: str) -> None:
        """The rest of a compound command. Keywords such as `then` and `!` need nothing."""
        if keyword in _CLOSERS:
            self._list(_CLOSERS[keyword])
        elif keyword == "(":
            if not (self.text.startswith("(", self.pos) and self._arithmetic()):
                self._subshell()
        elif keyword in ("for", "select"):
            self._loop()
        elif keyword == "case":
            self._case()
        elif keyword == "[[":
            self._test()
        elif keyword == "coproc" and (label := _COPROCESS_NAME.match(self.text, self.pos)):
            self.pos = label.end()
        elif keyword == "function":
            self._skip_lines()
            self._function_body(self._word().text)
        elif keyword in (")", "}", "fi", "done", "esac"):
            raise ShellSyntaxError(f"unexpected {keyword!r}")

    def _simple(self, piped: list[Command]) -> None:
        """One simple command, or a function definition, which starts like one."""
        text, start = self.text, self.pos
        words: list[Word] = []
        assignments: list[Word] = []
        redirects: list[Redirect] = []
        while True:
            token = _NEXT.match(text, self.pos)
            assert token is not None
            at = token.end()
            plain, quoted = token.groups()
            if plain:
                self.pos = at
                word = Word(plain, at - len(plain), at)
            elif quoted:
                self.pos = at
                opening = at - len(quoted)
                piece = Piece(quoted[1:-1], opening + 1, quoted[0])
                word = Word(piece.text, opening, at, (piece,))
            elif text[at : at + 1] in "\n;&|)" and not text.startswith("&>", at):
                break
            elif redirect := _REDIRECT.match(text, at):
                redirects.append(self._redirect(redirect))
                continue
            elif len(words) == 1 and _EMPTY_PARENTHESES.match(text, at):
                self._function_body(words[0].text)
                return
            else:
                self.pos = at
                word = self._word()
            if not words and (assignment := _ASSIGNMENT.match(text, word.start)):
                if assignment.end() > word.end:  # a subscript may hold blanks and operators
                    self.pos = assignment.start(1) + 1
                    self._enclosed("[", "]")
                    self._word()
                assignments.append(word)
            else:
                words.append(word)
        self._emit(words, assignments, redirects, start, piped)

    def _emit(
        self,
        words: list[Word],
        assignments: list[Word],
        redirects: list[Redirect],
        start: int,
        piped: list[Command],
    ) -> None:
        place = (self.source, self._scope, self._depth, self._function)
        self.commands.append(Command(words, assignments, redirects, start, self.pos, *place, piped))

    def _redirect(self, operator: re.Match[str]) -> Redirect:
        self.pos = operator.end()
        if self._operator():
            raise ShellSyntaxError(f"{operator[0]!r} has no target")
        redirect = Redirect(operator[0], self._word())
        if "<<" in redirect.operator and "<<<" not in redirect.operator:
            self._heredocs.append(redirect)
        return redirect

    def _read_heredocs(self) -> None:
        """Replace each waiting heredoc's delimiter with its body."""
        text, pending, self._heredocs = self.text, self._heredocs, []
        for redirect in pending:
            written = text[redirect.target.start : redirect.target.end]
            delimiter, quoted = redirect.target.text, bool(re.search(r"""['"]|\\.""", written))
            if HOLE in delimiter:
                delimiter = re.sub(r"""['"\\]""", "", written)
            start, tabs = self.pos, redirect.operator.endswith("-")
            end, after = self._heredoc_end(delimiter, tabs, joins=not quoted)
            pieces = [Piece(text[start:end], start, "<<'")]
            if tabs:
                lines = _UNINDENTED.finditer(text, start, end)
                pieces = [Piece(line[1], line.start(1), "<<'") for line in lines]
            if not quoted:
                pieces = self._expanded(Source.within(self.source, tuple(pieces)))
            body = "".join([piece.text for piece in pieces])
            redirect.target = Word(body, start, end, tuple(pieces))
            self.pos = after

    def _expanded(self, body: Source) -> list[Piece]:
        """The pieces of an unquoted heredoc, each within one piece of `body`."""
        pieces: list[Piece] = []
        with suppress(ShellSyntaxError):  # bash reports it and goes on after the heredoc
            self._nested(body, self._scope)._interpolated(pieces, "<<", len(body.text))
        lines, placed, offset = list(reversed(body.pieces)), [], 0
        for piece in pieces:
            by_line = len(body.pieces) > 1 and HOLE not in piece.text
            start = piece.start
            for text in piece.text.splitlines(keepends=True) if by_line else [piece.text]:
                while len(lines) > 1 and start >= offset + len(lines[-1].text):
                    offset += len(lines.pop().text)
                placed.append(Piece(text, lines[-1].start + start - offset, piece.quoting))
                start += len(text)
        return placed

    def _nested(self, source: Source, scope: tuple[int, ...]) -> Parser:
        """A parser for backticks or a heredoc, which adds its commands to ours."""
        nested = Parser(source, self.substitutions, scope, self._depth + 1)
        nested.commands, nested._function = self.commands, self._function
        nested.functions, nested._top_depth = self.functions, self._top_depth
        return nested

    def _heredoc_end(self, delimiter: str, tabs: bool, joins: bool) -> tuple[int, int]:
        """Where the body ends, and where the text goes on."""
        text, at, pattern = self.text, self.pos, _JOINED_LINE if joins else _LINE
        while at < len(text) and (found := pattern.match(text, at)):
            line = found[0].lstrip("\t") if tabs else found[0]
            if line == delimiter or (joins and line.replace("\\\n", "") == delimiter):
                return at, min(found.end() + 1, len(text))
            if self._scope and line.startswith(delimiter + ")"):
                return at, found.end() - len(line) + len(delimiter)
            at = found.end() + 1
        self.open_heredoc = True
        return len(text), len(text)

    def _subshell(self) -> None:
        self._scope = (*self._scope, self.pos)
        self._list(")")
        self._scope = self._scope[:-1]

    def _substitution(self, inner: Source | None = None) -> str:
        first = len(self.commands)
        if inner is None:
            outer, self._heredocs = self._heredocs, []
            self._subshell()
            self._heredocs = outer + self._heredocs
        else:
            with suppress(ShellSyntaxError):  # bash parses backticks late, and goes on after them
                self._nested(inner, (*self._scope, self.pos)).parse()
        self.substitutions.append(self.commands[first:])
        return f"{OUTPUT}{len(self.substitutions) - 1}"

    def _function_body(self, name: str) -> None:
        if parentheses := _EMPTY_PARENTHESES.match(self.text, self.pos):
            self.pos = parentheses.end()
        self._skip_lines()
        self.functions.setdefault(name, self._depth == self._top_depth and not self._conditional)
        outer, self._function = self._function, name
        self._descend(1)
        self._command(self._keyword(), [])
        self._descend(-1)
        self._function = outer

    def _loop(self) -> None:
        """The header becomes one assignment for each value of the loop's variable."""
        self._skip_lines()
        start = self.pos
        if self.text.startswith("((", start):
            self.pos += 1
            self._enclosed("(", ")")
        else:
            name = self._word().text
            self._skip_lines()
            values = []
            if self.text.startswith("in", self.pos):
                self._word()
                while not self._operator():
                    values.append(Word(f"{name}={self._word().text}", -1, -1))
            self._emit([], values, [], start, [])
        while self._operator():
            pass
        if not self.text.startswith("{", self.pos):
            self._list("done")

    def _case(self) -> None:
        for _subject_then_in in range(2):
            self._skip_lines()
            self._word()
        while True:
            self._skip_lines()
            keyword = self._keyword()
            if keyword in ("esac", "("):
                self.pos += len(keyword)
            if keyword == "esac":
                return
            while self._operator() or not self.text.startswith(")", self.pos):
                self._skip_lines()
                self._word()
            self.pos += 1
            self._list("esac")

    def _test(self) -> None:
        """The inside of `[[ … ]]`, where operators mean something else."""
        while True:
            operators = _TEST_OPERATORS.match(self.text, self.pos)
            assert operators is not None
            start = self.pos = operators.end()
            if self._word().text == "]]" and self.text.startswith("]]", start):
                return


def _require_complete(closer: str, needs_command: bool) -> None:
    """At the end of the text, raise if a compound command or an operator is left open."""
    if closer:
        raise ShellSyntaxError(f"{closer} is missing", closer)
    if needs_command:
        raise ShellSyntaxError("a command is missing", ":")
