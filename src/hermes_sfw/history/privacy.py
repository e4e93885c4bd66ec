"""Tells which of a project's packages are public. No other name may be sent in a question."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator, Mapping

from ..config import SFWConfig
from ..managers import REGISTRIES, files, lock_entries, recognise
from ..managers.facts import Local
from ..managers.installers import INSTALLERS
from ..managers.lock_entry import LOCAL, PUBLIC
from ..managers.model import Machine, Operation, Release
from ..managers.python import installed
from ..policy.admission import matches
from ..policy.origins import Origins, in_words
from ..policy.sources import classified, is_listed, name_of
from .contents import Contents, Holding, State

_COMMANDS = {"uv": ["uv", "sync"], "cargo": ["cargo", "fetch"]}


def sort_out(
    contents: Contents, config: SFWConfig, machine: Machine, earlier: Mapping[Release, str]
) -> tuple[dict[Release, Holding], dict[Release, str]]:
    """A project's public packages, and the others with their source, if any. Its own are neither.

    A lock file's word on a package decides. Without it, the managers' settings do.
    `earlier` has the sources that were found before, under variables that may be unset by now.
    """
    machine = machine._replace(cwd=contents.directory)
    holdings = [each for each in contents.holdings if each.state is not State.LEFT_OVER]
    origins, scopes = _settings(contents, machine)
    stated: dict[Release, set[str]] = {}
    for each in holdings:
        origins.add_package(REGISTRIES[each.registry], each.package)
        stated.setdefault(each.release, set()).update(filter(None, [each.entry.source]))

    public: dict[Release, Holding] = {}
    private: dict[Release, str] = {}
    public_folders: set[str] = set()
    for each in sorted(holdings, key=lambda each: len(each.path)):
        release, around = each.release, each.path.rpartition("/node_modules/")[0]
        sources, origin = stated[release], origins.of(release)
        is_local = isinstance(origin, Local)
        if LOCAL in sources or (is_local and not sources and not each.is_bundled):
            continue
        others = [name_of(s) for s in sorted(sources) if not _is_public(s, release, machine)]
        if not sources and each.is_bundled:
            others = [""] * (around not in public_folders)
        elif not sources:
            known = in_words(origin) if origin else earlier.get(release, "")
            others = [known] if origin or known and not is_listed(config.mirrors, known) else []
        if matches(config.private_packages, release.name) or not release.version:
            private[release] = ""
        elif others or matches(scopes, release.name):
            private[release] = "".join(others[:1])
        else:
            public.setdefault(release, each)
            public_folders.add(each.path)
    return {r: held for r, held in public.items() if r not in private}, private


def _is_public(source: str, release: Release, machine: Machine) -> bool:
    secure = source.replace("http://", "https://", 1)
    if source == PUBLIC or REGISTRIES[release.registry].is_public(secure, machine):
        return True
    return source.startswith(("http", "sparse+")) and is_listed(machine.mirrors, source)


def _settings(contents: Contents, machine: Machine) -> tuple[Origins, list[str]]:
    """The other sources that the project's managers are told of, and the scopes that have one."""
    origins, scopes = Origins(), list[str]()
    packages = [each.package for each in contents.holdings if each.registry == "npm"]
    for folder, op in _possible_installs(contents):
        manager, there = INSTALLERS[op.grammar], machine._replace(cwd=folder)
        scopes += manager.private_scopes(op, there)
        stated = manager.configured_facts(op, there, packages)
        origins.add(manager.registry, classified(stated, manager.registry, there))
    return origins, scopes


def _possible_installs(contents: Contents) -> Iterator[tuple[str, Operation]]:
    """The commands that may have brought a project's packages, each with its folder."""
    top, registries = contents.directory, {each.registry for each in contents.holdings}
    commands: list[tuple[str, list[str]]] = [(top, ["npm", "install"])] * ("npm" in registries)
    pip = [sys.executable, "-m", "pip", "install"]
    for path in contents.locks:
        kind = lock_entries.format_of(path)
        manager = kind.manager if kind else "pip"
        argv = [*pip, "-r", path] if manager == "pip" else [manager, "install"]
        commands.append((os.path.dirname(path), _COMMANDS.get(manager, argv)))
    if "pypi" in registries:
        commands += [(top, [*pip, "."]), (top, ["uv", "pip", "install", "."])]
        inputs = (each for each in files.children(top) if re.search(r"requirements.*\.in$", each))
        commands += ((top, [*pip, "-r", path]) for path in inputs)
        environments = filter(installed.is_environment, contents.folders)
        commands += ((top, [f"{each}/bin/python", *pip[1:]]) for each in environments)
        manifests = {"poetry": "pyproject.toml", "pdm": "pyproject.toml", "pipenv": "Pipfile"}
        uses = (
            m for m, name in manifests.items() if m == "pipenv" or m in files.text(f"{top}/{name}")
        )
        commands += ((top, [manager, "install"]) for manager in uses)
    return ((folder, op) for folder, argv in commands if (op := recognise(argv)))
