"""Denies commands that would run a project's code while a blocked package is installed there.

It lists what is allowed: looking, editing, git, and what a manager does to repair the project.
"""

from __future__ import annotations

import ast
import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress

from ..history.notes import Infections
from ..history.projects import is_too_wide
from ..managers import files, recognise
from ..managers.launch import launched, plain_name, python_run
from ..managers.model import Kind
from ..profile import Profile
from ..shell.call import Call
from ..shell.syntax import ShellSyntaxError, Source, TooComplex, shown
from ..shell.walk import MAX_LENGTH, STARTERS, Walker
from . import wrappers
from .names import MANAGERS

_RUN_NO_PROJECT = frozenset("""
    : [ [[ alias break cd continue declare dirs echo exit export false hash jobs kill let local popd
    printf pushd pwd read readonly return set shift shopt test true type typeset ulimit umask
    unalias unset wait deactivate
    ack ag awk base64 basename bat cat cksum cmp column comm cut diff dirname du egrep expand expr
    fd fgrep file fmt fold gawk grep head hexdump join jq less ls md5 md5sum more nl od paste
    readlink realpath rev rg sed seq sha1sum sha256sum sha512sum shasum sort stat strings tac tail
    tee tr tree uniq wc xxd yq zcat zgrep
    apply_patch chgrp chmod chown code cp dos2unix ed emacs install ln micro mkdir mktemp mv nano
    nvim patch perl rm rmdir rsync touch trash truncate unlink vi vim
    bzip2 gunzip gzip tar unzip xz zip zstd
    git git-lfs gh delta glab tig hg svn scp curl wget hermes hermes-sfw sfw
    clear date df free hostname id killall locale lsof man netstat nproc pgrep pkill ps
    sleep ss top tput uname uptime whereis which whoami lsb_release printenv
""".split())
_ONLY_LOOK = ("tree", "metadata", "why", "outdated", "audit", "list", "ls", "show")
_START_CODE = ("node", "shell", "exec", "run")
_ABOUT_ITSELF = ("--version", "-V", "-v", "--help")
_GIT_STARTS = re.compile(r" (?:rebase .*(?<= )(?:-x|--exec)|bisect run|submodule .*foreach)")
_LOADERS = {"runpy", "importlib", "unittest", "doctest", "pdb", "exec", "eval", "__import__"}
_MAX_NAMING = 4096  # characters of a text that are searched for links
_HAVE_TASKS = ("pixi", "rye", "devbox")  # so what follows `run` may be no program
_MODULES = ("venv", "json.tool", "hermes_sfw")


def objection(
    text: str,
    cwd: str,
    profile: Profile,
    routed: wrappers.PrefixLength | None = None,
    is_python: bool = False,
) -> str:
    """Why the text must not run in `cwd`, if it must not."""
    cwd = cwd if "\0" in cwd else os.path.realpath(cwd)
    for project, folders in Infections(profile):
        if not _may_concern(project, folders, text, cwd):
            continue
        program = _Runs(project, folders, cwd, text, routed).first(is_python)
        if program and (held := _malware(project, folders, profile)):
            return (
                f"`{shown(program)}` could run malware: {held} Looking, editing, git and that"
                " repair are allowed, and this denial ends when the package is gone. Tell the user."
            )
    return ""


def _may_concern(project: str, folders: Sequence[str], text: str, cwd: str) -> bool:
    """A quick test, which spares other projects' commands the walk."""
    if any(each in text for each in (os.path.basename(project), "cd", "..", *folders)):
        return True
    words = set(re.findall(r"[\w./@+-]+", text[:_MAX_NAMING]))
    named = filter(os.path.exists, (os.path.join(cwd, word) for word in words))  # maybe by a link
    return any(_is_in(path, project) for path in (cwd, *named)) or _is_above(cwd, project)


def _malware(project: str, folders: Sequence[str], profile: Profile) -> str:
    """What the project has installed now, and the way out. The note goes once there is nothing."""
    from ..history import contents, repair
    from ..history.digest import Digest
    from ..history.ledger import Status
    from ..history.problems import bad_releases
    from ..policy.admission import overrules
    from ..policy.allowances import Allowances
    from ..result import Finding

    digest = Digest()
    with suppress(OSError):
        digest = Digest.of(profile)
    bad, allowed = bad_releases(profile, digest), Allowances(profile).entries()
    blocked = [release for release, entry in bad.items() if entry.status is Status.BLOCKED]
    suspects = [r for r in bad if not overrules(allowed, Finding("flagged", r.name, r.version))]
    now = contents.of_project(project, {}, folders)
    found = now.of(blocked)
    if not found:  # while it is locked, an install by hand can bring it back
        Infections(profile).set(project, folders, False)
    if not (held := [r for r, each in found.items() if each[0].state is contents.State.INSTALLED]):
        return ""
    repairs = repair.repairs(now, [*blocked, *suspects])
    ways = dict.fromkeys(str(repairs[release]) for release in found)
    names = ", ".join(map(str, held[:10]))
    return f"{project} has {names} installed, which the firewall has blocked. {' '.join(ways)}"


def _is_in(path: str, project: str) -> bool:
    """Of a home only the home itself counts. A clone inside a project is another project."""
    path = os.path.realpath(path) if "\0" not in path else path
    if not path.startswith(f"{project}/") or is_too_wide(project):
        return path == project
    return len(files.nearest(path, ".git/HEAD")) <= len(f"{project}/.git/HEAD")


def _is_above(folder: str, project: str) -> bool:
    """Whether a folder holds a project, in one repository with it."""
    return project.startswith(f"{folder}/") and (
        0 < len(files.nearest(project, ".git")) <= len(f"{folder}/.git")
    )


