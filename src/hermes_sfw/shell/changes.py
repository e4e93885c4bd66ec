"""The programs that may put scripts in place, or replace them, before a later command runs one."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from .disk import Disk, operands_of

_COPY = frozenset({"cp", "install", "ln", "mv", "rsync"})
_DOWNLOAD = frozenset({"curl", "rsync", "scp", "wget"})
_UNPACK = frozenset({"7z", "bsdtar", "patch", "tar", "unzip"})
_VERSION_CONTROL = frozenset({"git", "gh", "hg", "svn"})
PROGRAMS = _COPY | _DOWNLOAD | _UNPACK | _VERSION_CONTROL

_CHECK_OUT = frozenset("apply checkout clone merge pull rebase submodule switch worktree".split())
# Any other verb of git's, or an alias, may change the files that are there.
_GIT_LEAVES_FILES = re.compile(
    r"(?:add|blame|branch|clone|commit|config|describe|diff|fetch|grep|init|log|ls-\w+|push|remote"
    r"|rev-\w+|rm|show|status|tag|worktree)(?: |$)|(?:checkout -b|switch -c) \S+$|$"
)


def note(disk: Disk, program: str, arguments: Sequence[str]) -> None:
    """Tell `disk` what a call of one of these programs may change."""
    if program in _VERSION_CONTROL:
        return _note_checkout(disk, program, arguments)
    if program in _COPY:
        disk.note_copy(arguments)
    if program in _DOWNLOAD or program in _UNPACK:
        disk.has_brought_files = True
        named = operands_of(arguments)
        more = ["."] if program in _UNPACK else map(os.path.basename, named)  # as with `curl -O`
        for name in filter(None, (*named, *more)) if program not in _COPY else ():
            disk.note_replaced(name)


def _note_checkout(disk: Disk, program: str, arguments: Sequence[str]) -> None:
    checks_out = not _CHECK_OUT.isdisjoint(arguments)
    disk.has_brought_files |= checks_out
    start, folder = 0, "."
    while start + 1 < len(arguments) and arguments[start].startswith("-"):
        folder = arguments[start + 1] if arguments[start] == "-C" else folder
        start += 2 if arguments[start] in ("-C", "-c") else 1
    if program == "git":
        checks_out = not _GIT_LEAVES_FILES.match(" ".join(arguments[start:]))
    if checks_out and "clone" not in arguments and (top := disk.top(folder)):
        disk.note_replaced(top)
