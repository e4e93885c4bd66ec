"""Says whether a Makefile or the like mentions a manager. It parses no recipe.

Any word in it that names a script, an included file or a folder with recipes is searched too.
"""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from glob import glob

from ..ecosystems import BY_PROGRAM, files, recognise
from ..ecosystems.model import Kind, Operation
from ..ecosystems.tasks import RUNNERS
from .names import MANAGERS, names_manager

_MAX_FILES = 512  # past either limit, the recipes are taken to mention one
_MAX_CHARACTERS = 8_000_000

_INSTALLERS = [name for name, runner in RUNNERS.items() if not (runner.recipes or runner.only)]
_TOOLS = re.compile(
    rf"(?<![\w-])(?:{'|'.join(_INSTALLERS)}|pre_commit|piptools|ni|nci|nlx|turbo|lerna)(?![\w-])"
    rf"|-m *build\b|\$[({{]?(?:{'|'.join(MANAGERS).upper()})\b"
)
# These are common words, or have uses that download nothing, so the words after them decide.
_BY_VERB = [name for name, owner in BY_PROGRAM.items() if owner.name == "uncovered"]
_BY_VERB += [name for name, runner in RUNNERS.items() if runner.only]
_PHRASE = re.compile(
    rf"(?<![\w-])(?=({'|'.join(map(re.escape, _BY_VERB))})\b\)?((?: +[^\s;&|]+){{1,4}}))", re.I
)
_RECIPES_OF_A_FOLDER = re.compile(r"(?i)(?:gnu)?makefile|(?:\.?just|mod\.just|task)file(?:\..*)?")
_VARIABLE = re.compile(r"\$+[({][^(){}]*[)}]|\$+\w+|\{\{[^{}]*\}\}")
_WORD = re.compile(r"[\w./*@+-]+")
_FOLLOWED = re.compile(
    r"(?:.*/)?(?:\.?[^./]+|.*\.(?:mk|mak|make|inc|in|just|(?:ba|z)?sh|py|[cm]?[jt]s))"
)
_INCLUDES = re.compile(r"\s*(?:[-s]?include|import|mod|(?:- +)?[\w-]*:? *\S+\.ya?ml|includes *=)\b")


def mentioned(op: Operation, cwd: str) -> tuple[str, ...] | None:
    """None if the recipes of `op` mention no manager.

    Otherwise, the programs among them that sfw cannot cover, which may be none.
    """
    found, uncovered = False, set()
    for text in [op.code] if op.code else _texts(op, os.path.join(cwd, op.directory)):
        found = found or names_manager(text) or bool(_TOOLS.search(text))
        for program, words in dict.fromkeys(_PHRASE.findall(text)):
            phrase = recognise([program.lower(), *words.split()])
            found = found or bool(phrase and phrase.kind in (Kind.TASK, Kind.UNCOVERED))
            if phrase and phrase.kind is Kind.UNCOVERED:
                uncovered.add(phrase.program)
    return tuple(sorted(uncovered)) if found else None


def _texts(op: Operation, folder: str) -> Iterator[str]:
    """The text of the recipes, and of all that they lead to."""
    pending = _first_files(op, folder)
    seen, size = set(pending), 0
    while pending:
        path = pending.pop()
        if len(seen) > _MAX_FILES or size + _size(path) > _MAX_CHARACTERS:
            yield MANAGERS[0]
            return
        text = files.text(path)
        size += len(text)
        yield text
        further = set(_leads_to(text, {folder, os.path.dirname(path)})) - seen
        seen |= further
        pending += further


def _size(path: str) -> int:
    return os.path.getsize(path) if os.path.isfile(path) else 0


def _first_files(op: Operation, folder: str) -> list[str]:
    """The files that an option names, or else the nearest ones with the runner's usual names."""
    runner = RUNNERS[op.program]
    if named := op.arguments.values(*runner.file.split()):
        return [os.path.join(folder, name) for name in named]
    for place in map(os.path.normpath, files.upwards(folder, ".")):
        names = (n for each in runner.recipes.split() for n in glob(each, root_dir=place))
        if found := [path for name in names for path in _files_in(f"{place}/{name}")]:
            return found
        if op.program.endswith("make"):  # the others look in the folders above too
            break
    return []


def _files_in(path: str) -> list[str]:
    return [f"{top}/{name}" for top, _, names in os.walk(path) for name in names] or [path]


def _leads_to(text: str, folders: set[str]) -> Iterator[str]:
    """The scripts and recipes that the words in a text name, from one of these folders."""
    words, included = set[str](), set[str]()
    for line in _VARIABLE.sub("", text).splitlines():
        (included if _INCLUDES.match(line) else words).update(_WORD.findall(line))
    words = {word for word in words if _FOLLOWED.fullmatch(word.rstrip("/")) and "*" not in word}
    for folder in folders:
        entries = {".", "..", *files.names(folder)}
        # A word that starts with a slash has most often lost a variable, as in `$(ROOT)/x.sh`.
        names = [word.lstrip("@/") for word in words]
        names += [n for w in included for n in glob(w.lstrip("/"), root_dir=folder)]
        names += [f"{word}.just" for word in included]
        for name in names:
            if name.partition("/")[0] in entries:
                yield from _readable(os.path.normpath(f"{folder}/{name}"))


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