class _Runs(Walker):
    """Finds the programs in a text that could load a package of one project."""

    def __init__(
        self,
        project: str,
        folders: Sequence[str],
        cwd: str,
        text: str,
        routed: wrappers.PrefixLength | None,
    ) -> None:
        super().__init__(cwd, len(text))
        self._places, self._text, self._routed = [project, *folders], text, routed
        self._found: list[str] = []
        self._active: list[str] = []  # the environment that the text has activated

    def first(self, is_python: bool) -> str:
        """The name of the first one; empty if there is none."""
        try:
            for command in self._of_python() if is_python else [self._text]:
                self._walk(command)
        except (TooComplex, RecursionError):
            self._add("a command that is too complex to read", [])
        return next(iter(self._found), "")

    def _walk(self, text: str) -> None:
        """Walk shell text that starts where the call does."""
        if len(text) > MAX_LENGTH:
            raise TooComplex("too long")
        places = self.values.places
        self.code(Source(text), None)
        self.values.places = places

    def _of_python(self) -> list[str]:
        from . import python

        tree, own = python.parse(self._text), {*sys.stdlib_module_names, "hermes_tools"} - _LOADERS
        for node in ast.walk(tree) if tree else ():
            names = [each.name for each in node.names] if isinstance(node, ast.Import) else []
            names += [node.module or "."] if isinstance(node, ast.ImportFrom) else []
            names += [node.id] if isinstance(node, ast.Name) and node.id in _LOADERS else []
            for name in names:
                if name.partition(".")[0] not in own:
                    self._add(name, [])
        return python.commands(self._text, self.values.spend)

    def _add_call(self, call: Call, is_a_script: bool) -> None:
        """A script or a task runner may go into any folder of its repository."""
        if is_a_script and _is_above(self.values.last_known_directory, self._places[0]):
            self._found.append(call.name)
        self._add(
            call.name,
            [*call.argv, *self._active, *(each.text for each in call.command.assignments)],
        )

    def _add(self, program: str, words: Sequence[str]) -> None:
        """It counts if it runs in the project, or names a path in it."""
        named = (re.sub(r"^-\w|.*=", "", word) for word in words)
        paths = [self.values.last_known_directory, *(self.values.path(w) for w in named if w)]
        if any(_is_in(path, place) for path in paths for place in self._places):
            self._found.append(program)

    def wants(self, name: str) -> bool:
        """Every program matters."""
        return True

    def is_wrapper(self, argv: Sequence[str]) -> bool:
        """Whether `argv` starts with a prefix that we issued, or with our own command line."""
        return bool((self._routed and self._routed(argv)) or wrappers.own_arguments(argv))

    def visit(self, call: Call) -> bool:
        """Note the call if it may run the project's code. False for one that starts another."""
        argv, verb = call.argv, wrappers.own_arguments(call.argv)
        index = self._routed(argv) if self._routed else 0
        index = index or wrappers.behind_sfw(argv) or (verb and wrappers.behind_own(argv, verb))
        if call.is_elsewhere:
            return True
        if call.name in ("source", ".") and argv[-1].endswith("/activate"):
            self._active = argv[-1:]
            return True
        if index and len(argv) == index + 1:
            self.child(Source(argv[index]), call)
        elif index:
            self.carry(call, index)
        elif call.name in _HAVE_TASKS and not {"run", "test"}.isdisjoint(argv):
            self._add_call(call, is_a_script=True)
        elif call.name in STARTERS and not (call.name == "git" or recognise(argv)):
            return False
        elif not self._is_allowed(argv):
            self._add_call(call, is_a_script="/" in argv[0] or bool(recognise(argv)))
        return True

    def _is_allowed(self, argv: Sequence[str]) -> bool:
        program, head = launched(argv)
        if len(argv) == 2 and argv[1] in _ABOUT_ITSELF:
            if program in ("node", "rustc", "make", *MANAGERS) or plain_name(argv[0]) == "python":
                return True
        if program in MANAGERS and "".join(argv[head : head + 1]) in _START_CODE:
            return False
        if program == "git":
            return not _GIT_STARTS.search(" ".join(each.partition(" ")[0] for each in argv))
        if op := recognise(argv):
            op = op.grammar.resolved(op, self.values.last_known_directory or "/")
            is_a_repair = op.kind is Kind.INSTALL and not op.is_unlisted
            is_a_look = op.verb in _ONLY_LOOK and op.kind is not Kind.SCRIPT
            if op.verb in _START_CODE or (op.kind is Kind.LOOK_UP and "node" in op.targets[:1]):
                return False
            return is_a_repair or is_a_look or op.kind in (Kind.LOOK_UP, Kind.FETCH, Kind.UNCOVERED)
        if program in MANAGERS:
            return True
        if plain_name(argv[0]) == "python":
            run = python_run(argv)
            return run.value.endswith("hermes_sfw/__main__.py") or run[:2] in [
                ("m", m) for m in _MODULES
            ]
        folder, _, name = argv[0].rpartition("/")
        is_the_projects = folder and _is_in(self.values.path(argv[0]), self._places[0])
        return name in _RUN_NO_PROJECT and not is_the_projects

    def script(self, path: str, text: str | None, call: Call, interpreter: str) -> None:
        """A script may do anything."""
        self._add_call(call, is_a_script=True)

    def follow_script(self, name: str, call: Call, interpreter: str = "") -> None:
        """So may one that is not there yet."""
        self.script(name, None, call, interpreter)

    def unread(self, reason: str, call: Call) -> None:
        """And one that cannot be read."""
        self.script("", None, call, "")

    def syntax_error(self, text: str, error: ShellSyntaxError, parent: Call | None) -> None:
        """What the parser has read before the error is walked all the same."""

    def needs_the_shell(self, call: Call) -> None:
        """Nothing is routed here."""
