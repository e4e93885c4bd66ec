"""Finds the files that a script or a recipe may run. Nothing is parsed: any word may name one."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from glob import glob, iglob
from itertools import islice

from ..managers import files
from ..managers.task_runners import RUNNERS
from ..shell.files import OWN_PROGRAMS
from . import modules
from .git import hooks_of

_MAX_FOLDERS = 512  # that one text names
_MAX_MATCHES = 4096  # of one pattern
_MAX_STARS = 3  # in one path
_OTHER_RUNNERS = re.compile(
    rf"(?:(?<![\w./-])|(?<=bin/)|(?<=:-))({'|'.join(n for n, r in RUNNERS.items() if r.recipes)})"
    r"""(?![^\s"'`;&|)}\]])"""
)
_RECIPES_OF_A_FOLDER = re.compile(
    r"(?i)(?:gnu)?makefile.*|\.?justfile|mod\.just|taskfile\..*|cmakelists.txt"
)
_VARIABLE = re.compile(r"\$+[({][^(){}]*[)}]|\$+[\w@]+|\{\{[^{}]*\}\}")  # $(A), $A and {{a}}
_MODULE = re.compile(r"""-m["', ]+([\w.]+)""")
_SUBSTITUTED = re.compile(r"\$\(([^()/ ]*+[/ ][^()]*+)\)")  # a command, or a function of make's
_LOOPED = re.compile(r"\bfor \w+ in ([^;\n]*)")
_OF_JUST = re.compile(r"\bjust +([\w./-]{1,200})/")  # the folder in `just web/deps`
_FOUND = re.compile(r"""-name ["']?([\w.-]+)["']? """)  # by `find`
_GIT = re.compile(r"\bgit +([a-z-]+)")
_HOME = re.compile(r"\$+[({]?HOME\b[)}]?")
_FROM_THE_ROOT = re.compile(r"(?<![\w.:/*)}-])~?/[\w.@+-][\w./@+-]*")
_OF_THE_SYSTEM = re.compile(r"/(?:usr|s?bin|lib\w*|etc|dev|proc|sys|nix)(?:/|$)")
_QUOTED = re.compile(r"""["']([\w./~@+ -]{1,200})["']""")
_ESCAPED = re.compile(r"(?<![\w./-])[\w./-]++(?:\\ [\w./-]++)+")
_SOURCED = re.compile(
    r"""(?:^|[;&|(]|\b(?:then|do))[ \t]*+(?:\.|source) +["']?([^\s;&|"')]+)""", re.M
)
# The patterns that are worth a look.
_NARROW = re.compile(r"^@?[\w.][\w.-]*/.*\*|\*.*(?:\.mk|\.(?:ba)?sh|/Makefile)$")
_ANY = re.compile(".*")
_WORD = re.compile(r"(?<![\w./*@+-])[\w./*@+-]{1,1024}+(?![\w./*@+-])")  # no path is longer
# A word is followed if it has no extension, or that of a script or of recipes.
_FOLLOWED = re.compile(
    r"(?:.*/)?(?:\.?[^./]+|\.\.|[Mm]akefile.*"
    r"|.*\.(?:mk|mak|c?make|inc|in|just|(?:ba|z)?sh|py|[cm]?[jt]s))"
)
# Outside a loop, a pattern for Python's or Node's files is one for a linter or the like.
_OF_A_PATTERN = re.compile(r"(?:.*/)?(?:[^./]+|[Mm]akefile.*|.*\.(?:mk|just|(?:ba|z)?sh))")
# On a line such as `include *.cfg` or `web: web/tasks.yml`, every word is followed, and globs too.
_INCLUDES = re.compile(r"\s*(?:[-s]?include|import|mod|(?:- +)?[\w-]*:? *\S+\.ya?ml|includes *=)\b")


def leads_to(text: str, cwd: str, starts: set[str]) -> set[str]:
    """The files that a text names from one of `starts`, and those of its task runners and hooks."""
    found = set(_named(text, starts))
    for name in set(_OTHER_RUNNERS.findall(re.sub(r"\$\{?MAKE\b", " make", text))):
        found.update(path for folder in starts for path in usual_files(name, folder))
    for verb in set(_GIT.findall(text)):
        found.update(hooks_of(["git", verb], cwd))
    return found


def usual_files(runner: str, folder: str) -> list[str]:
    """The files in a folder from which a task runner takes its recipes."""
    names = (
        name for each in RUNNERS[runner].recipes.split() for name in glob(each, root_dir=folder)
    )
    return [path for name in names for path in _files_in(f"{folder}/{name}")]


def _files_in(path: str) -> list[str]:
    return [f"{top}/{name}" for top, _, names in os.walk(path) for name in names] or [path]


def _named(text: str, starts: set[str]) -> Iterator[str]:
    """The scripts and recipes that a text names: from these folders, or from one that it names."""
    names = _Names(text)
    paths = {path for folder in starts for path in names.paths_in(folder)}
    paths.update(names.absolute(), names.programs())
    folders = sorted(filter(os.path.isdir, paths))
    for folder in islice(folders, _MAX_FOLDERS):  # it grows, as for `join("a", "b", "c.sh")`
        found = set(names.paths_in(folder)) - paths
        inner = (f"{folder}/{name}" for name in names.quoted)
        folders += sorted(filter(os.path.isdir, found.intersection(inner))) if found else ()
        paths |= found
    if not (_OTHER_RUNNERS.search(text) or "MAKE" in text):  # a mere `cd ..` runs no recipes
        paths -= {p for p in paths for start in starts if start.startswith(f"{p}/")}
    for path in paths:
        yield from _readable(path)


class _Names:
    """The words of a text that may name a script, recipes or a folder."""

    def __init__(self, text: str) -> None:
        text = "\n".join([text, *_SUBSTITUTED.findall(text)])
        # A variable in a path may stand for any name, or for the way to the folder.
        filled = _VARIABLE.sub("*", _HOME.sub("~", text))
        words, included = _words(text)
        names = {word for word in words if "*" not in word}
        self.quoted = set(_QUOTED.findall(filled))
        names.update(self.quoted, _OF_JUST.findall(text), modules.loaded_by_node(text))
        names.update(word.replace("\\", "") for word in _ESCAPED.findall(filled))
        names.update(name for each in _MODULE.findall(text) for name in modules.of_python(each))
        looped = _WORD.findall(" ".join(_LOOPED.findall(_VARIABLE.sub("", text))))
        sourced = (each for each in _SOURCED.findall(filled) if each.strip("*/"))

        # Each with the files that count. One listing of a folder rules out most of them.
        self._by_first_part: dict[str, dict[str, re.Pattern[str]]] = {}
        self._add(filter(_NARROW.search, _WORD.findall(filled)), _OF_A_PATTERN)
        self._add([*names, *(word for word in looped if "*" in word)], _FOLLOWED)
        found = (f"{up}{name}" for name in _FOUND.findall(text) for up in ("*/", "*/*/"))
        self._add(found, _OF_A_PATTERN)
        self._add([*sourced, *included, *(f"{word}.just" for word in included)], _ANY)
        self._add(_FROM_THE_ROOT.findall(filled), _FOLLOWED)

    def _add(self, words: Iterable[str], counted: re.Pattern[str]) -> None:
        for word in set(words):
            word = re.sub(r"\*+", "*", word.lstrip("@")).removeprefix("./")
            word = word[1:] if word.startswith("/*") else word  # as in `"$ROOT"/*`
            word = os.path.expanduser(word) if word.startswith("~/") else word
            if word.count("*") <= _MAX_STARS and word.strip("/") and not _OF_THE_SYSTEM.match(word):
                for name in {word, word.removeprefix("*/") or word}:
                    first = name.partition("/")[0]
                    self._by_first_part.setdefault("*" if "*" in first else first, {})[
                        name
                    ] = counted

    def absolute(self) -> list[str]:
        """Where the names lead that need no folder to start from."""
        return self._paths("/", [""])

    def programs(self) -> list[str]:
        """The user's own programs among them."""
        folders = map(os.path.expanduser, OWN_PROGRAMS)
        return [path for each in folders for path in self._paths(each, files.names(each))]

    def paths_in(self, folder: str) -> list[str]:
        """Where the others lead from `folder`."""
        return self._paths(folder, ["..", "*", *files.names(folder)])

    def _paths(self, folder: str, first_parts: list[str]) -> list[str]:
        paths = []
        for first in first_parts:
            for word, counted in self._by_first_part.get(first, {}).items():
                matches = iglob(word, root_dir=folder) if "*" in word else [word]
                for name in islice(matches, _MAX_MATCHES):
                    path = os.path.normpath(os.path.join(folder, name))
                    is_a_script = name == word and _has_a_shebang(path)
                    if counted.fullmatch(name) or is_a_script or os.path.isdir(path):
                        paths.append(path)
        return paths


def _words(text: str) -> tuple[set[str], set[str]]:
    """The words of the ordinary lines, and those of the lines that include other files."""
    words, included = set[str](), set[str]()
    for line in _VARIABLE.sub("", text.replace("\\\n", " ")).splitlines():
        # A word that starts with a slash has most often lost a variable, as in `$(ROOT)/x.sh`.
        found = (word.lstrip("@/").removeprefix("./") for word in _WORD.findall(line))
        (included if _INCLUDES.match(line) else words).update(found)
    return words, included


def _readable(path: str) -> list[str]:
    """A folder's recipes, or the file itself unless it is a compiled program or plain prose."""
    if os.path.isdir(path):
        names = filter(_RECIPES_OF_A_FOLDER.fullmatch, files.names(path))
        return [f"{path}/{name}" for name in names]
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return []
    name = os.path.basename(path)
    is_code = "." in name or _RECIPES_OF_A_FOLDER.fullmatch(name) or _has_a_shebang(path)
    return [path] if is_code else []


def _has_a_shebang(path: str) -> bool:
    if os.path.isfile(path):
        with suppress(OSError), open(path, "rb") as file:
            return file.read(2) == b"#!"
    return False
