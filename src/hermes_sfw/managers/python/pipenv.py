"""The project manager Pipenv, which installs with a copy of pip."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from .. import files
from ..model import Fact, FactKind, Machine, Operation, Switch
from ..options import Grammar
from .project_manager import ProjectManager


class Pipenv(ProjectManager):
    """Pipenv."""

    name = "pipenv"
    example = "pipenv install"
    programs = ("pipenv",)
    grammar = Grammar(
        "-e -i -r --categories --editable --extra-pip-args --index --pypi-mirror --python"
        " --requirements"
    )
    inert_verbs = "activate graph open pylock requirements scripts shell verify".split()
    manifest = "Pipfile"
    lock_file = "Pipfile.lock"
    file_options = ("-r", "--requirements")

    def locked_names(self, op: Operation, machine: Machine) -> Iterable[Fact]:
        path = f"{self.folder(op, machine)}/{self.lock_file}"
        lock = files.json_table(files.text(path))
        for group in set(lock) - {"_meta"}:
            for name, entry in files.table(lock, group).items():
                version = str(files.table(entry).get("version", "")).lstrip("=")
                yield Fact(FactKind.WANTED, name, path, version=version)

    def environment_home(self, folder: str, machine: Machine) -> str:
        data = machine.env.get("XDG_DATA_HOME") or "~/.local/share"
        return machine.path(machine.env.get("WORKON_HOME") or f"{data}/virtualenvs")

    def cache_variable(self, op: Operation, machine: Machine) -> str:
        return "PIPENV_CACHE_DIR"

    def environment(self, op: Operation, machine: Machine, attended: bool) -> Mapping[str, str]:
        cache = machine.env.get("PIPENV_CACHE_DIR")
        return {"PIP_CACHE_DIR": cache} if cache else {}

    def no_scripts(self, op: Operation, machine: Machine) -> Switch:
        return Switch(True, env={"PIP_ONLY_BINARY": ":all:"})


ECOSYSTEM = Pipenv()
