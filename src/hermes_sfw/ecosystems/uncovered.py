"""Installers that sfw cannot cover, and the plain fetchers that a locked package could come by."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from types import MappingProxyType

from .model import Ecosystem, Fact, FactKind, Kind, Operation
from .options import Grammar
from .python.base import normalise

_CONDA = "install, create, update, upgrade, env create, env update"
_INSTALLS: Mapping[str, str] = MappingProxyType(
    {
        "poetry": "add, install, update, lock, sync, self add, self update",
        "pdm": "add, install, sync, update, lock, self add",
        "pipenv": "install, sync, update, upgrade, lock",
        "conda": _CONDA,
        "mamba": _CONDA,
        "micromamba": _CONDA,
        "pixi": "add, install, update, global install",
        "rye": "add, sync, install",
        "hatch": "env create",
        "go": "get, install, mod download, mod tidy, mod vendor",
        "gem": "install, i, update, fetch",
        "bundle": "install, add, update",
        "cnpm": "install, i, add, update",
        "lerna": "bootstrap, add",
        "rush": "install, update, add",
        "volta": "install, fetch",
        "composer": "install, i, require, update, create-project",
        "deno": "add, install",
        "corepack": "install, prepare, use, up",
    }
)
_ALWAYS = ("pip-sync", "pip-compile", "easy_install")
_GRAMMAR = Grammar(
    "-C -P -c -n -p --channel --directory --name --prefix --project --python --source"
)
ARCHIVE = r"\.(?:tgz|tar\.gz|whl|zip|crate)\b"


class Uncovered(Ecosystem):
    name = "uncovered"
    programs = (*_INSTALLS, *_ALWAYS, "venv", "twine", "git", "curl", "wget")

    def parse(self, program: str, argv: tuple[str, ...], head: int) -> Operation | None:
        if program == "git" and "clone" not in argv:
            return None
        arguments = _GRAMMAR.read(argv, head)
        operands = arguments.operands
        if arguments.has("-h", "--help", "--version"):
            return None
        op = Operation(self, Kind.UNCOVERED, program, "", argv, head, arguments)
        if program in ("git", "curl", "wget"):
            urls = tuple(word for word in operands if "://" in word and re.search(ARCHIVE, word))
            if program == "git":
                cloned = operands[1:] if arguments.operand(0) == "clone" else ()
                urls = tuple(re.sub(r"^([\w.@-]++):(?!//)", r"ssh://\1/", word) for word in cloned)
            return op._replace(kind=Kind.FETCH, targets=urls) if urls else None
        if program == "venv":
            return op._replace(verb="--upgrade-deps") if arguments.has("--upgrade-deps") else None
        if program in _ALWAYS or (program == "bundle" and len(argv) == head):
            return op._replace(targets=operands)
        if operands[:1] in (("publish",), ("upload",), ("push",)):
            return op._replace(kind=Kind.PUBLISH, verb=operands[0])
        remote_run = (program, *operands[:1]) == ("go", "run") and "@" in arguments.operand(1)
        for length in (1, 2):
            verb = " ".join(operands[:length])
            if remote_run or (verb and verb in _INSTALLS.get(program, "").split(", ")):
                return op._replace(verb=verb, targets=operands[length:])
        return None

    def normalise(self, name: str) -> str:
        return normalise(name)

    def command_facts(self, op: Operation) -> Iterator[Fact]:
        yield Fact(FactKind.SOURCE, f"`{op.title}`", "a program that sfw cannot cover")
        for target in op.targets if op.kind is Kind.UNCOVERED else ():
            if name := re.match(r"(?:npm:|[\w-]+::)?(@?[\w./-]+)", target):
                yield Fact(FactKind.WANTED, name[1])


ECOSYSTEM = Uncovered()
