"""Recognises the install of sfw itself, which cannot go through an sfw that is missing."""

from __future__ import annotations

import re

from .sites import Site

# Every other way to install sfw is guarded like any install, so a new manager needs no entry.
_INSTALLS = (("npm", "install"), ("pnpm", "add"))
_PACKAGE = re.compile(r"sfw(?:@[\w.^~]+)?")
_GLOBAL = frozenset({"-g", "--global"})
_HARMLESS_OPTIONS = _GLOBAL | {"-f", "--force", "--no-fund", "--no-audit", "--prefix"}


def installs_sfw(site: Site) -> bool:
    """Whether the site is a plain, global install of sfw and of nothing else."""
    if site.whole or site.guessed or site.call.command.assignments:
        return False
    op = site.ops[0]
    if (op.program, op.verb) not in _INSTALLS or not _PACKAGE.fullmatch(" ".join(op.targets)):
        return False
    options = {option.name for option in op.arguments.options}
    return bool(options & _GLOBAL) and options <= _HARMLESS_OPTIONS
