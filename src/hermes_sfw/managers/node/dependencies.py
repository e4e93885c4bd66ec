"""The packages and sources that a project's manifests and lock file name."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress

from .. import files
from ..facts import Fact, Local, unread, without_wanted
from . import lockfile, tree
from .project import MAX_MANIFEST, declared, manifests
from .spec import local_path, source_facts, source_of, spec_facts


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


def _specs(manifest: files.Table, removed: Collection[str] = ()) -> list[str]:
    dependencies = declared(manifest).items()
    return [f"{name}@{wanted}" for name, wanted in dependencies if name not in removed]


def _as_local(path: str, manifest: files.Table) -> Fact:
    name, version = str(manifest.get("name")), str(manifest.get("version") or "0.0.0")
    return Local(path, serves=(name,), version=version)


def _packed_manifest(path: str) -> files.Table:
    """The package.json in an archive from `npm pack`."""
    import tarfile

    with suppress(OSError, EOFError, tarfile.TarError), tarfile.open(path) as archive:
        for member in archive:
            is_manifest = re.fullmatch(r"[^/]+/package\.json", member.name)
            if is_manifest and member.isfile() and (file := archive.extractfile(member)):
                return files.json_table(file.read(MAX_MANIFEST).decode("utf-8-sig", "replace"))
    return {}
