"""Reads one word: quoting, expansions, and the commands nested in them."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod

from .syntax import HOLE, ITEM, OUTPUT, SPLIT, UNKNOWN, WHOLE, Piece, ShellSyntaxError, Source, Word

PLAIN = r"""[^ \t\n;&|()<>'"\\$`]"""
_JOINS_AND_COMMENT = r"(?:\\\n[ \t]*)*(?:\#[^\n]*)?"
# What lies between two words. The look-ahead spares most blanks the slower pattern after it.
BLANKS = rf"[ \t]*+(?:(?![\\#])|{_JOINS_AND_COMMENT})"
_WORD_ENDS = " \t\n;&|)"
_QUOTE_OPENERS = ("'", '"', "\\", "$'", '$"')
_PLAIN_WORD = re.compile(rf"{PLAIN}++(?=[{_WORD_ENDS}]|\Z)")
_UNQUOTED = re.compile(PLAIN + "+")
_QUOTED = {'"': re.compile(r'[^"\\$`]+'), "<<": re.compile(r"[^\\$`]+")}
_GAP = re.compile(rf"(?:{BLANKS}\n)*{BLANKS}")
# `$name` (group 1) or `${name}` (2), which may have a bare (3) or a quoted (4) default.
_VARIABLE = re.compile(
    r"\$(?:([A-Za-z_]\w*|[\d@*#?$!-])"
    r"""|\{(\w+|[@*]:\d|[@*])(?:\[[@*]\]|:?[-=](?:([\w ./-]*)|"([\w ./-]*)"))?\})"""
)
# Plain text, or an escape: hexadecimal (groups 1 to 3), octal (4) or one character (5).
_ANSI = re.compile(
    r"[^'\\]+|\\(?:x([\da-fA-F]{1,2})|u([\da-fA-F]{1,4})|U([\da-fA-F]{1,8})|([0-7]{1,3})|(.))", re.S
)
_ESCAPES = dict(zip("abeEfnrtv\\'\"?", "\a\b\x1b\x1b\f\n\r\t\v\\'\"?", strict=True))
_BACKTICK = re.compile(r"[^`\\]+|\\.", re.S)
_PARENTHESES = re.compile(r"""[()]|\\.|'[^']*+'|"(?>(?:[^"\\]|\\.)*)["]""", re.S)
_SPECIAL = re.compile(r"""[][(){}'"\\$`]""")


class WordReader(ABC):
    """The part of the parser that reads words, from `text` at `pos`."""

    text: str
    pos: int
    source: Source

    @abstractmethod
    def _substitution(self, inner: Source | None = None) -> str:
        """Parse the commands in `inner`, or up to the next `)`; return the name of their hole."""

    @abstractmethod
    def _descend(self, levels: int) -> None:
        """Change the depth of nesting; raises TooComplex past the limit."""

    def _skip_gap(self) -> None:
        gap = _GAP.match(self.text, self.pos)
        assert gap is not None
        self.pos = gap.end()

    def _word(self) -> Word:
        """Read up to the next unquoted blank or operator."""
        text, start = self.text, self.pos
        if whole := _PLAIN_WORD.match(text, start):
            self.pos = whole.end()
            return Word(whole[0], start, self.pos)
        pieces: list[Piece] = []
        while self.pos < len(text):
            at = self.pos
            if run := _UNQUOTED.match(text, at):
                pieces.append(Piece(run[0], at, ""))
                self.pos = run.end()
            elif text[at] in _WORD_ENDS:
                break
            elif text.startswith(_QUOTE_OPENERS, at):
                self._quoted(pieces)
            elif text[at] in "$`":
                pieces.append(Piece(self._expansion(""), at, ""))
            elif piece := self._parenthesised(start):
                pieces.append(piece)
            else:
                break
        if self.pos == start:
            if start < len(text):
                raise ShellSyntaxError(f"unexpected {text[start]!r}")
            raise ShellSyntaxError("unexpected 'end'", "esac")
        return Word("".join([piece.text for piece in pieces]), start, self.pos, tuple(pieces))

    def _quoted(self, pieces: list[Piece]) -> None:
        """One quotation of any kind, or one character behind a backslash."""
        text, at = self.text, self.pos
        if text[at] == "'":
            close = text.find("'", at + 1)
            if close < 0:
                raise ShellSyntaxError("a single quote is never closed", "'")
            pieces.append(Piece(text[at + 1 : close], at + 1, "'"))
            self.pos = close + 1
        elif text[at] == "\\":
            escaped = text[at + 1 : at + 2] or "\\"
            if escaped != "\n":
                pieces.append(Piece(escaped, at, ""))
            self.pos = min(at + 2, len(text))
        elif text.startswith("$'", at):
            self._ansi(pieces)
        else:
            self.pos = text.index('"', at) + 1
            self._interpolated(pieces, '"', len(text))

    def _parenthesised(self, word_start: int) -> Piece | None:
        """A process substitution, an array or an extended glob, if one comes next."""
        text, at = self.text, self.pos
        if text.startswith(("<(", ">("), at):
            self.pos += 2
            return Piece(f"{HOLE}{OUTPUT}{self._substitution()}{WHOLE}", at, "")
        if text[at] != "(" or at == word_start:
            return None
        if text[at - 1] == "=":
            return Piece(self._array(), -1, "")
        if text[at - 1] in "?*+@!":
            self.pos += 1
            self._enclosed("(", ")")
            return Piece(UNKNOWN, at, "")
        return None

    def _interpolated(self, pieces: list[Piece], quoting: str, end: int) -> None:
        """The inside of double quotes, or a heredoc's body up to `end`."""
        text, plain = self.text, _QUOTED[quoting]
        pieces.append(Piece("", self.pos, quoting))
        while self.pos < end:
            at = self.pos
            if run := plain.match(text, at, end):
                pieces.append(Piece(run[0], at, quoting))
                self.pos = run.end()
            elif text[at] == '"':
                self.pos += 1
                return
            elif text[at] == "\\":
                following = text[at + 1 : at + 2]
                escapes = following in ("$", "`", "\\", "\n", quoting)
                if following != "\n":
                    pieces.append(Piece(following if escapes else "\\", at, quoting))
                self.pos += 2 if escapes else 1
            else:
                pieces.append(Piece(self._expansion(quoting), at, quoting))
        if quoting == '"':
            raise ShellSyntaxError("a double quote is never closed", '"')

    def _ansi(self, pieces: list[Piece]) -> None:
        """A `$'…'` quotation."""
        self.pos += 2
        while part := _ANSI.match(self.text, self.pos):
            pieces.append(Piece(_ansi_value(part), self.pos, "$'"))
            self.pos = part.end()
        if not self.text.startswith("'", self.pos):
            raise ShellSyntaxError("a $'…' quote is never closed", "'")
        self.pos += 1

    def _expansion(self, quoting: str) -> str:
        """Read what starts with `$` or a backtick, and return the hole that stands for it."""
        text, at = self.text, self.pos
        close = WHOLE if quoting else SPLIT
        if text[at] == "`":
            return HOLE + self._backticks(quoting) + close
        if variable := _VARIABLE.match(text, at):
            self.pos = variable.end()
            return HOLE + _hole_name(variable) + close
        while text.startswith("\\\n", at + 1):  # bash joins lines before it looks further
            at += 2
        opener, self.pos = text[at + 1 : at + 3], at + 2
        if opener == "((" and self._arithmetic():
            return UNKNOWN
        if opener.startswith("("):
            return HOLE + self._substitution() + close
        if opener.startswith("["):
            self._enclosed("[", "]")
            return UNKNOWN
        if opener.startswith("{"):
            self._enclosed("", "}")
            return HOLE + close
        self.pos = at + 1
        return "$"

    def _arithmetic(self) -> bool:
        """At the second `(` of `((`: read to `))`, unless these are two subshells."""
        level = 0
        for parenthesis in _PARENTHESES.finditer(self.text, self.pos):
            if parenthesis[0] == "(":
                level += 1
            elif parenthesis[0] == ")":
                level -= 1
            if level == 0:
                if not self.text.startswith(")", parenthesis.end()):
                    return False
                self._enclosed("(", ")")
                return True
        raise ShellSyntaxError("a parenthesis is never closed", ")")

    def _enclosed(self, opener: str, closer: str) -> None:
        """Skip to the matching `closer`, reading the commands nested on the way."""
        self._descend(1)
        level = 1
        while level:
            special = _SPECIAL.search(self.text, self.pos)
            if special is None:
                raise ShellSyntaxError("an expansion is never closed", closer)
            char, self.pos = special[0], special.end()
            if self.text.startswith("$'", special.start()):
                self.pos -= 1
                self._ansi([])
            elif char in "$`":
                self.pos -= 1
                self._expansion('"')
            elif char == '"':
                self._interpolated([], '"', len(self.text))
            elif char == "'":
                self.pos = self.text.find("'", self.pos) + 1 or self.pos
            elif char == "\\":
                self.pos += 1
            elif char == opener:
                level += 1
            elif char == closer:
                level -= 1
        self._descend(-1)

    def _backticks(self, quoting: str) -> str:
        pieces: list[Piece] = []
        escaped = ("\\`", "\\\\", "\\$", "\\" + quoting)
        self.pos += 1
        while part := _BACKTICK.match(self.text, self.pos):
            pieces.append(Piece(part[0][1] if part[0] in escaped else part[0], self.pos, "`"))
            self.pos = part.end()
        if not self.text.startswith("`", self.pos):
            raise ShellSyntaxError("a backtick is never closed", "`")
        self.pos += 1
        return self._substitution(Source.within(self.source, tuple(pieces)))

    def _array(self) -> str:
        """The `(a b)` of an assignment, with ITEM before each item."""
        self._descend(1)
        self.pos += 1
        items = []
        self._skip_gap()
        while not self.text.startswith(")", self.pos):
            items.append(self._word().text)
            self._skip_gap()
        self.pos += 1
        self._descend(-1)
        return "".join(ITEM + item for item in items)


def _hole_name(variable: re.Match[str]) -> str:
    """`name`, or `name=default`."""
    name = variable[1] or variable[2]
    default = variable[3] or variable[4]
    return f"{name}={default.replace(' ', ITEM)}" if default else name


def unescape(text: str) -> str:
    """Backslash escapes as `printf` and `echo -e` read them."""
    return _ANSI.sub(_ansi_value, text)


def _ansi_value(part: re.Match[str]) -> str:
    if part.lastindex is None:
        return part[0]
    if part.lastindex == 5:
        return _ESCAPES.get(part[5], part[0])
    code = int(part[part.lastindex], 8 if part.lastindex == 4 else 16)
    # Codes 0 to 3 are dropped, since they mark holes.
    return chr(code) if 3 < code < 0x110000 else ""
