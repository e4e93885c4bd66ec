"""Tells which project a folder belongs to, and finds the folders that hold packages."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ..managers import files

MAX_FOLDERS = 50_000
_MANIFESTS = ("package.json", "pyproject.toml", "Cargo.toml")
_LOCKS = (
    *("package-lock.json", "npm-shrinkwrap.json", "pnpm-lock.yaml", "yarn.lock", "bun.lock"),
    *("bun.lockb", "uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "Cargo.lock"),
)
_MARKS = (*_MANIFESTS, *_LOCKS, *"Pipfile setup.py requirements.txt .git node_modules".split())
_ENVIRONMENTS = (".venv", "venv", "env", ".env")
_HOLDS_PACKAGES = re.compile(
    r"node_modules|conda-meta|pyvenv\.cfg|\.pnp\.cjs|.*(?:lock.*|shrinkwrap.*|requirements.*|\.dist-info)"
).fullmatch
_OF_TESTS = r"/_*(?:tests?|test[-_]?data|(?:test[-_])?fixtures?)_*(?:/|$)"
_NOT_ENTERED = frozenset(
    "node_modules .git __pycache__ site-packages .cache .npm .yarn .pnpm-store .rustup".split()
)


def project_of(folder: str) -> str:
    """The project around a folder or an environment: a workspace's root. Else it is the folder."""
    folder = os.path.realpath(folder).partition("/node_modules/")[0]
    project = next(filter(is_project, (folder, *_above(folder))), folder)
    if _has(project, *_LOCKS):
        return project
    return next((top for top in _above(project) if _is_member(project, top)), project)


def is_project(folder: str) -> bool:
    """Whether it has a manifest, a lock file, packages or a repository of its own."""
    return _has(folder, *_MARKS, *(f"{name}/pyvenv.cfg" for name in _ENVIRONMENTS))


def is_too_wide(folder: str) -> bool:
    """Whether projects lie in it that have nothing to do with each other, as in a home."""
    wide = (os.path.expanduser("~"), os.environ.get("TMPDIR") or "/tmp", "/tmp", "/")
    return folder in map(os.path.realpath, wide)


def owner_of(folder: str, project: str) -> str:
    """The project to which a folder belongs that a run in `project` has filled."""
    owner = project_of(folder)
    return owner if is_project(owner) else project  # an environment apart serves the run's


def is_for_tests(folder: str, top: str) -> bool:
    """Whether a project below another only serves that one's tests."""
    return bool(re.search(_OF_TESTS, folder.removeprefix(top)))


def _has(folder: str, *names: str) -> bool:
    return any(os.access(f"{folder}/{name}", os.F_OK) for name in names)


def _above(folder: str) -> Iterator[str]:
    while not is_too_wide(folder) and not is_too_wide(folder := os.path.dirname(folder)):
        yield folder


def _is_member(folder: str, top: str) -> bool:
    for name in (each for each in _MANIFESTS if _has(folder, each)):
        declares = re.search(
            r'"workspaces"|\[(?:tool\.uv\.)?workspace\b', files.text(f"{top}/{name}")
        )
        if declares or (name == "package.json" and _has(top, "pnpm-workspace.yaml")):
            return True
    return False


class Below(NamedTuple):
    """What a search of a directory has found."""

    folders: list[str]  # those that may have installed packages or a lock file
    missed: list[str]  # those that could not be listed, or the directory if it has too many


def below(directory: str, depth: int = MAX_FOLDERS) -> Below:
    """Search a directory, and `depth` folders down."""
    found, pending, seen = Below([], []), [(directory, 0)], set[tuple[int, int]]()
    for folder, level in pending:  # it grows on the way
        if len(pending) > MAX_FOLDERS:
            found.missed.append(directory)
            break
        try:
            status = os.stat(folder)
            if (status.st_dev, status.st_ino) in seen:
                continue
            seen.add((status.st_dev, status.st_ino))
            with os.scandir(folder) as listing:
                entries = list(listing)
        except OSError:
            found.missed.extend([folder] * os.path.isdir(folder))
            continue
        names = {entry.name for entry in entries}
        if any(map(_HOLDS_PACKAGES, names)):
            found.folders.append(folder)
        is_a_cache = "CACHEDIR.TAG" in names and not folder.endswith(("/.tox", "/.nox"))
        if level < depth and not (is_a_cache or "pyvenv.cfg" in names):
            pending += (
                (each.path, level + 1)
                for each in entries
                if _is_entered(each, depth == MAX_FOLDERS)
            )
    return found


def _is_entered(entry: os.DirEntry[str], is_thorough: bool) -> bool:
    """A link counts if it leads to a project or an environment, or may lead to many."""
    with suppress(OSError):
        if entry.name in _NOT_ENTERED or not entry.is_dir():
            return False
        if not entry.is_symlink() or _has(entry.path, "pyvenv.cfg") or is_project(entry.path):
            return True
        return is_thorough and _may_lead_to_projects(entry.path)
    return False


def _may_lead_to_projects(link: str) -> bool:
    """As `~/code` may. A project's own links lead to its data, and some links lead back up."""
    folder, target = os.path.realpath(os.path.dirname(link)), os.path.realpath(link)
    is_of_a_project = is_project(owner := project_of(folder)) and not is_too_wide(owner)
    return not (is_of_a_project or is_too_wide(target) or folder.startswith(f"{target}/"))
