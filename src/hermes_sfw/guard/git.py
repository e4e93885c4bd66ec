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
    **dict.fromkeys(("checkout", "switch", "worktree"), ("post-checkout",)),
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


def hooks_of(argv: Sequence[str], cwd: str) -> list[str]:
    """The paths of the hooks that are there, and that this command may run."""
    arguments = _OPTIONS.read(argv, 1, 1)
    names = _HOOKS.get(arguments.operand(0), ())
    marker = names and files.nearest(os.path.join(cwd, *arguments.values("-C")), ".git")
    if not marker:
        return []
    repository = files.git_folder(marker)
    shared = os.environ.get("XDG_CONFIG_HOME") or "~/.config"
    of_the_user = map(os.path.expanduser, ("~/.gitconfig", f"{shared}/git/config"))
    paths = (f"{repository}/config", *of_the_user)
    settings = "\n".join([*arguments.values("-c"), *map(files.text, paths)])
    chosen = re.search(r'(?im)hookspath\s*=\s*"?([^"\n]+?)"?\s*$', settings)
    folder = os.path.expanduser(chosen[1]) if chosen else f"{repository}/hooks"
    folder = os.path.join(os.path.dirname(marker), folder)
    # husky's hooks, in `.husky/_`, run their namesakes in the folder above.
    folders = [folder, folder.removesuffix("/_")]
    return [path for f in folders for name in names if os.path.isfile(path := f"{f}/{name}")]
