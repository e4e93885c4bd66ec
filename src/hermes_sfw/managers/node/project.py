"""What a project's package.json files ask for."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress

from .. import files
from ..model import Fact, FactKind, unread, without_wanted
from . import lockfile, tree
from .spec import local_path, source_facts, source_of, spec_facts

_GROUPS = ("dependencies", "devDependencies", "optionalDependencies")
_MAX_MANIFEST = 1_000_000  # bytes
_MEMBERS = re.compile(r"(?m)^packages:(.*(?:\n[ \t#-].*|\n$)*)")
# In a list of members: `**`, `{a,b}`, `@(a|b)`, and an alias or an escape of YAML.
_NOT_PLAIN = re.compile(r"\*\*|[{(\\]|\s\*\w")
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
    listed = _MEMBERS.findall(listing)
    is_missed = not listed and re.search(r"""\bpackages["']?\s*:""", listing)
    included = re.sub(r"!\S*", "", " ".join((*patterns, *listed)))
    if is_missed or _NOT_PLAIN.search(included):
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
    is_small = os.path.getsize(path) <= _MAX_MANIFEST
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
    for listed in _MEMBERS.findall(files.text(f"{root}/pnpm-workspace.yaml")):
        patterns += re.findall(r"[\w!*.@][\w*./@-]*", re.sub("#.*", "", listed))
    return patterns


def _specs(manifest: files.Table, removed: Collection[str] = ()) -> list[str]:
    dependencies = declared(manifest).items()
    return [f"{name}@{wanted}" for name, wanted in dependencies if name not in removed]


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


def local_facts(specs: Iterable[str], base: str, seen: set[str]) -> Iterator[Fact]:
    """The local folders and archives among `specs`, what they depend on, and theirs in turn."""
    pending = [(spec, base) for spec in specs]
    while pending:
        spec, base = pending.pop()
        name = local_path(spec)
        if not name or "\0" in name:
            continue
        path = os.path.realpath(os.path.join(base, os.path.expanduser(name)))
        if path in seen:
            continue
        seen.add(path)
        manifest = _packed_manifest(path) if os.path.isfile(path) else tree.manifest(path)
        yield _as_local(path, manifest)
        for dependency in _specs(manifest):
            yield from without_wanted(spec_facts(dependency, f"{path}/package.json"))
            pending.append((dependency, path))


def _as_local(path: str, manifest: files.Table) -> Fact:
    name, version = str(manifest.get("name")), str(manifest.get("version") or "0.0.0")
    return Fact(FactKind.LOCAL, path, serves=(name,), version=version)


def _packed_manifest(path: str) -> files.Table:
    """The package.json in an archive from `npm pack`."""
    import tarfile

    with suppress(OSError, EOFError, tarfile.TarError), tarfile.open(path) as archive:
        for member in archive:
            is_manifest = re.fullmatch(r"[^/]+/package\.json", member.name)
            if is_manifest and member.isfile() and (file := archive.extractfile(member)):
                return files.json_table(file.read(_MAX_MANIFEST).decode("utf-8-sig", "replace"))
    return {}


def facts(folder: str, lock_files: Sequence[str], removed: Collection[str]) -> Iterator[Fact]:
    """What the project's manifests and lock file say, apart from the packages in `removed`."""
    seen: set[str] = set()
    for path, manifest in manifests(folder).items():
        if not manifest:
            yield from unread(path)
        specs = _specs(manifest, removed)
        for spec in specs:
            yield from spec_facts(spec, path)
        yield from local_facts(specs, os.path.dirname(path), seen)
        if os.path.dirname(path) != folder:  # a member of the workspace
            yield _as_local(path, manifest)
        overrides = [manifest.get(key) for key in ("overrides", "resolutions", "pnpm")]
        for keys, wanted in files.leaves(overrides):
            if "patchedDependencies" not in keys and (source := source_of(wanted)):
                yield from source_facts(source, path, "*")
    yield from lockfile.facts(files.nearest(folder, *lock_files))


def pinned_version(folder: str, manager: str) -> str:
    """The version in `packageManager`, which corepack and pnpm switch to."""
    for path in files.upwards(folder, "package.json"):
        if pinned := tree.manifest(os.path.dirname(path)).get("packageManager"):
            name, _, version = str(pinned).partition("@")
            return version if name == manager else ""
    return ""
