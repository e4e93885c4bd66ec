"""Finds the hooks and the commands that a git command will run."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from ..managers import files
from ..managers.options import OptionRules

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


def commands_of(argv: Sequence[str]) -> list[str]:
    """The shell text that a rebase or a bisection is told to run."""
    arguments = _OPTIONS.read(argv, 1, 2)
    if arguments.operands == ("bisect", "run"):
        return [" ".join(argv[arguments.places[-1] + 1 :])]
    is_a_rebase = arguments.operand(0) == "rebase"
    return _REBASE_OPTIONS.read(argv, 1).values("-x", "--exec") if is_a_rebase else []


def top_of(argv: Sequence[str], cwd: str) -> str:
    """The top of the command's repository, where its hooks run; empty if there is none."""
    folder = os.path.join(cwd, *_OPTIONS.read(argv, 1, 1).values("-C"))
    return os.path.dirname(files.nearest(folder, ".git"))


def hooks_of(argv: Sequence[str], cwd: str) -> list[str]:
    """The paths of the hooks that are there, and that this command may run."""
    arguments = _OPTIONS.read(argv, 1, 1)
    names = _HOOKS.get(arguments.operand(0), ())
    if not (top := names and top_of(argv, cwd)):
        return []
    repository = files.git_folder(f"{top}/.git")
    shared = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    of_the_user = map(os.path.expanduser, ("~/.gitconfig", f"{shared}/git/config"))
    paths = (f"{repository}/config", *of_the_user)
    settings = "\n".join([*arguments.values("-c"), *map(files.text, paths)])
    chosen = re.search(r'(?im)hookspath\s*=\s*"?([^"\n]+?)"?\s*$', settings)
    folder = os.path.expanduser(chosen[1]) if chosen else f"{repository}/hooks"
    folder = os.path.join(top, folder)
    # husky's hooks, in `.husky/_`, run their namesakes in the folder above.
    folders = [folder, folder.removesuffix("/_")]
    return [path for f in folders for name in names if os.path.isfile(path := f"{f}/{name}")]
