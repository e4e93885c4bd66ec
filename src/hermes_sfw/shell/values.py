"""What the text itself tells about its variables, substitutions and files."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from itertools import islice
from types import MappingProxyType

from .files import read_script
from .syntax import HOLE, HOLES, ITEM, OUTPUT, SPLIT, UNKNOWN, Command, TooComplex, Word
from .words import unescape

_MAX_VALUE = 4096
_MAX_CANDIDATES = 8
_MAX_MATCHES = 400
_PATTERN = re.compile(r"[*?[]")
_MAX_INDIRECTION = 8
_MAX_LEVELS = 64  # of folders above a directory
_FORMAT = re.compile(r"%[-\d.]*[sbq]")
_BEYOND_A_HOLE = re.compile("[\1\2]/([^\0\1\2]*+)\\Z")
_GIVEN: Mapping[str, str] = MappingProxyType({"IFS": " ", "SHELL": "bash", "BASH": "bash"})
_PRINTERS = "echo printf cat tee which command dirname pwd ls find git".split()
_NOT_ONLY_PATHS = frozenset({"-printf", "-exec", "-execdir"})
_RECIPES = re.compile(r"(?i)(?:make|just|task)file[^/]*$|\.mk$|mise\.toml$")
_WRITES = (">", ">>", ">|", "1>", "1>>", "&>")


class Values:
    """The variables, directories and files of one walk, and its budget of work.

    A variable keeps every value it was given, since branches and loops are not followed.
    """

    def __init__(self, cwd: str | None, length: int) -> None:
        self.variables: dict[str, list[str]] = {}  # latest value first
        self.substitutions: list[list[Command]] = []
        self.places = [cwd] if cwd else []  # directories visited, latest last
        self.entered: list[str] = []  # the target of every `cd`, also of those that are undone
        self._budget = 8 * length + 100_000  # keeps the work linear in the length
        self._local = cwd is not None
        self._stored: dict[str, str | None] = {}  # the files that have been read, by path
        self._written: dict[str, list[Command]] = {}  # the commands that write each path
        self._uncertain: set[str] = set()  # places where a `cd` may have led elsewhere
        self.has_brought_files = False  # an earlier command may have, as `git clone` does
        self._indirection = 0  # how many calls of `output` are under way

    @property
    def cwd(self) -> str | None:
        """The current directory, which may hold holes; None where files cannot be seen."""
        return self.places[-1] if self.places else None

    @property
    def last_known_directory(self) -> str:
        """The latest directory whose whole path is known, or ""."""
        for place in reversed(self.places):
            if HOLE not in place:
                return place
        return ""

    @property
    def has_written_recipes(self) -> bool:
        """Whether an earlier command of the text writes a Makefile or the like."""
        return any(_RECIPES.search(path) for path in self._written)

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
        self.variables[name] = [value if len(value) <= _MAX_VALUE else UNKNOWN, *earlier]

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
            if len(_unpiped(commands)) == 1:  # of `a && b || c`, nobody knows which will print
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

    def output(self, commands: Sequence[Command]) -> str | None:
        """What `commands` print, as far as their text shows it."""
        if not commands or self._indirection > _MAX_INDIRECTION:
            return None
        self.spend(len(commands))
        self._indirection += 1
        try:
            printed = [self._printed(command) for command in _unpiped(commands)]
        finally:
            self._indirection -= 1
        known = [text for text in printed if text is not None]
        self.spend(sum(map(len, known)))
        return "".join(known) if known else None

    def _printed(self, command: Command) -> str | None:
        if not command.words:  # the redirections of a compound command
            return self.output(command.piped_from)
        name = os.path.basename(command.words[0].text)
        if name not in _PRINTERS:
            return None
        self.spend((command.end - command.start) // 8)
        arguments = [self.text(word.text) for word in command.words[1:]]
        if name == "echo":
            return _echo(arguments)
        if name == "printf":
            return _printf(arguments, self.spend)
        if name == "cat":
            return self._cat(command, _operands(arguments))
        if name == "tee":
            return self.stdin(command)
        if name in ("ls", "find"):  # paths, whichever they are
            return f"./{UNKNOWN}" if _NOT_ONLY_PATHS.isdisjoint(arguments) else None
        if name == "git":
            return self._top() if arguments == ["rev-parse", "--show-toplevel"] else None
        if name == "pwd":
            return self.cwd
        return _printed_path(name, arguments)

    def _top(self) -> str | None:
        """The top of the repository around the current directory."""
        folder = self.cwd if self.cwd and not self.is_unseen(".") else ""
        while folder and not os.access(f"{folder}/.git", os.F_OK):
            folder = folder.rpartition("/")[0]
        return folder or None

    def _cat(self, command: Command, paths: Sequence[str]) -> str | None:
        if not paths:
            return self.stdin(command)
        return "".join(self.read(path) or "" for path in paths) or None

    def stdin(self, command: Command) -> str | None:
        """What the command reads on standard input, if the text shows it."""
        for redirect in reversed(command.redirects):
            if redirect.operator.lstrip("0").startswith("<<"):
                return self.text(redirect.target.text) + "\n"
            if redirect.operator.lstrip("0") == "<":
                return self.read(redirect.target.text)
        return self.output(command.piped_from)

    def note_writes(self, command: Command) -> None:
        """Remember the files that the command writes, since a later one may run them."""
        for redirect in command.redirects:
            if redirect.operator in _WRITES:
                self._note_write(command, redirect.target.text, redirect.operator.endswith(">>"))
        if command.words and command.words[0].text == "tee":
            arguments = [word.text for word in command.words[1:]]
            appends = "-a" in arguments
            for path in arguments:
                self._note_write(command, path, appends)

    def _note_write(self, command: Command, target: str, appends: bool) -> None:
        if target != "/dev/null":
            writers = self._written.setdefault(self.path(target), [])
            if not appends and not command.depth:
                writers.clear()
            writers.append(command)

    def move(self, builtin: str, target: str) -> None:
        """Apply `cd`, `pushd` or `popd`."""
        places = self.places
        if len(places) == 1 and (builtin == "popd" or target == "-"):
            self.places = [*places, UNKNOWN]  # back to where an earlier command was
        elif builtin == "popd":
            self.places = places[:-1]
        elif places:
            place = places[-2] if target == "-" else self.path(target)
            is_open = self._is_uncertain(target) and place not in places  # unlike `cd ..`
            if is_open or (HOLE in target and len({*self.readings(target)}) > 1):
                self._uncertain.add(place)
            self.places = [*places[-8:], place]
        self.entered += self.places[-1:]

    def path(self, name: str, directory: str | None = None) -> str:
        """The path of `name` from `directory`, which by default is the current one."""
        name = self.text(name)
        if name.startswith("~/"):
            name = os.path.expanduser("~") + name[1:]
        if directory is None:
            directory = self.cwd or ""
        path = name if name.startswith("/") or not directory else f"{directory}/{name}"
        if len(path) > _MAX_VALUE:
            return UNKNOWN
        return path if HOLE in path else os.path.normpath(path)

    def is_unseen(self, name: str) -> bool:
        """Whether only the running command can tell which file or folder this is."""
        path = self.path(name)
        if self.output(self._written.get(path, [])) is not None:
            return False
        if HOLE in path or self._is_uncertain(name):
            return True
        may_come = self.has_brought_files or path in self._written or _PATTERN.search(path)
        return bool(may_come) and not os.access(path, os.F_OK)

    def _is_uncertain(self, name: str) -> bool:
        return self.cwd in self._uncertain and not self.text(name).startswith(("/", "~"))

    def matches(self, name: str) -> list[str]:
        """The paths that a pattern matches now. For any other name, or too many, it is itself."""
        cwd, text = self.cwd or "", os.path.expanduser(name) if name[:2] == "~/" else name
        if not (_PATTERN.search(text) and cwd) or HOLE in cwd + text or text.count("*") > 3:
            return [name]
        if os.access(self.path(name), os.F_OK):  # such as `[id]/run.sh`
            return [name]
        from glob import iglob

        found = list(islice(iglob(text, root_dir=cwd), _MAX_MATCHES + 1))
        self.spend(len(found))
        return sorted(found) if 0 < len(found) <= _MAX_MATCHES else [name]

    def may_match_more(self, pattern: str) -> bool:
        """Whether earlier commands may add to what a pattern matches now."""
        from fnmatch import filter as matching

        self.spend(len(self._written))
        return self.has_brought_files or bool(matching(self._written, self.path(pattern)))

    def read(self, name: str) -> str | None:
        """A file's text, as it is on disk or as earlier commands write it."""
        found = self.find(name)
        return found and found[1]

    def nearest(self, directory: str, name: str) -> tuple[str, str] | None:
        """The file called `name` in `directory` or above it."""
        if not self._local:
            return None
        for _level in range(_MAX_LEVELS):
            path = f"{directory}/{name}"
            if path in self._written or os.access(path, os.F_OK):
                return self.find(path)
            if not directory:
                break
            directory = directory.rpartition("/")[0]
        return None

    def find(self, name: str) -> tuple[str, str] | None:
        """A file's path and text. A `cd` may fail or be unknown, so earlier places count too."""
        if (hole := HOLES.fullmatch(name)) and hole[1].startswith(2 * OUTPUT):
            printed = self.output(self._substituted(hole[1]))
            return None if printed is None else ("", printed)
        directories = list(reversed(self.places[-4:])) or [""]
        folder_is_unknown = HOLE in directories[0]
        if beyond := _BEYOND_A_HOLE.search(self.text(name)):  # as in `$DIR/setup.sh`
            name, folder_is_unknown = beyond[1], True
        if folder_is_unknown:  # it may be the folder of `$0`
            folders = map(os.path.dirname, self.variables.get("0", []))
            directories += (self.path(folder, self.last_known_directory) for folder in folders)
        for directory in directories:
            path = self.path(name, directory)
            if (text := self._contents(path)) is not None:
                return path, text
        return None

    def _contents(self, path: str) -> str | None:
        """What is on disk at `path`, with what earlier commands write there."""
        if self._local and HOLE not in path and path not in self._stored:
            self._stored[path] = read_script(path)
            self._budget += 8 * len(self._stored[path] or "")  # once, however often it runs
        stored = self._stored.get(path)
        writers = self._written.get(path, [])
        written = self.output(writers)
        if written is None:
            return stored
        stored = stored or ""
        self.spend(len(stored))
        if any(redirect.operator == ">" for redirect in writers[0].redirects):
            return written
        return f"{stored}\n{written}"


