"""A project's package.json files, and the members of its workspace."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from .. import files
from . import tree

_GROUPS = ("dependencies", "devDependencies", "optionalDependencies")
MAX_MANIFEST = 1_000_000  # bytes
_MEMBERS = r"(?m)^packages:(.*(?:\n[ \t#-].*|\n$)*)"
# In a list of members: `**`, `{a,b}`, `@(a|b)`, and an alias or an escape of YAML.
_NOT_PLAIN = r"\*\*|[{(\\]|\s\*\w"
_NO_MEMBERS = ("node_modules", ".git", ".yarn", ".next", ".cache", ".turbo", ".venv")
_MAX_FOLDERS = 20_000
PNPM_MANIFESTS = ("package.json5", "package.yaml")  # only pnpm takes these, and we read neither


def declared(manifest: files.Table, groups: Sequence[str] = _GROUPS) -> dict[str, str]:
    """The version, path or URL that a package.json wants for each dependency."""
    pairs = (pair for group in groups for pair in files.table(manifest, group).items())
    return {name: wanted for name, wanted in pairs if isinstance(wanted, str)}


def manifests(folder: str) -> dict[str, files.Table]:
    """The nearest package.json, and those of the workspace members below it, by path."""
    path = files.nearest(folder, "package.json")
    if not path:
        return {}
    root = os.path.dirname(path)
    manifest = tree.manifest(root)
    found = {f"{root}/package.json": manifest}
    for member in _members(root, _workspace_patterns(root, manifest)):
        found[f"{member}/package.json"] = tree.manifest(member)
    return found


def possible_members(root: str) -> dict[str, files.Table]:
    """Like `manifests`, but with every project below `root` if its list of members is not plain."""
    manifest = tree.manifest(root)
    patterns = _workspace_patterns(root, manifest)
    listing = re.sub("#.*", "", files.text(f"{root}/pnpm-workspace.yaml"))
    listed = re.findall(_MEMBERS, listing)
    is_missed = not listed and re.search(r"""\bpackages["']?\s*:""", listing)
    included = re.sub(r"!\S*", "", " ".join((*patterns, *listed)))
    if is_missed or re.search(_NOT_PLAIN, included):
        return projects_below(root)
    folders = (root, *_members(root, patterns))
    return {f"{folder}/package.json": tree.manifest(folder) for folder in folders}


def projects_below(root: str) -> dict[str, files.Table]:
    """The package.json of each project in and below `root`, however deep, by path."""
    found: dict[str, files.Table] = {}
    for count, (folder, inner, names) in enumerate(os.walk(root)):
        if count == _MAX_FOLDERS:
            return {**found, folder: {}}  # it stands for the rest, and is no readable manifest
        inner[:] = [name for name in inner if name not in _NO_MEMBERS]
        if any(name in names for name in ("package.json", *PNPM_MANIFESTS)):
            found[f"{folder}/package.json"] = tree.manifest(folder)
    return found


def is_readable(path: str) -> bool:
    """Whether we find the same in this manifest as its manager does."""
    if not path.endswith("package.json") or not os.path.isfile(path):
        return not os.path.exists(path)
    is_small = os.path.getsize(path) <= MAX_MANIFEST
    return is_small and files.certain_json(files.text(path)) is not None


def is_workspace(folder: str) -> bool:
    """Whether this folder is the root of a workspace."""
    return bool(_workspace_patterns(folder, tree.manifest(folder)))


def has_dependencies(folder: str) -> bool:
    """Whether the project around `folder`, or a member of its workspace, depends on anything."""
    found = manifests(folder)
    if any(map(declared, found.values())) or not all(map(is_readable, found)):
        return True
    return any(files.nearest(os.path.dirname(p), *PNPM_MANIFESTS) for p in (f"{folder}/", *found))


def _workspace_patterns(root: str, manifest: files.Table) -> list[str]:
    workspaces = files.leaves(manifest.get("workspaces"))
    patterns = [pattern for keys, pattern in workspaces if "nohoist" not in keys]
    for listed in re.findall(_MEMBERS, files.text(f"{root}/pnpm-workspace.yaml")):
        patterns += re.findall(r"[\w!*.@][\w*./@-]*", re.sub("#.*", "", listed))
    return patterns


def _members(root: str, patterns: Sequence[str]) -> list[str]:
    if not patterns:
        return []
    from glob import glob

    members: set[str] = set()
    for pattern in patterns:
        # `**` stops after two levels, because it would walk every node_modules.
        shapes = {pattern.lstrip("!").replace("**", depth, 1) for depth in (".", "*", "*/*")}
        paths = {os.path.normpath(p) for shape in shapes for p in glob(shape, root_dir=root)}
        if pattern.startswith("!"):
            members -= paths
        else:
            members |= paths
    return [f"{root}/{name}" for name in sorted(members) if "node_modules" not in name]


def pinned_version(folder: str, manager: str) -> str:
    """The version in `packageManager`, which corepack and pnpm switch to."""
    for path in files.upwards(folder, "package.json"):
        if pinned := tree.manifest(os.path.dirname(path)).get("packageManager"):
            name, _, version = str(pinned).partition("@")
            return version if name == manager else ""
    return ""
