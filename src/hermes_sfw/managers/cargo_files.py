"""The packages and sources that cargo's configuration, manifests and lock file name."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator
from glob import glob
from typing import NamedTuple

from . import files
from .facts import Fact, OtherProxy, Source, Wanted, git_needs, unread

PUBLIC_REGISTRY = "crates-io"
_PUBLIC_SOURCE = "registry+https://github.com/rust-lang/"
_LOCK_ENTRY = r'name = "([^"]+)"\s+version = "([^"]+)"\s+source = "([^"]+)"'
_DEPENDENCY_TABLES = {"dependencies", "dev-dependencies", "build-dependencies", "patch"}


class Crate(NamedTuple):
    """A package in Cargo.lock that is downloaded."""

    name: str
    version: str
    source: str


def locked(path: str) -> list[Crate]:
    """The packages in a Cargo.lock, without the project's own."""
    return [Crate(*entry) for entry in re.findall(_LOCK_ENTRY, files.text(path))]


def lock_facts(path: str) -> Iterator[Fact]:
    """The sources in a Cargo.lock, other than the public registry."""
    for crate in locked(path):
        if not crate.source.startswith(_PUBLIC_SOURCE):
            yield from source_facts(crate.source, path, crate.name)


def manifest_facts(path: str, removed: Collection[str]) -> Iterator[Fact]:
    """The packages that a Cargo.toml asks for, except those in `removed`, and its sources."""
    manifest = files.toml_table(files.text(path))
    if not manifest:
        yield from unread(path)
    for name, wanted in files.table(manifest, "dependencies").items():
        if name not in removed:
            real_name = files.table(wanted).get("package", name)
            yield Wanted(str(real_name), path)
    for keys, value in files.leaves(manifest):
        if keys[-1] not in ("git", "registry", "registry-index") or value == PUBLIC_REGISTRY:
            continue
        if _DEPENDENCY_TABLES.intersection(keys[:-2]):
            yield from source_facts(value, path, serves=keys[-2])


def local_folders(manifests: Iterable[str]) -> list[str]:
    """The folders of these manifests, of their workspaces, and of all that they name by path."""
    found = list(dict.fromkeys(manifests))
    for path in found:  # it grows on the way
        folder = os.path.dirname(path)
        named = files.upwards(folder, "Cargo.toml")
        for keys, value in files.leaves(files.toml_table(files.text(path))):
            is_a_dependency = keys[-1] == "path" and _DEPENDENCY_TABLES.intersection(keys)
            if is_a_dependency or keys == ("workspace", "members"):
                inner = glob(value, root_dir=folder)
                named += (os.path.normpath(os.path.join(folder, n, "Cargo.toml")) for n in inner)
        found += (each for each in dict.fromkeys(named) if each not in found)
    return list(map(os.path.dirname, found))


def source_facts(value: str, where: str, serves: str = "*") -> Iterator[Fact]:
    """An unchecked source, and the variables that git needs to reach it."""
    yield Source(value, where, serves=(serves,))
    yield from git_needs(value, where, ssh="ssh://" in value)


def configuration_facts(configuration: files.Table, where: str) -> Iterator[Fact]:
    """The proxy and the sources in one configuration file or `--config` value."""
    for keys, value in files.leaves(configuration):
        if keys == ("http", "proxy"):
            yield OtherProxy("http.proxy", where)
        elif keys == ("registry", "default") and value != PUBLIC_REGISTRY:
            yield Source(value, where)
        elif keys[0] in ("source", "patch") and keys[-1] in ("registry", "git"):
            yield from source_facts(value, where)


def build_folders(project: str) -> list[str]:
    """Those of a project's profiles, such as `target/debug`, for any platform."""
    first = files.children(f"{project}/target")
    inner = (
        path for each in first if "-" in os.path.basename(each) for path in files.children(each)
    )
    return [*first, *inner]


def compiled_since(project: str, moment: int) -> list[Crate]:
    """The locked crates from the public registry that cargo has compiled there since `moment`."""
    notes = (  # of the files that each step has read
        f"{folder}/{name}"
        for folder in build_folders(project)
        for pattern in ("deps/*.d", "build/*/*.d")
        for name in glob(pattern, root_dir=folder)
    )
    texts = (files.text(path) for path in notes if files.has_changed(path, moment))
    read = {name for text in texts for name in re.findall(r"/registry/src/[^/]+/([^/]+)/", text)}
    crates = locked(f"{project}/Cargo.lock") if read else ()
    public = (each for each in crates if each.source.startswith(_PUBLIC_SOURCE))
    return [each for each in public if f"{each.name}-{each.version}" in read]
