"""The directories and files that the text uses, as its earlier commands leave them."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from itertools import islice

from .files import A_SCRIPT, MAX_BYTES, OWN_PROGRAMS, read_script
from .syntax import HOLE, HOLES, OUTPUT, UNKNOWN, Command
from .variables import MAX_VALUE, Variables

_MAX_MATCHES = 400
_MAX_LEVELS = 64  # of folders above a directory, and on PATH
_PATTERN = re.compile(r"[*?[]")
_BEYOND_A_HOLE = re.compile("[\1\2]/([^\0\1\2]*+)\\Z")
_RECIPES = re.compile(r"(?i)(?:make|just|task)file[^/]*$|\.mk$|mise\.toml$")
_OF_OTHERS = re.compile(r"^/(?:usr/)?s?bin/|/shims/")  # the system's, and a version manager's
_BUILTINS = frozenset("""
    . : [ alias bg bind break builtin caller cd command compgen complete compopt continue declare
    dirs disown echo enable eval exec exit export false fc fg getopts hash help history jobs kill
    let local logout mapfile popd printf pushd pwd read readarray readonly return set shift shopt
    source suspend test times trap true type typeset ulimit umask unalias unset wait
""".split())
_WRITES = (">", ">>", ">|", "1>", "1>>", "&>")


class Disk(Variables):
    """The part of a walk's values that knows its files.

    A file `is_unseen` if there is nothing to read yet. If it `may_have_changed`, what can be read
    now may not be what will run.
    """

    def __init__(self, cwd: str | None, length: int) -> None:
        super().__init__(cwd, length)
        self.entered: list[str] = []  # the target of every `cd`, also of those that are undone
        self._local = cwd is not None
        self._stored: dict[str, str | None] = {}  # the files that have been read, by path
        self._written: dict[str, list[Command]] = {}  # the commands that write each path
        self._replaced: set[str] = set()  # files and folders that get what the text does not show
        self._on_path: dict[tuple[object, ...], str] = {}  # the answers of `on_path`
        self._uncertain: set[str] = set()  # places where a `cd` may have led elsewhere
        self.has_written_recipes = False  # an earlier command writes a Makefile or the like
        self.has_brought_files = False  # an earlier command may have, as `git clone` does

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
        if len(path) > MAX_VALUE:
            return UNKNOWN
        return path if HOLE in path else os.path.normpath(path)

    def top(self, start: str = ".") -> str | None:
        """The top of the repository around a directory."""
        folder = self.path(start) if self.cwd and not self.is_unseen(start) else ""
        while folder and not os.access(f"{folder}/.git", os.F_OK):
            folder = folder.rpartition("/")[0]
        return folder or None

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
            self.has_written_recipes |= bool(_RECIPES.search(path := self.path(target)))
            writers = self._written.setdefault(path, [])
            if not appends and not command.depth:
                writers.clear()
            writers.append(command)

    def note_replaced(self, name: str) -> None:
        """Remember a file or a folder that gets what the text does not show."""
        self._replaced.add(self.path(name))

    def may_exist(self, name: str) -> bool:
        """Whether there may be such a file by now."""
        path = self.path(name)
        return path in self._written or self.is_unseen(name) or os.path.lexists(path)

    def is_unseen(self, name: str) -> bool:
        """Whether only the running command can tell which file or folder this is."""
        path = self.path(name)
        if self.output(self._written.get(path, [])) is not None:
            return False
        if HOLE in path or self._is_uncertain(name):
            return True
        may_come = self.has_brought_files or self.may_have_changed(name) or _PATTERN.search(path)
        return bool(may_come) and not os.access(path, os.F_OK)

    def _is_uncertain(self, name: str) -> bool:
        return self.cwd in self._uncertain and not self.text(name).startswith(("/", "~"))

    def may_have_changed(self, name: str) -> bool:
        """Whether an earlier command may replace this file with one that the text does not show."""
        path = self.path(name)
        if path in self._written and self.output(self._written[path]) is None:
            return True
        while self._replaced and path and path not in self._replaced:
            path = path.rpartition("/")[0]
        return path in self._replaced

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

    def on_path(self, name: str, command: Command) -> str:
        """The user's own script that a bare name may start; empty if there is none."""
        if not self.places or name in _of_the_system():
            return ""
        words = (*command.assignments, *command.words[1:4])  # the latter for `env`
        lists = [word.text[5:] for word in words if word.text.startswith("PATH=")]
        lists += self.variables.get("PATH", ())[:1]
        key = (name, self.places[-1], len(self._written), len(self._replaced), *lists)
        if key not in self._on_path:
            others = os.get_exec_path() if A_SCRIPT.search(name) else ()
            folders = self.text(":".join([*lists, *OWN_PROGRAMS, *others])).split(":")
            self._on_path[key] = self._first_script(name, folders[:_MAX_LEVELS])
        return self._on_path[key]

    def _first_script(self, name: str, folders: Sequence[str]) -> str:
        for folder in folders:
            path = self.path(f"{folder}/{name}")
            if HOLE in path or _OF_OTHERS.search(path):
                continue
            is_there = os.access(path, os.X_OK) and os.path.isfile(path)
            if is_there and os.path.getsize(path) > MAX_BYTES:  # a packed program
                break
            if is_there or path in self._written or path in self._replaced:
                return path
        return ""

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


@cache
def _of_the_system() -> frozenset[str]:
    """The names of its programs and of the shell's. Most commands have one, and need no search."""
    with suppress(OSError):
        return _BUILTINS.union(os.listdir("/usr/bin"))
    return _BUILTINS
