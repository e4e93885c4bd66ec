"""The releases that a project's lock files and fully pinned requirements name."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator

from . import cargo_registry, files
from .facts import Fact, Wanted, only
from .model import Machine, Package, Registry, Release
from .node import lockfile
from .node.registry import REGISTRY as NPM
from .python import requirements
from .python.registry import REGISTRY as PYPI

_OF_NPM = ("package-lock.json", "npm-shrinkwrap.json")
_OF_NODE = (*_OF_NPM, "pnpm-lock.yaml", "yarn.lock", "bun.lock", "bun.lockb")
_OF_PYTHON = re.compile(r"(?:uv|poetry|pdm|Pipfile|.*\.py)\.lock|pylock\.(?:.*\.)?toml")
_REQUIREMENTS = re.compile(r"(?:requirements|constraints)[^/]*(?:/[^/]*)?\.(?:txt|lock)$")
_TOML_ENTRY = r'(?m)^\[\[packages?\]\]\s+name *= *"([^"]+)"(?:\s+version *= *"([^"]+)")?'
NAMES = (*_OF_NODE, "uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "Cargo.lock")


def named_in(path: str) -> Iterator[Wanted]:
    """Each package in a lock file, with its version if that is told."""
    text, kind = files.text(path), os.path.basename(path)
    pairs = re.findall(_TOML_ENTRY, text)
    if kind in _OF_NODE:
        pairs = [*((name, "") for name in lockfile.names(path)), *lockfile.releases(path)]
    elif kind == ".crates.toml":  # the programs that `cargo install` has put in place
        pairs = re.findall(r'(?m)^"(\S+) (\S+) ', text)
    elif kind == "Pipfile.lock":
        groups = (group for key, group in files.json_table(text).items() if key != "_meta")
        entries = (entry for group in groups for entry in files.table(group).items())
        pairs = [(name, str(files.table(entry).get("version", ""))) for name, entry in entries]
    return (Wanted(name, path, version=pin.lstrip("=")) for name, pin in pairs)


def locked_in(path: str) -> Iterable[Release]:
    """What a lock file names. Any other file names nothing."""
    name = os.path.basename(path)
    if name in _OF_NODE:
        return (NPM.release(Package(*pair)) for pair in lockfile.releases(path))
    if name in ("Cargo.lock", ".crates.toml"):
        return _releases(named_in(path), cargo_registry.REGISTRY)
    return _releases(named_in(path), PYPI) if _OF_PYTHON.fullmatch(name) else ()


def _releases(facts: Iterable[Fact], registry: Registry) -> Iterator[Release]:
    """The releases among `facts`, which are the packages with a version."""
    pinned = (each for each in only(Wanted, facts) if each.version)
    return (registry.release(Package(each.name, each.version)) for each in pinned)


def pinned_in(path: str, machine: Machine) -> Iterator[Release]:
    """What a requirements file names, if it pins every version, as a lock file does."""
    if requirements.pin_every_version(requirements.all_lines([path], machine)):
        yield from _releases(requirements.facts(path, "", machine, set()), PYPI)


def chosen_in(folder: str, machine: Machine) -> Iterator[Release]:
    """What the lock files and the usual requirements files directly in a folder name."""
    for path in files.children(folder):
        yield from pinned_in(path, machine) if _REQUIREMENTS.search(path) else locked_in(path)
