"""What a project's package.json files and its lock file ask for."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence

from .. import files
from ..model import Fact, FactKind
from . import tree as node_tree
from .spec import local_folder, read_spec, source_facts, spec_facts

_GROUPS = ("dependencies", "devDependencies", "optionalDependencies")
_LOCKED_AS = r"""["']?(?:: "|@(?:npm:)?|:\s+specifier: ["']?)"""
_LOCKED_URL = re.compile(
    r"""(?:"resolved": *"|\n +resolved "?|(?:[{,]|\n +) ?(?:tarball|repo): '?"""
    r"""|resolution: "@?[^@\n"]+@|__archiveUrl=|\n +"[^"\n]+": \["[^"\n]+(?:", "|@))"""
    r"""((?:[a-z+]+(?:://|%3A%2F%2F)|git@|github:)[^\s"',}]+)"""
)
_MEMBERS = re.compile(r"(?m)^packages:(.*(?:\n[ \t#-].*|\n$)*)")


def declared(manifest: files.Table, groups: Sequence[str] = _GROUPS) -> dict[str, str]:
    pairs = (pair for group in groups for pair in files.table(manifest, group).items())
    return {name: wanted for name, wanted in pairs if isinstance(wanted, str)}


def manifests(folder: str) -> dict[str, files.Table]:
    """The nearest package.json, and those of the workspace members below it."""
    found = {}
    for root in map(os.path.dirname, files.upwards(folder, "package.json")[:1]):
        found[f"{root}/package.json"] = manifest = node_tree.manifest(root)
        patterns = [v for k, v in files.leaves(manifest.get("workspaces")) if "nohoist" not in k]
        for listed in _MEMBERS.findall(files.text(f"{root}/pnpm-workspace.yaml")):
            patterns += re.findall(r"[\w!*.@][\w*./@-]*", re.sub("#.*", "", listed))
        for member in _members(root, patterns):
            found[f"{member}/package.json"] = node_tree.manifest(member)
    return found


def _members(root: str, patterns: Sequence[str]) -> list[str]:
    if not patterns:
        return []
    from glob import glob

    members: set[str] = set()
    for pattern in patterns:
        # `**` stops after two levels, because it would walk every node_modules.
        shapes = {pattern.lstrip("!").replace("**", depth, 1) for depth in (".", "*", "*/*")}
        paths = {os.path.normpath(p) for shape in shapes for p in glob(shape, root_dir=root)}
        members = members - paths if pattern.startswith("!") else members | paths
    return [f"{root}/{name}" for name in sorted(members) if "node_modules" not in name]


def local_facts(specs: Iterable[str], base: str, seen: set[str]) -> Iterator[Fact]:
    """What the local folders among `specs` depend on, and theirs in turn."""
    for name in filter(None, map(local_folder, specs)):
        folder = os.path.realpath(os.path.join(base, os.path.expanduser(name)))
        if folder not in seen:
            seen.add(folder)
            inner = [f"{n}@{wanted}" for n, wanted in declared(node_tree.manifest(folder)).items()]
            for spec in inner:
                yield from (
                    f
                    for f in spec_facts(spec, f"{folder}/package.json")
                    if f.kind is not FactKind.WANTED
                )
            yield from local_facts(inner, folder, seen)


def facts(folder: str, lock_files: Sequence[str], removed: Collection[str]) -> Iterator[Fact]:
    for path, manifest in manifests(folder).items():
        specs = [f"{n}@{wanted}" for n, wanted in declared(manifest).items() if n not in removed]
        yield from (fact for spec in specs for fact in spec_facts(spec, path))
        yield from local_facts(specs, os.path.dirname(path), set())
        overrides = [manifest.get(key) for key in ("overrides", "resolutions", "pnpm")]
        for keys, wanted in files.leaves(overrides):
            if "patchedDependencies" not in keys and (source := read_spec(f"x@{wanted}")[1]):
                yield from source_facts(source, path, "*")
    for path in files.upwards(folder, *lock_files)[:1]:
        registries: dict[str, list[str]] = {}
        for url in dict.fromkeys(_LOCKED_URL.findall(files.text(path))):
            url = url.replace("%3A", ":").replace("%2F", "/")
            if url.startswith("http") and "/-/" in url:
                name = re.findall(r"(?:@[^/]+/)?[^/]+(?=/-/)", url)[-1:]
                registries.setdefault(files.origin(url), []).extend(name)
            elif not url.startswith("file:"):
                yield from source_facts(url, path)
        for origin, names in registries.items():
            yield Fact(FactKind.REGISTRY, origin, path, True, tuple(names))


def is_locked(folder: str, lock_files: Sequence[str]) -> bool:
    """True when the lock file holds everything that the manifests ask for."""
    lock = "".join(map(files.text, files.upwards(folder, *lock_files)[:1]))
    projects = list(manifests(folder).values())
    own = [manifest.get("name") for manifest in projects]
    wanted = {pair for manifest in projects for pair in declared(manifest).items()}
    return bool(lock) and all(
        name in own
        or (spec.startswith("catalog:") and name in lock)
        or re.search(re.escape(name) + _LOCKED_AS + re.escape(spec), lock)
        for name, spec in wanted
    )


def pinned_version(folder: str, manager: str) -> str:
    """The version in `packageManager`, which corepack and pnpm switch to."""
    for path in files.upwards(folder, "package.json"):
        if pinned := node_tree.manifest(os.path.dirname(path)).get("packageManager"):
            name, _, version = str(pinned).partition("@")
            return version if name == manager else ""
    return ""
