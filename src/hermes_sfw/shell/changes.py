"""The programs that may put scripts in place, or replace them, before a later command runs one."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Sequence

from .disk import Disk
from .syntax import operands_of

_COPY = frozenset({"cp", "install", "ln", "mv", "rsync", "scp"})
_DOWNLOAD = frozenset({"curl", "rsync", "scp", "wget"})
_UNPACK = frozenset({"7z", "bsdtar", "patch", "tar", "unzip"})
_VERSION_CONTROL = frozenset({"git", "gh", "hg", "svn"})
PROGRAMS = _COPY | _DOWNLOAD | _UNPACK | _VERSION_CONTROL

_CHECK_OUT = frozenset("apply checkout clone merge pull rebase submodule switch worktree".split())
_EXTRACTS = re.compile(r"patch|unzip(?! -l)|7z [ex]|(?:bsd)?tar (?:.* -|-?)(?:\w*x|-extract)")
# These bring no file from another commit. Any other verb, or an alias, may.
_GIT_LEAVES_FILES = re.compile(
    r"(?:add|blame|branch|clean|clone|commit|config|describe|diff|fetch|grep|init|log|ls-\w+|mv"
    r"|push|remote|rev-\w+|rm|show|stash|status|tag|worktree|checkout --|restore(?!.* -s|.*--so))"
    r"(?: |$)|(?:checkout -b|switch -c) \S+$|reset(?: -\S+| HEAD)*$|$"
)
_GIT_OPTIONS_WITH_A_VALUE = ("-C", "-c", "--git-dir", "--work-tree")


def note(disk: Disk, program: str, arguments: Sequence[str]) -> None:
    """Tell `disk` what a call of one of these programs may change."""
    if program in _VERSION_CONTROL:
        disk.has_brought_files |= not _CHECK_OUT.isdisjoint(arguments)
        replaced = _repository(disk, program, arguments)
    elif program in _COPY:
        replaced = list(_copies(disk, program, operands_of(arguments)))
    elif program in _UNPACK:
        extracts = _EXTRACTS.match(" ".join([program, *arguments[:4]]))
        replaced = [".", *operands_of(arguments)] if extracts else []
    else:
        named = operands_of(arguments)
        replaced = [*named, *map(os.path.basename, named)]  # the latter as with `curl -O`
    for name in filter(None, replaced):
        disk.note_replaced(name)
    disk.has_brought_files |= program in _DOWNLOAD or program in _UNPACK


def _copies(disk: Disk, program: str, operands: Sequence[str]) -> Iterator[str]:
    """A target that is not there yet may be a file or a folder by then."""
    *sources, target = map(disk.text, operands or ["."])
    is_a_folder = os.path.isdir(disk.path(target))
    for source in sources:
        name = os.path.basename(source)
        if program in ("ln", *_DOWNLOAD) or disk.may_exist(source):
            is_named = is_a_folder and re.fullmatch(r"[^\0*?[]+", name)
            yield f"{target}/{name}" if is_named else target


def _repository(disk: Disk, program: str, arguments: Sequence[str]) -> list[str]:
    """Its top, if the command may change its files."""
    start, folder = 0, "."
    while start < len(arguments) and arguments[start].startswith("-"):
        if arguments[start] == "-C":
            folder = "".join(arguments[start + 1 : start + 2])
        start += 2 if arguments[start] in _GIT_OPTIONS_WITH_A_VALUE else 1
    if program == "git":
        leaves_files = bool(_GIT_LEAVES_FILES.match(" ".join(arguments[start:])))
    else:
        leaves_files = "clone" in arguments or _CHECK_OUT.isdisjoint(arguments)
    return [] if leaves_files else [disk.top(folder) or ""]
