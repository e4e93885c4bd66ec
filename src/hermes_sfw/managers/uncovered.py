"""Installers that sfw cannot cover, and the plain fetchers that a locked package could come by."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from types import MappingProxyType

from .facts import Fact, Source, Wanted
from .model import Grammar, Kind, Operation, Registry
from .names import normalise
from .options import OptionRules

_CONDA = "install, create, update, upgrade, env create, env update"
_INSTALLS: Mapping[str, str] = MappingProxyType(
    {
        "conda": _CONDA,
        "mamba": _CONDA,
        "micromamba": _CONDA,
        "pixi": "add, install, update, global install",
        "go": "get, install, mod download, mod tidy, mod vendor",
        "gem": "install, i, update, fetch",
        "bundle": "install, add, update",
        "cnpm": "install, i, add, update",
        "volta": "install, fetch",
        "composer": "install, i, require, update, create-project",
        "deno": "add, install, cache, x",
        "corepack": "install, prepare, use, up",
    }
)
# For each program, the words of which a command needs one in order to install.
INSTALLING_WORDS = {
    program: tuple({verb.split()[-1]: None for verb in verbs.split(", ")}) + ("@", "npm:", "jsr:")
    for program, verbs in _INSTALLS.items()
}
# These have no verbs: every run downloads.
_ALWAYS = ("easy_install",)
_OPTIONS = OptionRules(
    "-C -P -c -n -p --channel --directory --name --prefix --project --python --source"
)
_ARCHIVE = r"\.(?:tgz|tar\.gz|whl|zip|crate)\b"


class _AnyRegistry(Registry):
    """A denied name is matched in the loosest spelling, since the registry's rules are unknown."""

    def normalise(self, name: str) -> str:
        return normalise(name)


class Uncovered(Grammar):
    """Every program that downloads packages where sfw cannot check them."""

    name = "uncovered"
    registry = _AnyRegistry()
    programs = (*_INSTALLS, *_ALWAYS, "venv", "twine", "git", "curl", "wget")

    def parse(self, program: str, argv: tuple[str, ...], head: int) -> Operation | None:
        if program == "git" and "clone" not in argv:
            return None
        arguments = _OPTIONS.read(argv, head)
        if arguments.has("-h", "--help", "--version"):
            return None
        op = Operation(self, Kind.UNCOVERED, program, "", argv, head, arguments)
        if program in ("git", "curl", "wget"):
            urls = _cloned_urls(op) if program == "git" else _archive_urls(op)
            return op._replace(kind=Kind.FETCH, targets=urls) if urls else None
        return _as_install(op)

    def command_facts(self, op: Operation) -> Iterator[Fact]:
        yield Source(f"`{op.title}`", "a program that sfw cannot cover")
        if op.kind is not Kind.UNCOVERED:
            return
        for target in op.targets:
            if name := re.match(r"(?:npm:|[\w-]+::)?(@?[\w./-]+)", target):
                yield Wanted(name[1])


def _cloned_urls(op: Operation) -> tuple[str, ...]:
    """The operands of `git clone`, with `host:path` rewritten as an ssh URL."""
    if op.arguments.operand(0) != "clone":
        return ()
    words = op.arguments.operands[1:]
    return tuple(re.sub(r"^([\w.@-]++):(?!//)", r"ssh://\1/", word) for word in words)


def _archive_urls(op: Operation) -> tuple[str, ...]:
    words = op.arguments.operands
    return tuple(word for word in words if "://" in word and re.search(_ARCHIVE, word))


def _as_install(op: Operation) -> Operation | None:
    """`op` with its verb and targets, if it installs or publishes."""
    arguments = op.arguments
    first = arguments.operand(0)
    if op.program == "venv":
        return op._replace(verb="--upgrade-deps") if arguments.has("--upgrade-deps") else None
    if op.program in _ALWAYS or (op.program == "bundle" and len(op.argv) == op.head):
        return op._replace(targets=arguments.operands)
    if first in ("publish", "upload", "push"):
        return op._replace(kind=Kind.PUBLISH, verb=first)
    if (op.program, first) == ("go", "run") and "@" in arguments.operand(1):
        return op._replace(verb=first, targets=arguments.operands[1:])
    packages = [word for word in arguments.operands if word.startswith(("npm:", "jsr:"))]
    if op.program == "deno" and packages:
        return op._replace(verb=first, targets=tuple(packages))
    return _with_install_verb(op)


def _with_install_verb(op: Operation) -> Operation | None:
    verbs = _INSTALLS.get(op.program, "").split(", ")
    for length in (1, 2):
        verb = " ".join(op.arguments.operands[:length])
        if verb and verb in verbs:
            return op._replace(verb=verb, targets=op.arguments.operands[length:])
    return None


GRAMMAR = Uncovered()
