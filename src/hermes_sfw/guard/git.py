"""Finds the hooks and the commands that a git command will run."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from itertools import islice

from ..managers import files
from ..managers.options import OptionRules

_MAX_ALIASES = _MAX_FILES = 8
_OPTIONS = OptionRules("-C -c --git-dir --work-tree --namespace")
_REBASE_OPTIONS = OptionRules("-x --exec")
_COMMIT = ("pre-commit", "prepare-commit-msg", "commit-msg", "post-commit", "post-rewrite")
_MERGE = ("pre-merge-commit", "prepare-commit-msg", "commit-msg", "post-merge")
_REBASE = ("pre-rebase", "post-checkout", "post-commit", "post-rewrite")
_HOOKS = {
    **dict.fromkeys(("commit", "cherry-pick", "revert"), _COMMIT),
    **dict.fromkeys(("checkout", "restore", "switch", "worktree"), ("post-checkout",)),
    "am": ("applypatch-msg", "pre-applypatch", "post-applypatch"),
    "merge": _MERGE,
    "pull": (*_MERGE, *_REBASE),
    "rebase": _REBASE,
    "push": ("pre-push",),
}
# git's commonest verbs. No alias can have their names, so they are spared a look at the settings.
_NO_ALIAS = {
    *_HOOKS,
    *"""
    add bisect blame branch clone config diff fetch grep init log ls-files mv remote reset rev-list
    rev-parse rm show stash status tag
""".split(),
}


def commands_of(argv: Sequence[str], cwd: str) -> list[str]:
    """The shell text that an alias stands for, or that a rebase or a bisection is told to run."""
    arguments = _OPTIONS.read(argv, 1, 2)
    verb = arguments.operand(0)
    if verb and verb not in _NO_ALIAS:
        return _aliased(argv, verb, _settings(argv, top_of(argv, cwd)))
    if arguments.operands == ("bisect", "run"):
        return [" ".join(argv[arguments.places[-1] + 1 :])]
    return _REBASE_OPTIONS.read(argv, 1).values("-x", "--exec") if verb == "rebase" else []


def _aliased(argv: Sequence[str], verb: str, settings: str) -> list[str]:
    """An alias may name another. One that starts with `!` gives its arguments to a shell."""
    verbs, texts = [verb], []
    for each in islice(verbs, _MAX_ALIASES):  # it grows on the way
        alias = rf"(?im)^[ \t]*(?:alias\.)?{re.escape(each)} *=[ \t]*((?:.*\\\n)*.*)"
        for text in re.findall(alias, settings):
            texts.append(" ".join(["git", text, *(argv[1:] if "!" in text[:2] else ())]))
            verbs += re.findall(r'^"?(?:!git +)?([\w-]+)', text)
    return texts


def extension_for(argv: Sequence[str]) -> str:
    """The name under which git may look for this verb on PATH; empty for its commonest verbs."""
    verb = _OPTIONS.read(argv, 1, 1).operand(0)
    return f"git-{verb}" if verb and verb not in _NO_ALIAS else ""


def as_options(argv: Sequence[str]) -> list[str]:
    """What `git config NAME VALUE` sets, as options for a later command."""
    if "config" not in argv[:4]:
        return []
    return ["-c", "=".join(argv[-2:])]


def top_of(argv: Sequence[str], cwd: str) -> str:
    """The top of the command's repository, where its hooks run; empty if there is none."""
    folder = os.path.join(cwd, *_OPTIONS.read(argv, 1, 1).values("-C"))
    return os.path.dirname(files.nearest(folder, ".git"))


def hooks_of(argv: Sequence[str], cwd: str) -> list[str]:
    """The paths of the hooks that are there, and that this command may run."""
    names = _HOOKS.get(_OPTIONS.read(argv, 1, 1).operand(0), ())
    if not (top := names and top_of(argv, cwd)):
        return []
    # Which setting wins is left to git: an include has conditions, and a command a repository.
    chosen = re.findall(r'(?i)hookspath[ \t]*=[ \t]*"?([^"\n\0]+)', _settings(argv, top))
    folders = [os.path.join(top, os.path.expanduser(each.strip())) for each in chosen]
    # husky's hooks, in `.husky/_`, run their namesakes in the folder above.
    folders += [each.removesuffix("/_") for each in folders if each.endswith("/_")]
    folders.append(f"{files.git_folder(f'{top}/.git')}/hooks")
    return [path for f in folders for name in names if os.path.isfile(path := f"{f}/{name}")]


def _settings(argv: Sequence[str], top: str) -> str:
    """The text of the command's own settings, the repository's and the user's."""
    shared = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    of_the_user = map(os.path.expanduser, ("~/.gitconfig", f"{shared}/git/config"))
    paths = [f"{files.git_folder(f'{top}/.git')}/config", *of_the_user]
    texts = _OPTIONS.read(argv, 1, 1).values("-c")
    for path in islice(paths, _MAX_FILES):  # it grows by those that are included
        texts.append(files.text(path))
        for name in re.findall(r'(?im)^[ \t]*path *= *"?([^"\n]+)', texts[-1]):
            paths.append(os.path.join(os.path.dirname(path), os.path.expanduser(name)))
    return "\n".join(texts)
