"""Finds the direct dependencies by which a package has come into a project."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from ..managers import REGISTRIES, cargo_files, files
from ..managers.lock_entries import python_name
from ..managers.lock_entry import LOCAL
from ..managers.model import Release
from ..managers.node import project, tree
from ..managers.node.lock_entries import needs_in, real_name_and_range
from ..managers.python import installed
from ..managers.ranges import satisfies
from .contents import Contents, Holding, State

_CARGO_TABLES = {
    "dependencies": (),
    "dev-dependencies": ("--dev",),
    "build-dependencies": ("--build",),
}


class Declared(NamedTuple):
    """One dependency in a manifest."""

    folder: str
    key: str  # as the manifest has it, which may be an alias
    name: str
    wanted: str = ""
    table: tuple[str, ...] = ()  # the keys that lead to a Python one; cargo's options for a crate


class Graph:
    """What needs what, among one registry's packages in a project."""

    def __init__(self, contents: Contents, registry: str) -> None:
        self._contents, self._registry = contents, REGISTRIES[registry]
        held = [
            h for h in contents.holdings if h.registry == registry and h.state != State.LEFT_OVER
        ]
        self._versions: dict[str, set[str]] = {}
        self._needed_by: dict[str, list[tuple[Release, str]]] = {}
        is_locked = {each.release for each in held if each.entry.needs}
        members = (
            {m.get("name") for m in _manifests(contents).values()} if registry == "npm" else ()
        )
        for each in held:
            self._versions.setdefault(each.release.name, set()).add(each.entry.version)
            needs = each.entry.needs if each.release in is_locked else _installed_needs(each)
            is_own = each.entry.source == LOCAL and (
                registry != "npm" or each.entry.name in members
            )
            for name, wanted in () if is_own else needs.items():
                key = self._registry.normalise(name)
                self._needed_by.setdefault(key, []).append((each.release, wanted))

    def with_dependents(self, release: Release) -> list[Release]:
        """A release, and all that needs it, however indirectly."""
        found = {release: None}
        for needed in (queue := [release]):  # it grows on the way
            for parent, wanted in self._needed_by.get(needed.name, ()):
                if parent not in found and self._means(wanted, needed):
                    found[parent] = None
                    queue.append(parent)
        return list(found)

    def topmost(self, release: Release) -> list[str]:
        """The names among those that nothing else needs."""
        tops = (r.name for r in self.with_dependents(release) if r.name not in self._needed_by)
        return list(dict.fromkeys(tops)) or [release.name]

    def declared_for(self, release: Release) -> list[Declared]:
        """The entries of the project's manifests that lead to a release."""
        chain, normalise = self.with_dependents(release), self._registry.normalise
        read = {"npm": _of_node, "pypi": _of_python, "cargo": _of_cargo}[release.registry]
        return [
            each
            for each in read(self._contents)
            if any(r.name == normalise(each.name) and self._means(each.wanted, r) for r in chain)
        ]

    def _means(self, wanted: str, release: Release) -> bool:
        """A range that fits no version at hand, such as a tag, may mean any."""
        fitting = {v for v in self._versions.get(release.name, ()) if satisfies(v, wanted)}
        return release.version in fitting or not fitting


def _installed_needs(holding: Holding) -> Mapping[str, str]:
    if holding.registry == "pypi" and holding.path:
        return dict.fromkeys(map(python_name, installed.needs(holding.path)), "")
    return needs_in(tree.manifest(holding.path)) if holding.path else {}


def _manifests(contents: Contents) -> dict[str, files.Table]:
    has_one = os.path.exists(f"{contents.directory}/package.json")
    return project.manifests(contents.directory) if has_one else {}


def _of_node(contents: Contents) -> Iterator[Declared]:
    groups = ("dependencies", "devDependencies", "optionalDependencies", "peerDependencies")
    for path, manifest in _manifests(contents).items():
        for key, wanted in project.declared(manifest, groups).items():
            yield Declared(os.path.dirname(path), key, *real_name_and_range(key, wanted))


def _of_python(contents: Contents) -> Iterator[Declared]:
    from glob import glob

    top = contents.directory
    uv = files.table(files.toml_table(files.text(f"{top}/pyproject.toml")), "tool", "uv")
    patterns = (each for _, each in files.leaves(files.table(uv, "workspace").get("members")))
    for folder in (top, *(f"{top}/{name}" for p in patterns for name in glob(p, root_dir=top))):
        for name in ("pyproject.toml", "Pipfile"):
            for keys, value in files.leaves(files.toml_table(files.text(f"{folder}/{name}"))):
                if found := _python_dependency(keys, value):
                    yield Declared(folder, found, found, "", keys)


def _python_dependency(keys: Sequence[str], value: str) -> str:
    """The name, if a string in a manifest is a requirement or belongs to one."""
    if keys[0] in ("packages", "dev-packages"):
        return keys[1] if len(keys) > 1 else ""
    tables = [
        at for at, key in enumerate(keys) if key.endswith(("dependencies", "dependency-groups"))
    ]
    if tables and keys[:2] == ("tool", "poetry"):
        return "".join(keys[tables[0] + 1 :][:1])
    is_plain = keys[0] != "tool" or "dev-dependencies" in keys
    return python_name(value) if tables and is_plain and keys[-1] != "include-group" else ""


def _of_cargo(contents: Contents) -> Iterator[Declared]:
    top = f"{contents.directory}/Cargo.toml"
    shared = files.table(files.toml_table(files.text(top)), "workspace", "dependencies")
    for folder in cargo_files.local_folders([top]):
        manifest = files.toml_table(files.text(f"{folder}/Cargo.toml"))
        targets = {(f"--target={n}",): t for n, t in files.table(manifest, "target").items()}
        for target, tables in ((), manifest), *targets.items():
            for table, options in _CARGO_TABLES.items():
                for key, value in files.table(tables, table).items():
                    value = shared.get(key) if files.table(value).get("workspace") else value
                    details = files.table(value) or {"version": value}
                    wanted = str(details.get("version") or "")
                    wanted = f"^{wanted}" if wanted[:1].isdigit() else wanted
                    name = str(details.get("package", key))
                    yield Declared(folder, key, name, wanted, (*target, *options))
