"""The project manager Poetry."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Mapping

from .. import files
from ..model import Machine, Operation, Package, Switch
from ..names import normalise
from ..options import Grammar
from .project_manager import ProjectManager

_CHANGED = re.compile(
    r"(?m)^ *[-•] (Installing|Updating|Downgrading) ([\w.-]+) \((?:\S+ -> )?(\S+)\)"
)


class Poetry(ProjectManager):
    """Poetry keeps its environments inside its cache, unless it is told otherwise."""

    name = "poetry"
    example = "poetry add"
    programs = ("poetry",)
    grammar = Grammar(
        "-C -E -G -P -f -o --directory --extras --format --group --markers --only --optional"
        " --output --platform --project --python --source --with --without"
    )
    inert_verbs = """
        about cache check completions config debug/info debug/tags env help init list new python
        search self/show shell show source version
    """.split()
    directory_options = ("-C", "--directory", "-P", "--project")
    lock_file = "poetry.lock"
    settings_table = ("tool", "poetry")

    def _setting(self, folder: str, machine: Machine, *keys: str) -> str:
        variable = "_".join(("poetry", *keys)).replace("-", "_").upper()
        usual = "~/Library/Application Support" if sys.platform == "darwin" else machine.config_home
        home = machine.env.get("POETRY_CONFIG_DIR") or machine.path(f"{usual}/pypoetry")
        values = [machine.env.get(variable)]
        for path in (f"{folder}/poetry.toml", f"{home}/config.toml"):
            values.append(files.table(files.toml_table(files.text(path)), *keys[:-1]).get(keys[-1]))
        return str(next(filter(None, values), ""))

    def environment_home(self, folder: str, machine: Machine) -> str:
        usual = "~/Library/Caches" if sys.platform == "darwin" else machine.cache_home
        cache = self._setting(folder, machine, "cache-dir") or f"{usual}/pypoetry"
        chosen = self._setting(folder, machine, "virtualenvs", "path") or "{cache-dir}/virtualenvs"
        return machine.path(chosen.replace("{cache-dir}", cache))

    def environment_name(self, folder: str) -> str:
        manifest = files.toml_table(files.text(f"{folder}/{self.manifest}"))
        tables = (files.table(manifest, "project"), files.table(manifest, "tool", "poetry"))
        return next((str(each["name"]) for each in tables if "name" in each), "non-package-mode")

    def cache_variable(self, op: Operation, machine: Machine) -> str:
        return "POETRY_CACHE_DIR"

    def beside_cache(self, op: Operation, machine: Machine, cache: str) -> Mapping[str, str]:
        return {"POETRY_VIRTUALENVS_PATH": self.environment_home(self.folder(op, machine), machine)}

    def closed_env(self, door: str) -> Mapping[str, str]:
        """It has no variable for a proxy or an index. With these two, no file suits it."""
        return {"POETRY_INSTALLER_NO_BINARY": ":all:", "POETRY_INSTALLER_ONLY_BINARY": ":all:"}

    def no_scripts(self, op: Operation, machine: Machine) -> Switch:
        return Switch(True, env={"POETRY_INSTALLER_ONLY_BINARY": ":all:"})

    def printed(self, output: str, removed: bool = False) -> Iterable[Package]:
        found = () if removed else _CHANGED.findall(output)
        return [Package(normalise(name), version) for _, name, version in found]


ECOSYSTEM = Poetry()
