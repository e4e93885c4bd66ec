"""Says how to get packages out of a project, with the command for that project's manager."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterable, Iterator, Sequence

from ..managers import files
from ..managers.lock_entries import FORMATS, REQUIREMENTS, format_of, python_name
from ..managers.model import Release
from ..managers.names import normalise
from ..managers.node.project import is_workspace
from ..managers.python import installed
from .contents import Contents, Holding, State
from .dependents import Declared, Graph

_VERBS = {"npm": "uninstall", "pipenv": "uninstall"}
# What each manager writes when it fills node_modules.
_SIGNS_OF_NODE = {
    "node_modules/.package-lock.json": "npm",
    "node_modules/.pnpm": "pnpm",
    "node_modules/.yarn-integrity": "yarn",
    "node_modules/.yarn-state.yml": "yarn",
    ".pnp.cjs": "yarn",
    "node_modules/.bun": "bun",
}


def repairs(contents: Contents, releases: Iterable[Release]) -> dict[Release, str]:
    """What to do about each of these that the project holds.

    One command removes all those of a registry, since a manager fails while it needs any of them.
    """
    held, found = contents.of(releases), {}
    for registry in {release.registry for release in held}:
        graph = Graph(contents, registry)
        own = {r: holdings for r, holdings in held.items() if r.registry == registry}
        declared = {r: graph.declared_for(holdings[0].release) for r, holdings in own.items()}
        tops = {r: graph.topmost(holdings[0].release) for r, holdings in own.items()}
        leaving = [each for holdings in own.values() for each in holdings]
        steps = _Way(contents, graph, leaving).steps()
        for release in own:
            names = [each.key for each in declared[release]] or tops[release]
            others = [name for name in dict.fromkeys(names) if name.lower() != release.name.lower()]
            came = [f"It came with {', '.join(others)}."] if others else []
            found[release] = " ".join([*came, *steps])
    return found


class _Way:
    """The command and the edits that remove some holdings of one registry."""

    def __init__(self, contents: Contents, graph: Graph, holdings: Sequence[Holding]) -> None:
        self._contents, self._graph, self._holdings = contents, graph, holdings
        self._registry, self._top = holdings[0].registry, contents.directory
        releases = dict.fromkeys(each.release for each in holdings)
        by_release = [graph.declared_for(release) for release in releases]
        self._declared = list(dict.fromkeys(each for listed in by_release for each in listed))
        self._has_strays = not all(by_release)  # no manifest asks for them
        self._edits: dict[str, list[str]] = {}  # requirements files, with the names to take out
        self._unused: list[str] = []  # other managers' lock files, which name them too

    def steps(self) -> list[str]:
        """A sentence for each thing to do."""
        commands = {"npm": self._for_node, "pypi": self._for_python, "cargo": self._for_cargo}
        command = "; ".join(dict.fromkeys(commands[self._registry]()))  # also finds the files
        steps = [f"Take {', '.join(names)} out of {path}." for path, names in self._edits.items()]
        steps += [f"Run `{command}`."] if command else []
        steps += (f"Delete {path}, or renew it if it is still in use." for path in self._unused)
        return steps

    def _managers(self) -> list[str]:
        """Those whose lock files are at the top of the project, and name a bad package first."""
        names = [n for n, kind in FORMATS.items() if kind.registry == self._registry]
        paths = [path for name in names if (path := f"{self._top}/{name}") in self._contents.locks]
        paths.sort(key=lambda path: all(each.place != path for each in self._holdings))
        return [FORMATS[os.path.basename(path)].manager for path in paths]

    def _removals(self, manager: str) -> Iterator[str]:
        groups: dict[tuple[str, ...], dict[str, None]] = {}
        for each in self._declared:
            groups.setdefault((each.folder, *_options(manager, each)), {})[each.key] = None
        is_yarn_1 = "lockfile v1" in files.text(f"{self._top}/yarn.lock")[:200]
        # Later Yarns and uv fetch all that is still needed after each removal, and so would fail.
        if manager == "yarn" and not is_yarn_1 and len(groups) > 1:
            groups = {(self._top, "--all"): {each.key: None for each in self._declared}}
        for number, ((folder, *options), keys) in enumerate(groups.items(), 1):
            options += ["--frozen"] * (manager == "uv" and number < len(groups))
            options += ["-W"] * (manager == "yarn" and is_yarn_1 and is_workspace(folder))
            yield _in(folder, manager, _VERBS.get(manager, "remove"), *options, *keys)

    def _for_node(self) -> Iterator[str]:
        if not os.path.exists(f"{self._top}/package.json"):
            names = sorted(
                {name for h in self._holdings for name in self._graph.topmost(h.release)}
            )
            prefix, name = os.path.split(self._top)
            place = ["--global", "--prefix", prefix] if name == "lib" else ["--prefix", self._top]
            yield shlex.join(["npm", "uninstall", *place, *names])
            return
        signs = {f"{self._top}/{name}": manager for name, manager in _SIGNS_OF_NODE.items()}
        latest = sorted(filter(os.path.exists, signs), key=os.path.getmtime, reverse=True)
        manager = [*(signs[path] for path in latest), *self._managers(), "npm"][0]
        yield from self._removals(manager)
        if self._has_strays or manager == "bun":  # bun leaves what a removed package has needed
            yield f"{_in(self._top, 'rm', '-rf', 'node_modules')} && {manager} install"
        kept = ("npm", "yarn") if manager == "npm" else (manager,)  # npm keeps a yarn.lock in step
        for path in dict.fromkeys(each.place for each in self._holdings):
            if (kind := format_of(path)) and kind.manager not in kept:
                self._unused.append(path)

    def _for_cargo(self) -> Iterator[str]:
        yield from self._removals("cargo")
        if self._has_strays:
            yield _in(self._top, "cargo", "update", "--workspace")

    def _for_python(self) -> Iterator[str]:
        manager = next(iter(self._managers()), "pip")
        if manager != "pip":
            yield from self._removals(manager)
            if self._has_strays or manager == "pipenv":
                yield _in(self._top, manager, "lock")
        for declared in self._declared if manager == "pip" else ():
            self._edit(f"{declared.folder}/pyproject.toml", [declared.key])
        leaving: dict[str, dict[str, None]] = {}
        for each in self._holdings:
            chain = [release.name for release in self._graph.with_dependents(each.release)]
            there = {h.release.name for h in self._contents.holdings if h.place == each.place}
            names = [name for name in chain if name in there]
            if each.state is State.INSTALLED:
                leaving.setdefault(each.place, {}).update(dict.fromkeys(names))
            for path in self._contents.locks:
                if (format_of(path) or REQUIREMENTS).manager == "pip":
                    lines = (
                        python_name(each.removeprefix('name = "'))
                        for each in files.text(path).splitlines()
                    )
                    self._edit(path, [name for name in lines if normalise(name) in chain])
        for folder, listed in leaving.items():
            syncs = manager in ("uv", "poetry", "pdm") and not self._has_strays
            if not (syncs and (folder == f"{self._top}/.venv" or not folder.startswith(self._top))):
                yield _uninstall(folder, list(listed))

    def _edit(self, path: str, names: Sequence[str]) -> None:
        if names:
            self._edits[path] = list(dict.fromkeys([*self._edits.get(path, ()), *names]))


def _options(manager: str, declared: Declared) -> Sequence[str]:
    """What a manager needs, to find a dependency in its manifest."""
    keys = declared.table
    if manager in ("cargo", "poetry") or not keys:
        return keys if manager == "cargo" else ()
    if manager == "pipenv":
        return ["--dev"] * (keys[0] == "dev-packages")
    if "optional-dependencies" in keys:
        return ["--optional" if manager == "uv" else "--group", keys[-1]]
    if keys[0] == "project":
        return ()
    if manager == "pdm":
        return ["--dev", "--group", keys[-1]]
    return ["--dev"] if keys[0] == "tool" else ["--group", keys[-1]]


def _uninstall(folder: str, names: Sequence[str]) -> str:
    """For an environment, a tool's own one, or a folder that `--target` has filled."""
    if os.path.exists(f"{folder}/uv-receipt.toml"):
        return shlex.join(["uv", "tool", "uninstall", os.path.basename(folder)])
    if os.path.exists(f"{folder}/pipx_metadata.json"):
        return shlex.join(["pipx", "uninstall", os.path.basename(folder)])
    if not installed.sites(folder):
        return shlex.join(["uv", "pip", "uninstall", "--target", folder, *names])
    python = f"{folder}/bin/python" if installed.is_environment(folder) else "python3"
    if "\nuv = " in files.text(f"{folder}/pyvenv.cfg"):
        return shlex.join(["uv", "pip", "uninstall", "--python", python, *names])
    has_pip = any(os.path.exists(f"{site}/pip") for site in installed.sites(folder))
    pip = [python, "-m", "pip"] if has_pip or python == "python3" else ["pip", "--python", python]
    return shlex.join([*pip, "uninstall", "-y", *names])


def _in(folder: str, *words: str) -> str:
    return f"cd {shlex.quote(folder)} && {shlex.join(words)}"
