"""The releases that a project's lock files and fully pinned requirements name."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator

from . import cargo_registry, files
from .model import Machine, Package, Release, names_in_toml_lock
from .node import lockfile
from .node.registry import REGISTRY as NPM
from .python import requirements
from .python.registry import REGISTRY as PYPI

_OF_NODE = ("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock")
_OF_PYTHON = re.compile(r"(?:uv|poetry|pdm|.*\.py)\.lock|pylock\.(?:.*\.)?toml")
_REQUIREMENTS = re.compile(r"(?:requirements|constraints)[^/]*(?:/[^/]*)?\.(?:txt|lock)$")
NAMES = (*_OF_NODE, "uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "Cargo.lock")


def locked_in(path: str) -> Iterable[Release]:
    """What a lock file names. Any other file names nothing."""
    name = os.path.basename(path)
    if name in _OF_NODE:
        return (NPM.release(Package(*pair)) for pair in lockfile.releases(path))
    if name == "Pipfile.lock":
        pins = files.leaves(files.json_table(files.text(path)))
        versions = ((keys[1], pin) for keys, pin in pins if keys[2:] == ("version",))
        return (PYPI.release(Package(name, pin.lstrip("="))) for name, pin in versions)
    if name == "Cargo.lock" or _OF_PYTHON.fullmatch(name):
        registry = cargo_registry.REGISTRY if name == "Cargo.lock" else PYPI
        return (registry.release(Package(f.value, f.version)) for f in names_in_toml_lock(path))
    return ()


def pinned_in(path: str, machine: Machine) -> Iterator[Release]:
    """What a requirements file names, if it pins every version, as a lock file does."""
    if requirements.pin_every_version(requirements.all_lines([path], machine)):
        facts = requirements.facts(path, "", machine, set())
        yield from (PYPI.release(Package(f.value, f.version)) for f in facts if f.version)


def chosen_in(folder: str, machine: Machine) -> Iterator[Release]:
    """What the lock files and the usual requirements files directly in a folder name."""
    for path in files.children(folder):
        yield from pinned_in(path, machine) if _REQUIREMENTS.search(path) else locked_in(path)