def _unpiped(commands: Sequence[Command]) -> list[Command]:
    """Those whose output goes neither into a pipe nor into another substitution."""
    outermost = min((len(command.scope) for command in commands), default=0)
    feeders = {id(feeder) for command in commands for feeder in command.piped_from}
    return [c for c in commands if len(c.scope) == outermost and id(c) not in feeders]


def _operands(arguments: Sequence[str]) -> list[str]:
    return [argument for argument in arguments if not argument.startswith("-")]


def _printed_path(program: str, arguments: Sequence[str]) -> str | None:
    """What `dirname`, `which` or `command -v` prints. A program's name stands for its path."""
    operands = _operands(arguments)
    if not operands:
        return None
    if program == "dirname":
        return os.path.dirname(operands[0]) or "."
    return operands[0] if program == "which" or "-v" in arguments else None


def _echo(arguments: Sequence[str]) -> str:
    flags = ""
    if arguments and arguments[0] in ("-e", "-n", "-en", "-ne"):
        flags, *arguments = arguments
    line = " ".join(arguments)
    if "e" in flags:
        line = unescape(line)
    return line + "\n"


def _printf(arguments: Sequence[str], spend: Callable[[int], None]) -> str | None:
    if arguments and arguments[0] == "--":
        arguments = arguments[1:]
    if not arguments:
        return None
    template, rest, printed = unescape(arguments[0]), list(reversed(arguments[1:])), []
    while True:
        spend(len(template))
        text, used = _FORMAT.subn(lambda _: rest.pop() if rest else "", template)
        printed.append(text)
        if not rest or not used:
            return "".join(printed)
