"""What the text itself tells about its variables."""

from __future__ import annotations

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from types import MappingProxyType

from .syntax import HOLE, HOLES, ITEM, OUTPUT, SPLIT, UNKNOWN, Command, TooComplex, Word

MAX_VALUE = 4096
_MAX_CANDIDATES = 8
_GIVEN: Mapping[str, str] = MappingProxyType({"IFS": " ", "SHELL": "bash", "BASH": "bash"})


class Variables(ABC):
    """The variables of one walk, and its budget of work.

    A variable keeps every value it was given, since branches and loops are not followed.
    """

    def __init__(self, cwd: str | None, length: int) -> None:
        self.variables: dict[str, list[str]] = {}  # latest value first
        self.substitutions: list[list[Command]] = []
        self.places = [cwd] if cwd else []  # directories visited, latest last
        self._budget = 8 * length + 100_000  # keeps the work linear in the length

    @abstractmethod
    def output(self, commands: Sequence[Command]) -> str | None:
        """What `commands` print, as far as their text shows it."""

    def spend(self, amount: int) -> None:
        """Count work, in about one unit for each character; raises TooComplex past the budget."""
        self._budget -= amount
        if self._budget < 0:
            raise TooComplex("it expands to too much text")

    def set_arguments(self, arguments: Sequence[str], earlier: Sequence[str] = ()) -> None:
        """Set `$1` to `$9`, `$@` and `$*`. `earlier` holds other values that `$@` may have."""
        for index in range(9):
            self.variables[str(index + 1)] = list(arguments[index : index + 1])
        listed = "".join(ITEM + argument for argument in arguments)
        self.spend(len(listed))
        self.variables["@"] = [listed, *earlier] if arguments else list(earlier)
        self.variables["*"] = [value[1:].replace(ITEM, " ") for value in self.variables["@"]]

    def shift(self, count: str) -> None:
        """Apply the `shift` builtin."""
        if (earlier := self.variables.get("@")) and len(count) == 1 and count in "123456789":
            rest = earlier[0].split(ITEM)[1 + int(count) :]
            self.set_arguments(rest, earlier[: _MAX_CANDIDATES - 1])

    def assign(self, assignment: str) -> None:
        """Apply `NAME=value` or `NAME+=value`."""
        name, _, value = assignment.partition("=")
        if name.endswith("+"):
            name = name[:-1]
            value = f"{HOLE}{name}{SPLIT}{value}"
        if HOLE in value:
            value = HOLES.sub(lambda hole: self._known(hole, 0, outputs=False), value)
        earlier = self.variables.get(name, [])[: _MAX_CANDIDATES - 1]
        self.variables[name] = [value if len(value) <= MAX_VALUE else UNKNOWN, *earlier]

    def assign_each(self, assignments: Sequence[str]) -> None:
        """Apply a loop's header. One unknown value stands for those that there is no room for."""
        name = assignments[0].partition("=")[0]
        listed = self.expand([Word(each.partition("=")[2], -1, -1) for each in assignments], 0)
        values = [word.text for word in listed]
        if len(values) > _MAX_CANDIDATES:
            values = [UNKNOWN, *values[1 - _MAX_CANDIDATES :]]
        for value in values:
            self.assign(f"{name}={value}")

    def choices(self, words: Sequence[Word]) -> int:
        """How many readings the first words have, from variables with several values."""
        holes = (hole for word in words[:3] for hole in HOLES.finditer(word.text))
        return max([1, *(len(self._candidates(hole[1])) for hole in holes)])

    def text(self, text: str) -> str:
        """The text with the latest known value in each hole."""
        return self._filled(text, 0).replace(ITEM, " ") if HOLE in text else text

    def readings(self, text: str) -> list[str]:
        """The text once for each choice of values for its holes."""
        choices = range(self.choices([Word(text, -1, -1)]))
        return [self._filled(text, choice).replace(ITEM, " ") for choice in choices]

    def _filled(self, text: str, choice: int) -> str:
        for _variables_then_outputs in range(2):
            text = HOLES.sub(lambda hole: self._known(hole, choice), text)
        return text

    def expand(self, words: Sequence[Word], choice: int) -> list[Word]:
        """The words with each variable's value number `choice` filled in, split as bash would."""
        expanded = []
        for word in words:
            value = self._filled(word.text, choice) if HOLE in word.text else word.text
            if value == word.text:
                expanded.append(word)
                continue
            parts = value.removeprefix(ITEM).split(ITEM)
            if SPLIT in word.text:
                parts = " ".join(parts).split()
            expanded += [Word(p, -1 if i else word.start, word.end) for i, p in enumerate(parts)]
        return expanded

    def _candidates(self, name: str) -> list[str]:
        """The values that a hole's variable can have, latest first."""
        name, _, default = name.partition("=")
        if name[1:2] == ":" and name[2:].isdecimal():  # ${@:2}
            lists = (value.split(ITEM)[int(name[2]) :] for value in self.variables.get("@", []))
            return [ITEM.join(items) for items in lists]
        known = self.variables.get(name) or ([_GIVEN[name]] if name in _GIVEN else [])
        if not known and name in ("HOME", "PWD") and self.places:
            return [os.path.expanduser("~") if name == "HOME" else self.places[-1]]
        return [*known, UNKNOWN, default.replace(ITEM, " ")] if default else known

    def _known(self, hole: re.Match[str], choice: int, outputs: bool = True) -> str:
        """The value of a hole, or the hole itself if that is not known."""
        name, value = hole[1], None
        if name.startswith(OUTPUT):
            commands = self._substituted(name) if outputs and name[1:2] != OUTPUT else []
            if len(unpiped(commands)) == 1:  # of `a && b || c`, nobody knows which will print
                value = self.output(commands)
                value = value and value.rstrip("\n")
            self.spend(len(commands))
        elif candidates := self._candidates(name):
            value = candidates[min(choice, len(candidates) - 1)]
        if value is None:
            return hole[0]
        self.spend(len(value))
        return value

    def _substituted(self, name: str) -> list[Command]:
        index = name.lstrip(OUTPUT)
        known = index.isdecimal() and len(index) < 9 and int(index) < len(self.substitutions)
        return self.substitutions[int(index)] if known else []


def unpiped(commands: Sequence[Command]) -> list[Command]:
    """Those whose output goes neither into a pipe nor into another substitution."""
    outermost = min((len(command.scope) for command in commands), default=0)
    feeders = {id(feeder) for command in commands for feeder in command.piped_from}
    return [c for c in commands if len(c.scope) == outermost and id(c) not in feeders]
