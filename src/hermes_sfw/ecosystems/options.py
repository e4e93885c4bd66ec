"""Splits a manager's arguments into options and operands."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import NamedTuple

_COMMON_FLAGS = frozenset(
    "--silent --quiet --verbose --recursive --parallel --stream --if-present --json".split()
)


class Option(NamedTuple):
    name: str
    value: str | None
    start: int
    end: int


class Arguments(NamedTuple):
    options: tuple[Option, ...]
    operands: tuple[str, ...]
    places: tuple[int, ...]  # each operand's index

    def has(self, *names: str) -> bool:
        return any(o.name in names and o.value != "false" for o in self.options)

    def values(self, *names: str) -> list[str]:
        return [o.value for o in self.options if o.name in names and o.value is not None]

    def last(self, *names: str) -> str:
        return "".join(self.values(*names)[-1:])

    def operand(self, index: int) -> str:
        return self.operands[index] if index < len(self.operands) else ""


class Grammar:
    """`valued` options take a value. With `flags`, long options may be abbreviated."""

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
            following = argv[index] if index < len(argv) else None
            if value is None and following is not None and self._takes(name, following):
                value, index = following, index + 1
            options += [Option(*pair, start, index) for pair in (*flags, (name, value))]
        places = places[:limit]
        return Arguments(tuple(options), tuple(argv[place] for place in places), tuple(places))

    def _takes(self, name: str, following: str) -> bool:
        if name in self.valued:
            return True
        words = ("true", "false", "always") if name == "--color" else ("true", "false")
        return self._booleans and following in words

    def _split(self, word: str) -> list[tuple[str, str | None]]:
        name, equals, value = word.partition("=")
        if self._booleans and len(name) > 3 and name[1] != "-":  # npm's `-registry`
            name = "-" + name if self._expand("-" + name) in self._long else name
        if name.startswith("--"):
            return [(self._expand(name), value if equals else None)]
        options: list[tuple[str, str | None]] = []
        for index, letter in enumerate(name[1:20], 2):
            if "-" + letter in self.valued and not (self._booleans and name[index:]):
                return [*options, ("-" + letter, word[index:].removeprefix("=") or None)]
            options.append(("-" + letter, value if equals and index == len(name) else None))
        return options or [(word, None)]

    def _expand(self, name: str) -> str:
        if not self._long or name in self._long:
            return name
        longer = [option for option in self._long if option.startswith(name)]
        return longer[0] if len(longer) == 1 else name


def verb_place(arguments: Arguments, verbs: Collection[str], others: Collection[str]) -> int:
    """Which operand is the verb. An unknown option's value must not hide it."""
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
    """The options' own words, less those called `names`."""
    dropped = {option.start for option in arguments.options if option.name in names}
    spans = {(o.start, o.end) for o in arguments.options if o.start not in dropped}
    return [word for start, end in sorted(spans) for word in argv[start:end]]
