"""Splits a manager's arguments into options and operands."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

# These take no value in any manager, so the word after one of them may be the verb.
_COMMON_FLAGS = frozenset(
    "--silent --quiet --verbose --recursive --parallel --stream --if-present --json".split()
)
_MAX_SHORT_OPTIONS = 19  # in one word; it bounds the work on a huge argument


class Option(NamedTuple):
    """One option on a command line."""

    name: str  # with its dashes, and no longer abbreviated
    value: str | None  # None for a flag
    start: int  # the index of its first word
    end: int  # the index after its last word


class Arguments(NamedTuple):
    """A command line, split into options and operands."""

    options: tuple[Option, ...]  # in the order given
    operands: tuple[str, ...]  # the words that are not options, the verb included
    places: tuple[int, ...]  # each operand's index

    def has(self, *names: str) -> bool:
        """Whether one of these options is given, and not as `--name=false`."""
        return any(o.name in names and o.value != "false" for o in self.options)

    def values(self, *names: str) -> list[str]:
        """Every value that is given to these options."""
        return [o.value for o in self.options if o.name in names and o.value is not None]

    def last(self, *names: str) -> str:
        """The last value that is given to these options; empty when there is none."""
        values = self.values(*names)
        return values[-1] if values else ""

    def named(self, *names: str) -> list[Option]:
        """The options called one of `names`, in the order given."""
        return [option for option in self.options if option.name in names]

    def operand(self, index: int) -> str:
        """The operand at `index`; empty when there are fewer."""
        return self.operands[index] if index < len(self.operands) else ""


class OptionRules:
    """One manager's rules for options.

    `valued` lists the options that take a value. If `flags` lists the others, long options may be
    abbreviated. `booleans` turns on npm's rules: a flag may be followed by `true` or `false`,
    and a short option's value is never attached to it without `=`.
    """

    def __init__(self, valued: str, flags: str = "", booleans: bool = False) -> None:
        self.valued = frozenset(valued.split())
        self._long = tuple(self.valued | set(flags.split())) if flags else ()
        self._booleans = booleans

    def read(self, argv: Sequence[str], index: int, limit: int | None = None) -> Arguments:
        """Read from `index`. After `limit` operands, the rest belongs to another program."""
        options: list[Option] = []
        places: list[int] = []
        while index < len(argv) and len(places) != limit:
            word, start = argv[index], index
            index += 1
            if word == "--":
                places += range(index, len(argv))
                break
            if not word.startswith("-") or word == "-":
                places.append(start)
                continue
            *flags, (name, value) = self._split(word)
            if value is None and index < len(argv) and self._takes(name, argv[index]):
                value = argv[index]
                index += 1
            options += [Option(*pair, start, index) for pair in (*flags, (name, value))]
        places = places[:limit]
        return Arguments(tuple(options), tuple(argv[place] for place in places), tuple(places))

    def _takes(self, name: str, following: str) -> bool:
        if name in self.valued:
            return True
        words = ("true", "false", "always") if name == "--color" else ("true", "false")
        return self._booleans and following in words

    def _split(self, word: str) -> list[tuple[str, str | None]]:
        """The name and the attached value of each option in one word."""
        name, equals, value = word.partition("=")
        if self._is_long_with_one_dash(name):
            name = "-" + name
        if name.startswith("--"):
            return [(self._expand(name), value if equals else None)]
        return self._split_short(word) or [(word, None)]

    def _is_long_with_one_dash(self, name: str) -> bool:
        """npm reads `-registry` as `--registry`."""
        if not self._booleans or len(name) <= 3 or name.startswith("--"):
            return False
        return self._expand("-" + name) in self._long

    def _split_short(self, word: str) -> list[tuple[str, str | None]]:
        """The options in a word such as `-Ur`, `-rfile` or `-g=false`."""
        name, equals, value = word.partition("=")
        options: list[tuple[str, str | None]] = []
        for end, letter in enumerate(name[1 : 1 + _MAX_SHORT_OPTIONS], start=2):
            option = "-" + letter
            is_last = end == len(name)
            if option in self.valued and (is_last or not self._booleans):
                options.append((option, word[end:].removeprefix("=") or None))
                break
            options.append((option, value if equals and is_last else None))
        return options

    def _expand(self, name: str) -> str:
        if not self._long or name in self._long:
            return name
        longer = [option for option in self._long if option.startswith(name)]
        return longer[0] if len(longer) == 1 else name


def verb_place(arguments: Arguments, verbs: Collection[str], others: Collection[str]) -> int:
    """The index of the operand that is the verb.

    In `pip --new value install`, an option that we do not know may take a value, so such an
    operand is skipped in search of one of `verbs`. One of `others` ends the search.
    """
    bare = (o for o in arguments.options if o.value is None and o.name not in _COMMON_FLAGS)
    after_an_option = {option.end for option in bare if option.name.startswith("--")}
    for index, (operand, place) in enumerate(
        zip(arguments.operands, arguments.places, strict=True)
    ):
        if operand in verbs:
            return index
        if operand in others or place not in after_an_option:
            break
    return 0


def without(argv: Sequence[str], arguments: Arguments, *names: str) -> list[str]:
    """The words of all options, except those called one of `names`."""
    dropped = {option.start for option in arguments.options if option.name in names}
    spans = {(o.start, o.end) for o in arguments.options if o.start not in dropped}
    return [word for start, end in sorted(spans) for word in argv[start:end]]
