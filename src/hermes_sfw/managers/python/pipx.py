"""pipx, which installs with pip or uv. The guard routes it; the tool does not take it."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence

from .. import files
from ..model import (
    UNKNOWN_VERB,
    Fact,
    Kind,
    Machine,
    Operation,
    Package,
    Switch,
    known_verb,
    unlisted,
)
from ..options import Arguments, Grammar
from . import installed, pip, requirements, uv
from .base import PythonEcosystem

_GRAMMAR = Grammar(
    "-i -r --backend --cooldown --index-url --output --pip-args --preinstall"
    " --python --requirement --spec --suffix --with"
)
_INSTALLS = (
    *"install install-all inject upgrade upgrade-all upgrade-shared".split(),
    "reinstall",
    "reinstall-all",
    UNKNOWN_VERB,
)
_INERT = """
    cache completions ensurepath environment exec expose health help interpreter list pin unexpose
    uninject uninstall uninstall-all unpin
""".split()


class Pipx(PythonEcosystem):
    """pipx, which gives each program its own environment."""

    name = "pipx"
    example = "pipx install"
    programs = ("pipx",)
    cache_options = ("--cache-dir",)
    file_options = ("-r", "--requirement")

    def parse(self, program: str, argv: tuple[str, ...], head: int) -> Operation | None:
        verb = known_verb(_GRAMMAR.read(argv, head, 1).operand(0))
        arguments = _GRAMMAR.read(argv, head, 2 if verb in ("run", "runpip") else None)
        if arguments.has("-h", "--help", "--version"):
            return None
        arguments = _with_pip_options(arguments)
        rest = arguments.operands[1:]
        extras = tuple(arguments.values("--spec", "--with", "--preinstall"))
        op = Operation(self, Kind.INSTALL, program, verb, argv, head, arguments, rest + extras)
        if verb == "run" and rest:
            targets = extras if arguments.has("--spec") else op.targets
            inner = arguments.places[-1]
            return op._replace(kind=Kind.RUNNER, targets=targets, inner=inner, inner_as=rest[0])
        if verb == "runpip" and rest:
            inside = pip.ECOSYSTEM.parse("pip", argv, arguments.places[-1] + 1)
            return inside._replace(for_tool=False) if inside else None
        if verb in _INSTALLS:
            return op
        return None if verb in ("", "run", "runpip", *_INERT) else unlisted(op)

    def _backends(self) -> Iterator[Operation]:
        """An install by pip and one by uv, since the settings of either may apply."""
        by_pip = pip.ECOSYSTEM.parse("pip", (sys.executable, "install"), 1)
        by_uv = uv.ECOSYSTEM.parse("uv", ("uv", "tool", "install"), 1)
        return filter(None, (by_pip, by_uv))

    def configured_facts(
        self, op: Operation, machine: Machine, arrived: Sequence[Package]
    ) -> Iterable[Fact]:
        yield from super().configured_facts(op, machine, arrived)
        for backend in self._backends():
            yield from backend.ecosystem.configured_facts(backend, machine, arrived)

    def cache_variable(self, op: Operation, machine: Machine) -> str:
        return "PIP_CACHE_DIR"

    def environment(self, op: Operation, machine: Machine, attended: bool) -> Mapping[str, str]:
        cache = machine.env.get("PIP_CACHE_DIR")
        return {"UV_CACHE_DIR": f"{cache}/uv"} if cache else {}

    def no_scripts(self, op: Operation, machine: Machine) -> Switch:
        if op.arguments.has("--pip-args") or op.verb not in ("install", "inject", "upgrade", "run"):
            note = "pipx passes it on only to pip, not to uv"
            return Switch(False, note, {"PIP_ONLY_BINARY": ":all:"})
        return Switch(True, args=("--pip-args=--only-binary=:all:",))

    def _homes(self, machine: Machine) -> list[str]:
        data = machine.env.get("XDG_DATA_HOME") or "~/.local/share"
        usual = (f"{data}/pipx", "~/.local/pipx", "~/Library/Application Support/pipx")
        return [machine.path(home) for home in (machine.env.get("PIPX_HOME"), *usual) if home]

    def inventory(self, op: Operation, machine: Machine) -> set[str]:
        if op.kind is Kind.RUNNER:
            return set()
        homes = self._homes(machine)
        return installed.marks(each for home in homes for each in files.children(f"{home}/venvs"))

    def stored(self, op: Operation, machine: Machine) -> set[str]:
        if op.kind is not Kind.RUNNER:
            return set()
        caches = [f"{home}/.cache" for home in self._homes(machine)]
        caches += [f"{machine.cache_home}/pipx", machine.path("~/Library/Caches/pipx")]
        caches.append(uv.program_store(machine))
        folders = (folder for cache in caches for folder in files.children(cache))
        return self.environments_of_program(op, folders)


def _with_pip_options(arguments: Arguments) -> Arguments:
    """`arguments` and the options inside `--pip-args`, read both with and without quoting."""
    text = arguments.last("--pip-args")
    quoted = requirements.line_options(text).options
    unquoted = pip.GRAMMAR.read(text.split(), 0).options
    return arguments._replace(options=arguments.options + quoted + unquoted)


ECOSYSTEM = Pipx()
