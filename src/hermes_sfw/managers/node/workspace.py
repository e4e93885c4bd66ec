"""Which members of a workspace a command runs its script in."""

from __future__ import annotations

import os
from itertools import pairwise

from .. import files
from ..model import Operation
from . import project

_CHOOSE = ("-w", "--workspace", "-F", "--filter", "--filter-prod")
_ALL = ("-r", "--recursive", "--workspaces", "--ws", "-ws", "--workspace-root")
_WORDS_FOR_ALL = ("workspaces", "recursive", "multi", "m")


def chosen_members(op: Operation, folder: str) -> dict[str, files.Table]:
    """The package.json of each member that `op` chooses, by path.

    A choice that is neither a name nor a path, such as `web...`, counts as all of them.
    """
    before_script = op.argv[op.head : op.arguments.places[-1] if op.arguments.places else None]
    choices = op.arguments.values(*_CHOOSE)
    choices += [name for word, name in pairwise(before_script) if word == "workspace"]
    if not choices and _is_in_a_workspace(folder) and _may_be_anywhere(op, folder):
        return _members(op, folder)
    if not (before_script or op.arguments.options):
        return {}
    wants_all = op.arguments.has(*_ALL) or "-ws" in op.argv  # the grammar reads it as `-w -s`
    wants_all |= any(word in _WORDS_FOR_ALL for word in before_script)
    wants_all |= op.grammar.name == "pnpm" and op.arguments.has("-w")
    if not (choices or wants_all):
        return {}

    members = _members(op, folder)
    chosen: dict[str, files.Table] = {}
    for choice in choices:
        place = os.path.normpath(f"{folder}/{choice}/package.json")
        found = {p: each for p, each in members.items() if p == place or each.get("name") == choice}
        if not found and os.path.isfile(place):
            found = {place: files.json_table(files.text(place))}
        chosen |= found or members
    return chosen or members


def _may_be_anywhere(op: Operation, folder: str) -> bool:
    """An option, a setting or a variable can choose members in more ways than we know."""
    settings = files.text(files.nearest(folder, ".npmrc"))
    is_global = op.grammar.name == "yarn" and any(":" in name for name in op.targets[:1])
    return "workspace" in settings or is_global or not _has_script(op, folder)


def _has_script(op: Operation, folder: str) -> bool:
    manifest = files.json_table(files.text(files.nearest(folder, "package.json")))
    return all(name in files.table(manifest, "scripts") for name in op.targets[:1])


def _is_in_a_workspace(folder: str) -> bool:
    roots = files.upwards(folder, "package.json", "pnpm-workspace.yaml")
    return any(project.is_workspace(os.path.dirname(path)) for path in roots)


def _members(op: Operation, folder: str) -> dict[str, files.Table]:
    members: dict[str, files.Table] = {}
    for path in files.upwards(folder, "package.json", "pnpm-workspace.yaml"):
        members |= project.possible_members(os.path.dirname(path))
    if op.grammar.name == "pnpm" and not files.nearest(folder, "pnpm-workspace.yaml"):
        members |= project.projects_below(folder)
    return members


def has_unread_manifest(op: Operation, folder: str, members: dict[str, files.Table]) -> bool:
    """Whether `op` may take a script from a file that we do not read as its manager does."""
    others = project.PNPM_MANIFESTS if op.grammar.name == "pnpm" else ()
    paths = [files.nearest(folder, *others, "package.json"), *members]
    paths += [f"{os.path.dirname(path)}/{name}" for path in members for name in others]
    return not all(map(project.is_readable, paths))
