"""Programs that stand in front of a manager: `ni`, `run-s`, `turbo`, other vendors' wrappers."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase

from .. import files
from ..model import Grammar, Kind, Operation
from ..options import OptionRules
from . import project

_OPTIONS = OptionRules("-C -F --cwd --filter --scope --concurrency")
# The verb that each of `ni`'s programs gives to the project's manager.
_NI = {
    "ni": "install",
    "nci": "install",
    "nup": "update",
    "nun": "remove",
    "nd": "dedupe",
    "nr": "run",
    "nlx": "dlx",
    "na": "",
}
_LOCK_FILES = {
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "package-lock.json": "npm",
}
_RUN_SCRIPTS = ("run-s", "run-p", "npm-run-all", "npm-run-all2", "node --run")
_CONCURRENTLY = ("concurrently", "conc")
_WORKSPACES = ("turbo", "lerna", "nx")
_WRAPPERS = ("socket", "pmg", "scfw", "safe-chain")  # followed by the manager's own command
_RENAMED = {
    "npq": "npm",
    "npq-hero": "npm",
    **{f"socket-{name}": name for name in ("npm", "npx")},
    **{f"aikido-{name}": name for name in ("npm", "npx", "yarn", "pnpm", "pnpx", "bun", "pip")},
}


class FrontEnds(Grammar):
    """Each is judged as the commands that it will start."""

    name = "front end"
    programs = (*_NI, *_RUN_SCRIPTS, *_CONCURRENTLY, *_WORKSPACES, *_WRAPPERS, *_RENAMED)

    def parse(self, program: str, argv: tuple[str, ...], head: int) -> Operation | None:
        arguments = _OPTIONS.read(argv, head)
        if argv[head:] in (("-h",), ("--help",), ("-v",), ("--version",)):
            return None
        op = Operation(self, Kind.FRONT, program, "", argv, head, arguments, arguments.operands)
        if program == "lerna" and arguments.operand(0) in ("bootstrap", "add"):
            return op._replace(kind=Kind.TASK, verb=arguments.operand(0), targets=())
        if program in ("ni", *_WORKSPACES):
            return op._replace(directory=arguments.last("-C", "--cwd"))
        return op

    def stands_for(self, op: Operation, cwd: str) -> Iterable[Sequence[str]]:
        folder, words = os.path.join(cwd, op.directory), op.argv[op.head :]
        if op.program in _RENAMED:
            return [(_RENAMED[op.program], *words)]
        if op.program in _WRAPPERS:
            places = op.arguments.places
            if op.arguments.operand(0) == "run":  # as in `scfw run npm install`
                places = places[1:]
            return [op.argv[places[0] :]] if places else []
        if op.program in _NI:
            return [_ni_command(op, _manager_of(folder))]
        if op.program in _WORKSPACES:
            names = _workspace_tasks(op, folder)
            return [("npm", "run", name, "--workspaces") for name in names]
        patterns = [word.partition(" ")[0] for word in op.targets]
        if op.program in _CONCURRENTLY:
            shorthands = (
                re.fullmatch(r"(?:npm|yarn|pnpm|bun|node):([^(]+).*", p) for p in patterns
            )
            patterns = [found[1] for found in shorthands if found]
        return [("npm", "run", name) for name in _scripts_like(patterns, folder)]


def _manager_of(folder: str) -> str:
    pinned = (name for name in _LOCK_FILES.values() if project.pinned_version(folder, name))
    locked = _LOCK_FILES.get(os.path.basename(files.nearest(folder, *_LOCK_FILES)), "npm")
    return next(pinned, locked)


def _ni_command(op: Operation, manager: str) -> tuple[str, ...]:
    verb, words = _NI[op.program], op.argv[op.head :]
    if op.directory:
        words = tuple(word for word in words if word not in ("-C", op.directory))
    if verb == "dlx":
        return ("npx", *words) if manager in ("npm", "bun") else (manager, verb, *words)
    if verb == "install" and op.targets:
        verb = "add"
    return (manager, verb, *words) if verb else (manager, *words)


def _workspace_tasks(op: Operation, folder: str) -> list[str]:
    """The scripts that the operands may name, and all that turbo's or nx's tasks depend on."""
    named = [*op.targets, *op.arguments.values("--target", "--targets")]
    config = files.text(files.nearest(folder, "turbo.json", "turbo.jsonc", "nx.json"))
    for listed in re.findall(r'"dependsOn"\s*:\s*\[([^]]*)', config) if named else ():
        named += re.findall(r'"\^?([^"]+)"', listed)
    names = [name.rpartition("#")[2] for name in named]  # `web#build`
    if op.program == "nx":
        names += [name.partition(":")[2] for name in names]  # `web:build`
    return [name for name in dict.fromkeys(names) if name and not name.startswith("-")]


def _scripts_like(patterns: Sequence[str], folder: str) -> list[str]:
    path = files.nearest(folder, "package.json")
    if not project.is_readable(path):
        return list(patterns)
    scripts = files.table(files.json_table(files.text(path)), "scripts")
    return [name for name in scripts if any(fnmatchcase(name, each) for each in patterns)]


GRAMMAR = FrontEnds()
