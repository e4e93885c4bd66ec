"""The one test for a task: does a text, or a file that it leads to, mention a manager?"""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from ..managers import BY_PROGRAM, files, recognise
from ..managers.model import Kind, Operation
from ..managers.task_runners import BUILD_TOOLS, RUNNERS
from ..shell.carriers import SHELLS
from ..shell.files import TooLarge, read_script
from . import modules
from .git import top_of
from .leads import leads_to, usual_files
from .names import MANAGERS, STARTS_A_PROCESS, names_manager

_MAX_FILES = 512  # past either limit, the recipes are taken to mention one
_MAX_CHARACTERS = 8_000_000
_WITH_IMPORTS = (".py", ".js", ".mjs", ".cjs", ".ts")

_OWN_NAME = re.compile(r'"?\$\{?0\}?"?(?=\.)')  # as in `"$0".d/*`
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
    if _mentions(_shebang(text, interpreter)):
        return True
    if "/node_modules/" in os.path.realpath(path or "/"):  # a package's own program
        return False
    is_shell = _is_for_a_shell(text, interpreter)
    helpers = _helpers(text, {os.path.dirname(path) or cwd, cwd}) if cwd and not is_shell else []
    if not (helpers or _can_start_one(text, interpreter)):
        return False
    whole = " ".join([*arguments, "\n", text])
    is_own = is_mentioned(cwd, whole, beside=path) if cwd else _mentions(whole)
    return is_own or any(map(_mentions, helpers))


def scripts_mention(
    paths: Sequence[str], arguments: Sequence[str], interpreter: str, cwd: str
) -> bool:
    """The same for many scripts. One that is too large to read may do so."""
    starters = []
    for path in paths:
        try:
            text = read_script(path) or ""
        except TooLarge:
            return True
        if _mentions(_shebang(text, interpreter)):
            return True
        if text and (
            _can_start_one(text, interpreter) or _helpers(text, {os.path.dirname(path), cwd})
        ):
            starters.append(path)
    return bool(starters) and is_mentioned(cwd, " ".join(arguments), starters)


def _can_start_one(text: str, interpreter: str) -> bool:
    return _is_for_a_shell(text, interpreter) or bool(STARTS_A_PROCESS.search(text))


def _is_for_a_shell(text: str, interpreter: str) -> bool:
    words = (interpreter or _shebang(text, interpreter) or "sh").split()
    return not SHELLS.isdisjoint(map(os.path.basename, words))


def _shebang(text: str, interpreter: str) -> str:
    return text.partition("\n")[0][:200] if text.startswith("#!") and not interpreter else ""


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
        own = path or beside
        original = os.path.realpath(own) if os.path.islink(own) else own
        starts = {folder, *filter(None, map(os.path.dirname, (own, original)))}
        content = _OWN_NAME.sub(os.path.basename(own).replace("\\", ""), content)
        if "--show-toplevel" in content:
            starts.add(top_of(["git"], folder) or folder)
        helpers = _helpers(content, starts) if path.endswith(_WITH_IMPORTS) else []
        if any(map(_mentions, helpers)):
            return True
        size += sum(map(len, helpers))
        further = leads_to(content, folder, starts)
        pending += further - seen
        seen |= further
    return False


def _helpers(text: str, folders: set[str]) -> list[str]:
    """The texts of the modules that a script imports, and that may start a process."""
    return list(filter(STARTS_A_PROCESS.search, modules.imported_by(text, folders)))


def _mentions(text: str) -> bool:
    text = re.sub(r"\A#!\S*/", "", text)  # the interpreter may lie in a folder of pipx's or uv's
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
    found = (usual_files(op.program, os.path.normpath(place)) for place in places)
    if op.program in BUILD_TOOLS:  # a build folder's cache names its source
        return [path for paths in found for path in paths]
    return next(filter(None, found), [])
