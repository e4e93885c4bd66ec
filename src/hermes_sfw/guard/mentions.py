"""The one test for a task: does a text, or a file that it leads to, mention a manager?

Nothing is parsed. Any word that names a script, an included file or a folder with recipes is
searched too.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from glob import glob

from ..managers import BY_PROGRAM, files, recognise
from ..managers.model import Kind, Operation
from ..managers.task_runners import RUNNERS
from ..shell.carriers import SHELLS
from . import modules
from .git import hooks_of, top_of
from .names import MANAGERS, STARTS_A_PROCESS, names_manager

_MAX_FILES = 512  # past either limit, the recipes are taken to mention one
_MAX_CHARACTERS = 8_000_000
_MAX_STARS = 3  # in one path
_WITH_IMPORTS = (".py", ".js", ".mjs", ".cjs", ".ts")

_INSTALLERS = [name for name, runner in RUNNERS.items() if not (runner.recipes or runner.only)]
_FRONT_ENDS = "ni|nci|nlx|nr|turbo|lerna|run-[sp]|npm-run-all2?|node --run"
# Task runners that always install, `python -m build`, and a variable such as `$(CARGO)`.
_TOOLS = re.compile(
    rf"(?<![\w-])(?:{'|'.join(_INSTALLERS)}|pre_commit|piptools|{_FRONT_ENDS})(?![\w-])"
    rf"|npm_execpath|-m[\"', ]*build\b|\$[({{]?(?:{'|'.join(MANAGERS).upper()})\b"
)
# These are common words, or have uses that download nothing, so the words after them decide.
_BY_VERB = [name for name, owner in BY_PROGRAM.items() if owner.name == "uncovered"]
_BY_VERB += [name for name, runner in RUNNERS.items() if runner.only]
_PHRASE = re.compile(
    rf"(?<![\w-])(?=({'|'.join(map(re.escape, _BY_VERB))})\b\)?((?: +[^\s;&|]+){{1,4}}))", re.I
)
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
_GIT = re.compile(r"\bgit +([a-z-]+)")
_HOME = re.compile(r"\$+[({]?HOME\b[)}]?")
_FROM_THE_ROOT = re.compile(r"(?<![\w.:/*)}-])~?/[\w.@+-][\w./@+-]*")
_OF_THE_SYSTEM = re.compile(r"/(?:usr|s?bin|lib\w*|etc|dev|proc|sys|nix)(?:/|$)")
_QUOTED = re.compile(r"""["']([\w./~@+ -]{1,200})["']""")
_ESCAPED = re.compile(r"(?<![\w./-])[\w./-]++(?:\\ [\w./-]++)+")
_SOURCED = re.compile(
    r"""(?:^|[;&|(]|\b(?:then|do))[ \t]*+(?:\.|source) +["']?([^\s;&|"')]+)""", re.M
)
_NARROW = re.compile(r"^@?[\w.][\w.-]*/.*\*|\*.*\.(?:mk|(?:ba)?sh)$")  # patterns worth a look
_ANY = re.compile(".*")
_WORD = re.compile(r"[\w./*@+-]+")
# A word is followed if it has no extension, or that of a script or of recipes.
_FOLLOWED = re.compile(
    r"(?:.*/)?(?:\.?[^./]+|\.\.|[Mm]akefile.*"
    r"|.*\.(?:mk|mak|c?make|inc|in|just|(?:ba|z)?sh|py|[cm]?[jt]s))"
)
# Outside a loop, a pattern for Python's or Node's files is one for a linter or the like.
_OF_A_PATTERN = re.compile(r"(?:.*/)?(?:[^./]+|[Mm]akefile.*|.*\.(?:mk|just|(?:ba|z)?sh))")
# On a line such as `include *.cfg` or `web: web/tasks.yml`, every word is followed, and globs too.
_INCLUDES = re.compile(r"\s*(?:[-s]?include|import|mod|(?:- +)?[\w-]*:? *\S+\.ya?ml|includes *=)\b")


def recipes_mention(op: Operation, cwd: str) -> bool:
    """Whether the recipes of a task runner mention a manager, or cannot be read beforehand."""
    folder = os.path.join(cwd, op.directory)
    if op.code:
        return is_mentioned(folder, op.code)
    if any(name == "-" or files.is_a_stream(name) for name in _named_files(op)):
        return True
    settings = (word.partition("=")[2] for word in op.argv[1:] if not word.startswith("-"))
    return _mentions(" ".join(settings)) or is_mentioned(folder, paths=_first_files(op, folder))


def script_mentions(
    path: str, text: str, arguments: Sequence[str], interpreter: str, cwd: str
) -> bool:
    """The same for a script and its arguments. `cwd` is empty where no file can be seen."""
    shebang = text.partition("\n")[0][:200] if text.startswith("#!") and not interpreter else ""
    names = [interpreter] if interpreter else map(os.path.basename, shebang.split() or ["sh"])
    if _mentions(shebang):
        return True
    if "/node_modules/" in os.path.realpath(path or "/"):  # a package's own program
        return False
    is_shell = bool(SHELLS.intersection(names))
    helpers = _helpers(text, {os.path.dirname(path) or cwd, cwd}) if cwd and not is_shell else []
    if not (is_shell or helpers or STARTS_A_PROCESS.search(text)):
        return False
    whole = " ".join([*arguments, "\n", text])
    is_own = is_mentioned(cwd, whole, beside=path) if cwd else _mentions(whole)
    return is_own or any(map(_mentions, helpers))


def is_mentioned(folder: str, text: str = "", paths: Sequence[str] = (), beside: str = "") -> bool:
    """Whether a text, these files or what they lead to mention one. `beside` is the text's file."""
    pending = [*paths, ""] if text else list(paths)  # the empty path stands for `text`
    seen, size = {*pending, beside}, 0
    while pending:
        path = pending.pop()
        if len(seen) > _MAX_FILES or size + _size(path) > _MAX_CHARACTERS:
            return True
        content = files.text(path) if path else text
        if _mentions(content):
            return True
        size += len(content)
        starts = {folder, os.path.dirname(path or beside) or folder}
        if "--show-toplevel" in content:
            starts.add(top_of(["git"], folder) or folder)
        helpers = _helpers(content, starts) if path.endswith(_WITH_IMPORTS) else []
        if any(map(_mentions, helpers)):
            return True
        size += sum(map(len, helpers))
        further = set(_leads_to(content, starts))
        for name in set(_OTHER_RUNNERS.findall(re.sub(r"\$\{?MAKE\b", " make", content))):
            further.update(_usual_files(name, folder))
        for verb in set(_GIT.findall(content)):
            further.update(hooks_of(["git", verb], folder))
        pending += further - seen
        seen |= further
    return False


def _helpers(text: str, folders: set[str]) -> list[str]:
    """The texts of the modules that a script imports, and that may start a process."""
    return list(filter(STARTS_A_PROCESS.search, modules.imported_by(text, folders)))


def _mentions(text: str) -> bool:
    if names_manager(text) or _TOOLS.search(text):
        return True
    phrases = dict.fromkeys(_PHRASE.findall(text))
    ops = (recognise([program.lower(), *words.split()]) for program, words in phrases)
    return any(op and op.kind in (Kind.TASK, Kind.UNCOVERED) for op in ops)


def _size(path: str) -> int:
    return os.path.getsize(path) if os.path.isfile(path) else 0


def _named_files(op: Operation) -> list[str]:
    return op.arguments.values(*RUNNERS[op.program].file.split())


def _first_files(op: Operation, folder: str) -> list[str]:
    """The files that an option names, or else the nearest ones with the runner's usual names."""
    if named := _named_files(op):
        return [os.path.join(folder, name) for name in named]
    places = [folder] if op.program in ("make", "gmake") else files.upwards(folder, ".")
    found = (_usual_files(op.program, os.path.normpath(place)) for place in places)
    return next(filter(None, found), [])


def _usual_files(runner: str, folder: str) -> list[str]:
    names = (
        name for each in RUNNERS[runner].recipes.split() for name in glob(each, root_dir=folder)
    )
    return [path for name in names for path in _files_in(f"{folder}/{name}")]


def _files_in(path: str) -> list[str]:
    return [f"{top}/{name}" for top, _, names in os.walk(path) for name in names] or [path]


def _leads_to(text: str, starts: set[str]) -> Iterator[str]:
    """The scripts and recipes that a text names: from these folders, or from one that it names."""
    names = _Names(text)
    paths = {path for folder in starts for path in names.paths_in(folder)}
    paths.update(names.absolute)
    named_folders = sorted(filter(os.path.isdir, paths))[:_MAX_FILES]
    for folder in named_folders:
        paths.update(names.paths_in(folder))
    if not (_OTHER_RUNNERS.search(text) or "MAKE" in text):  # a mere `cd ..` runs no recipes
        paths -= {p for p in paths for start in starts if start.startswith(f"{p}/")}
    for path in paths:
        yield from _readable(path)


class _Names:
    """The words of a text that may name a script, recipes or a folder."""

    def __init__(self, text: str) -> None:
        text = "\n".join([text, *_SUBSTITUTED.findall(text)])
        words, included = _words(text)
        names = {word for word in words if "*" not in word}
        self._included = {word for word in included if "*" not in word}
        self._included.update([f"{word}.just" for word in self._included])
        for module in _MODULE.findall(text):
            names.update(modules.of_python(module))
        names.update(modules.loaded_by_node(text))
        # A variable in a path may stand for any name, or for the way to the folder.
        filled = _VARIABLE.sub("*", _HOME.sub("~", text))
        names.update(_QUOTED.findall(filled))
        names.update(word.replace("\\", "") for word in _ESCAPED.findall(filled))
        names.update(self._included)
        self._globs: dict[str, re.Pattern[str]] = {}  # each with the files that count
        self._add_globs(filter(_NARROW.search, _WORD.findall(filled)), _OF_A_PATTERN)
        looped = _WORD.findall(" ".join(_LOOPED.findall(_VARIABLE.sub("", text))))
        self._add_globs((word for word in looped if "*" in word), _FOLLOWED)
        sourced = (each for each in _SOURCED.findall(filled) if each.strip("*/"))
        self._add_globs([*sourced, *(word for word in included if "*" in word)], _ANY)
        rooted = {*_FROM_THE_ROOT.findall(filled), *(n for n in names if n[:1] and n[0] in "/~")}
        self.absolute = [
            os.path.expanduser(word)
            for word in rooted
            if _FOLLOWED.fullmatch(word.rstrip("/")) and not _OF_THE_SYSTEM.match(word)
        ]
        # One listing of a folder then rules out most names, with no look-up for each.
        self._by_first_part: dict[str, list[str]] = {}
        for name in names:
            self._by_first_part.setdefault(name.removeprefix("./").partition("/")[0], []).append(
                name
            )

    def _add_globs(self, words: Iterable[str], counted: re.Pattern[str]) -> None:
        for word in words:
            word = re.sub(r"\*+", "*", word.lstrip("@"))
            if word.count("*") <= _MAX_STARS and not _OF_THE_SYSTEM.match(word):
                patterns = (os.path.expanduser(word), word.removeprefix("*/") or word)
                self._globs.update(dict.fromkeys(patterns, counted))

    def paths_in(self, folder: str) -> list[str]:
        """Where the names lead from `folder`, as far as their first part exists there."""
        found: list[tuple[str, re.Pattern[str]]] = []
        for entry in ("..", *files.names(folder)):
            names = self._by_first_part.get(entry, ())
            found += ((name, _ANY if name in self._included else _FOLLOWED) for name in names)
        for pattern, counted in self._globs.items():
            found += ((name, counted) for name in glob(pattern, root_dir=folder))
        return [
            os.path.normpath(os.path.join(folder, name))
            for name, counted in found
            if counted.fullmatch(name) or os.path.isdir(os.path.join(folder, name))
        ]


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
    if "." in name or _RECIPES_OF_A_FOLDER.fullmatch(name):
        return [path]
    with open(path, "rb") as file:
        return [path] if file.read(2) == b"#!" else []
