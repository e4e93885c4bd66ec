"""How pipx is run, and what it has installed."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Sequence

from .. import files
from ..facts import Fact
from ..installer import Additions, Places, Setup, Switch
from ..model import Kind, Machine, Mark, Operation, Package
from . import installed, pip, uv
from .installer import PythonInstaller, folder_for_programs
from .pip_installer import PipInstaller
from .uv_installer import UvInstaller, program_store


class PipxInstaller(PythonInstaller):
    """pipx, which installs with pip or uv."""

    makes_hard_links = True
    file_options = ("-r", "--requirement")

    def configured_facts(
        self, op: Operation, machine: Machine, arrived: Sequence[Package]
    ) -> Iterable[Fact]:
        """The settings of either pip or uv may apply."""
        yield from super().configured_facts(op, machine, arrived)
        for installer, call in _underneath():
            yield from installer.configured_facts(call, machine, arrived)

    def cache_variable(self, op: Operation, machine: Machine) -> str:
        return "PIP_CACHE_DIR"

    def additions(self, op: Operation, machine: Machine, setup: Setup) -> Additions:
        for_uv = {"UV_CACHE_DIR": f"{setup.cache}/uv"} if setup.cache else {}
        return super().additions(op, machine, setup).with_env(for_uv)

    def no_scripts(self, op: Operation, machine: Machine) -> Switch:
        if op.arguments.has("--pip-args") or op.verb not in ("install", "inject", "upgrade", "run"):
            note = "pipx passes it on only to pip, not to uv"
            return Switch(False, note, {"PIP_ONLY_BINARY": ":all:"})
        return Switch(True, args=("--pip-args=--only-binary=:all:",))

    def _homes(self, machine: Machine) -> list[str]:
        data = machine.env.get("XDG_DATA_HOME") or "~/.local/share"
        usual = (f"{data}/pipx", "~/.local/pipx", "~/Library/Application Support/pipx")
        return [machine.path(home) for home in (machine.env.get("PIPX_HOME"), *usual) if home]

    def places(self, op: Operation, machine: Machine) -> Places:
        data = machine.env.get("XDG_DATA_HOME") or machine.path("~/.local/share")
        state = machine.env.get("XDG_STATE_HOME") or machine.path("~/.local/state")
        own = [f"{each}/pipx" for each in (data, state, machine.cache_home)]
        own += filter(os.path.isdir, self._homes(machine))
        notes = (f"{each}/pipx_metadata.json" for each in self._environments(machine))
        settings = (each.places(call, machine).settings_files for each, call in _underneath())
        return (
            super()
            .places(op, machine)
            ._replace(
                target=own[0],
                projects=(),
                destinations=[
                    *own,
                    folder_for_programs(machine),
                    machine.path("~/.local/share/man"),
                ],
                project_files=list(filter(os.path.isfile, notes)),
                settings_files=[path for paths in settings for path in paths],
            )
        )

    def inventory(self, op: Operation, machine: Machine) -> set[Mark]:
        if op.kind is Kind.RUNNER:
            return set()
        return installed.marks(self._environments(machine))

    def _environments(self, machine: Machine) -> list[str]:
        return [each for home in self._homes(machine) for each in files.children(f"{home}/venvs")]

    def stored(self, op: Operation, machine: Machine) -> set[Mark]:
        if op.kind is not Kind.RUNNER:
            return set()
        caches = [f"{home}/.cache" for home in self._homes(machine)]
        caches += [f"{machine.cache_home}/pipx", machine.path("~/Library/Caches/pipx")]
        caches.append(program_store(machine))
        folders = (folder for cache in caches for folder in files.children(cache))
        return self.environments_of_program(op, folders)


def _underneath() -> list[tuple[PythonInstaller, Operation]]:
    """The installs that pipx may start."""
    by_pip = pip.GRAMMAR.parse("pip", (sys.executable, "install"), 1)
    by_uv = uv.GRAMMAR.parse("uv", ("uv", "tool", "install"), 1)
    assert by_pip and by_uv
    return [(PipInstaller(pip.GRAMMAR), by_pip), (UvInstaller(uv.GRAMMAR), by_uv)]
