"""Follows a call into what it starts: a nested shell, a carried command, a script file."""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence

from .call import ELSEWHERE, PRIVILEGED, Call
from .carriers import CARRIERS, LOOSE_CARRIERS, SHELLS, Carrier, carried, shell_options
from .files import TooLarge
from .syntax import HOLE, HOLES, OUTPUT, SPLIT, UNKNOWN, WHOLE, Piece, Source, Word
from .values import Values

STDIN = ("-", "/dev/stdin")
_MAX_STARTS = 8
_MAX_WRAPPER = 32  # words
_CODE = re.compile(r"""[;&|\n()<>'"\\$`]""")
_QUOTE = re.compile("['\"]")
_GENERATED = "a script that another command hands to a shell cannot be read beforehand"


class Launchers(ABC):
    """The part of the walker that knows how one program starts another."""

    def __init__(self, values: Values) -> None:
        self.values = values
        self.missed_a_script = False  # a script is run that does not exist yet

    @abstractmethod
    def wants(self, name: str) -> bool:
        """Whether a program of this name is of interest."""

    @abstractmethod
    def is_wrapper(self, argv: Sequence[str]) -> bool:
        """Whether `argv` starts with a prefix that stands for the rest of it."""

    @abstractmethod
    def enter(self, call: Call) -> None:
        """Deal with one call, and with all that it starts."""

    @abstractmethod
    def child(self, source: Source, call: Call, arguments: Sequence[str] = ()) -> None:
        """Walk text that runs in a process of its own, with `arguments` from `$0` on."""

    @abstractmethod
    def unread(self, reason: str, call: Call) -> None:
        """Take note of a script that runs but cannot be read."""

    @abstractmethod
    def script(self, path: str, text: str | None, call: Call, interpreter: str) -> None:
        """Deal with a script file. Its `text` is None if it is too large to read."""

    def launch(self, call: Call) -> bool:
        """Follow what the call starts; False when it is no program that we can follow."""
        program, name = call.words[0].text, call.name
        if name in SHELLS:
            self._shell(call)
        elif name in CARRIERS:
            self._carrier(call, CARRIERS[name])
        elif name in LOOSE_CARRIERS:
            self._loose_carrier(call, LOOSE_CARRIERS[name])
        elif name == "find":
            self._find(call)
        elif "/" in program:
            self.follow_script(program, call)
        else:
            return not self.wants(name) and self.follow_on_path(name, call)
        return True

    def follow_on_path(self, name: str, call: Call) -> bool:
        """Follow the user's own script of this name, unless it runs where no prefix can go."""
        for link in call.chain():
            if link.role in (ELSEWHERE, PRIVILEGED) or link.name in ("source", "."):
                return False
        if path := self.values.on_path(name, call.command):
            self.follow_script(path, call)
        return bool(path)

    def carry(self, call: Call, index: int, directory: str = "", end: int | None = None) -> None:
        """Follow the command that starts at word `index` of `call`."""
        if words := call.words[index:end]:
            places = self.values.places
            if directory:
                self.values.places = [*places[-3:], self.values.path(directory)]
            self.values.spend(len(words))
            self.enter(Call(words, call.command, call, call.depth + 1))
            self.values.places = places

    def joined(self, call: Call, words: Sequence[Word]) -> Source:
        """Words as the code that a shell would make of them."""
        written = {word.start: word for word in call.command.words}
        self.values.spend(len(written))
        pieces: list[Piece] = []
        for word in words:
            original = written.get(word.start, word)
            spelled = original.spelled()
            if original.text != word.text and not self._can_stay_unfilled(original, word):
                spelled = (Piece(word.text, -1, ""),)
            pieces += [*spelled, Piece(" ", word.end, "")]
        source = Source.within(call.command.source, tuple(pieces))
        if HOLE not in source.text:
            return source
        filled = self._fillings(source.text)
        if _CODE.search(filled) or (" " in filled and _QUOTE.search(source.text)):
            return Source(self.values.text(source.text))
        if " " in filled:  # the new shell splits what the quotes kept whole
            return source._replace(text=source.text.replace(WHOLE, SPLIT))
        return source

    def _can_stay_unfilled(self, original: Word, word: Word) -> bool:
        """With its variables left for later, a word can be edited in place."""
        if word.text not in self.values.readings(original.text):
            return False
        filled = self._fillings(original.text)
        return not (_CODE.search(filled) or (" " in filled and _QUOTE.search(original.text)))

    def _fillings(self, text: str) -> str:
        """Every value that the holes in `text` can take, run together."""
        holes = "".join(hole[0] for hole in HOLES.finditer(text))
        return "".join(self.values.readings(holes))

    def _shell(self, call: Call) -> None:
        argv = call.argv
        flags, index = shell_options(argv)
        if "n" in flags:
            return
        if "c" in flags:
            if index < len(argv):
                if _is_output(argv[index]):
                    self.unread(_GENERATED, call)
                self.child(self.joined(call, [call.words[index]]), call, argv[index + 1 :])
        elif index < len(argv) and "s" not in flags and argv[index] not in STDIN:
            name = argv[index]  # a shell looks on PATH for a script that is not here
            is_away = "/" not in name and HOLE not in name and not self.values.may_exist(name)
            if not (is_away and self.follow_on_path(name, call)):
                self.follow_script(name, call, "sh")
        else:
            self._piped_script(call, [argv[0], *argv[index:]])

    def _piped_script(self, call: Call, arguments: Sequence[str]) -> None:
        """Follow a shell that reads its script from standard input."""
        fed = _input_owner(call)
        inputs = [r for r in fed.command.redirects if r.operator.lstrip("0").startswith("<")]
        if inputs and inputs[-1].operator.lstrip("0").startswith("<<"):
            self.child(self.joined(fed, [inputs[-1].target]), call, arguments)
        elif (text := self.values.stdin(fed.command)) is not None:
            self.child(Source(text), call, arguments)
        elif fed.command.piped_from or (inputs and _is_output(inputs[-1].target.text)):
            self.unread(_GENERATED, call)
        elif inputs:
            self.missed_a_script = True

    def follow_script(self, name: str, call: Call, interpreter: str = "") -> None:
        """Find a script file. Without an `interpreter`, its first line says what runs it."""
        try:
            found = self.values.find(name)
        except TooLarge:
            return self.script(self.values.path(name), None, call, interpreter)
        if found is None:
            self.missed_a_script = True
            if _is_output(name):
                self.unread(_GENERATED, call)
        elif found[1]:
            self.script(*found, call, interpreter)

    def _carrier(self, call: Call, carrier: Carrier) -> None:
        inner = carried(carrier, call.argv)
        call = call._replace(role=carrier.role)
        if inner is None:
            if carrier.logs_in:
                self._piped_script(call, ())
        elif inner.is_code:
            self._carried_code(call, carrier, inner.start)
        elif call.name == "xargs":
            fed = self.values.stdin(call.command)
            extra = [Word(text, -1, -1) for text in (fed.split() if fed else [UNKNOWN])]
            self.carry(call._replace(words=[*call.words, *extra]), inner.start)
        else:
            self.carry(call, inner.start, inner.directory)

    def _carried_code(self, call: Call, carrier: Carrier, start: int) -> None:
        """Follow the shell text that a carrier is given, from word `start` on."""
        is_env = call.name == "env"
        words = list(call.words[start:]) if carrier.joins or is_env else [call.words[start]]
        if words[0].text.startswith("-"):  # the code is attached to its option
            words[0] = Word(re.sub(r"^(--[\w-]+=|-\w)", "", words[0].text), -1, -1)
        source = self.joined(call, words)
        if is_env:  # `env -S` does not read quotes as a shell does
            source = source._replace(editable=False)
        self.child(source, call)

    def _loose_carrier(self, call: Call, carrier: Carrier) -> None:
        """Follow a carrier whose options are not known, by looking for a program's name."""
        argv, verbs = call.argv, carrier.verbs.split()
        call = call._replace(role=carrier.role)
        starts: list[int] = []
        for index in range(_after_verb(argv, verbs), len(argv)):
            if self.is_wrapper(argv[index : index + _MAX_WRAPPER]):
                self.carry(call, index)
                return
            if " " in argv[index]:
                if carrier.joins and not starts:
                    self.child(self.joined(call, [call.words[index]]), call)
            elif self._may_start_command(argv, index, verbs):
                starts.append(index)
        # In a container the first name may be an image, as in `docker run node npm ci`.
        if carrier.role != ELSEWHERE:
            after_dashes = [index for index in starts if argv[index - 1] == "--"]
            starts = after_dashes[:1] or starts[:1]
        for index in starts[:_MAX_STARTS]:
            self.carry(call, index)

    def _may_start_command(self, argv: Sequence[str], index: int, verbs: Sequence[str]) -> bool:
        """Whether this argument of a loose carrier looks like the program that it runs."""
        word, before = argv[index], argv[index - 1]
        name = word.rpartition("/")[2]
        if not (name in SHELLS or self.wants(name) or word.startswith("./")):
            return False
        may_be_a_value = before.startswith("-") and before not in ("--", *verbs)
        if index + 1 == len(argv):
            return not may_be_a_value and before != "which"
        # In `--name node npm ci` the second name is the program, but in `uv pip` it is a verb.
        return not (may_be_a_value and name != "uv" and self.wants(argv[index + 1]))

    def _find(self, call: Call) -> None:
        """Follow each `-exec` of `find`."""
        start = None
        for index, word in enumerate([*call.argv, ";"]):
            if start is None and word in ("-exec", "-execdir", "-ok", "-okdir"):
                start = index + 1
            elif start is not None and word in (";", "+"):
                self.carry(call, start, end=index)
                start = None


def _input_owner(call: Call) -> Call:
    """The call whose standard input a shell reads: its carrier's, in `ssh host bash <<EOF`."""
    has_own_input = call.command.redirects or call.command.piped_from
    if call.parent and call.parent.name in CARRIERS and not has_own_input:
        return call.parent
    return call


def _after_verb(argv: Sequence[str], verbs: Sequence[str]) -> int:
    """The first index at which a loose carrier's command can start; the end if it has none."""
    if not verbs:
        return 1
    return next((index + 1 for index, word in enumerate(argv) if word in verbs), len(argv))


def _is_output(word: str) -> bool:
    """Whether the word is nothing but a substitution whose output is not known."""
    hole = HOLES.fullmatch(word)
    return hole is not None and hole[1].startswith(OUTPUT)
