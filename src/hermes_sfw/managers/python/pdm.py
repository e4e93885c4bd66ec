"""The project manager PDM."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterable, Mapping

from ..model import Machine, Operation, Package, Switch
from ..names import normalise
from ..options import Grammar
from .project_manager import ProjectManager

_CHANGED = re.compile(r"(?:Install|Update) ([\w.-]+) (?:\S+ -> )?(\d\S*) successful")


class Pdm(ProjectManager):
    """PDM."""

    name = "pdm"
    example = "pdm add"
    programs = ("pdm",)
    grammar = Grammar(
        "-C -G -L -S -c -e -f -k -o -p --config --config-setting --editable --exclude-newer"
        " --format --group --lockfile --output --override --platform --project --python --skip"
        " --strategy --venv --with --without"
    )
    inert_verbs = """
        cache completion config fix import info list outdated python search self/list use
        venv/activate venv/list venv/purge venv/remove version
    """.split()
    fetching_options = ("--resolve",)
    directory_options = ("-p", "--project")
    lock_file = "pdm.lock"
    settings_table = ("tool", "pdm")

    def environment_home(self, folder: str, machine: Machine) -> str:
        usual = "~/Library/Application Support" if sys.platform == "darwin" else "~/.local/share"
        return machine.path(f"{machine.env.get('XDG_DATA_HOME') or usual}/pdm/venvs")

    def environment(self, op: Operation, machine: Machine, attended: bool) -> Mapping[str, str]:
        return {"PDM_CHECK_UPDATE": "false"}

    def cache_variable(self, op: Operation, machine: Machine) -> str:
        return "PDM_CACHE_DIR"

    def closed_env(self, door: str) -> Mapping[str, str]:
        return {"PDM_PYPI_URL": f"{door}/simple", "PDM_CHECK_UPDATE": "false"}

    def no_scripts(self, op: Operation, machine: Machine) -> Switch:
        return Switch(True, env={"PDM_ONLY_BINARY": ":all:"})

    def printed(self, output: str, removed: bool = False) -> Iterable[Package]:
        found = () if removed else _CHANGED.findall(output)
        return [Package(normalise(name), version) for name, version in found]


ECOSYSTEM = Pdm()
