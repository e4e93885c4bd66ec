"""The installer that goes with each grammar."""

from __future__ import annotations

import os
from collections.abc import Mapping
from types import MappingProxyType

from . import GRAMMARS
from .cargo_installer import CargoInstaller
from .installer import Installer
from .model import Asker, Grammar, Machine
from .node.bun_installer import BunInstaller
from .node.npm_installer import NpmInstaller
from .node.pnpm_installer import PnpmInstaller
from .node.yarn_installer import YarnInstaller
from .python.pip_installer import PipInstaller
from .python.pipx_installer import PipxInstaller
from .python.project_installers import (
    PdmInstaller,
    PipenvInstaller,
    PoetryInstaller,
    ProjectInstaller,
)
from .python.uv_installer import UvInstaller

_BY_NAME: Mapping[str, type[Installer]] = {
    "bun": BunInstaller,
    "cargo": CargoInstaller,
    "npm": NpmInstaller,
    "pdm": PdmInstaller,
    "pip": PipInstaller,
    "pipenv": PipenvInstaller,
    "pipx": PipxInstaller,
    "pnpm": PnpmInstaller,
    "poetry": PoetryInstaller,
    "uv": UvInstaller,
    "yarn": YarnInstaller,
}
# Task runners, front ends and what sfw cannot cover get the one that knows nothing.
INSTALLERS: Mapping[Grammar, Installer] = MappingProxyType(
    {each: _BY_NAME.get(each.name, Installer)(each) for each in GRAMMARS}
)


def environments_kept_for(project: str) -> list[str]:
    """Those that Poetry and its kin keep outside a project's folder."""
    machine = Machine(project, os.environ, Asker(), "")
    keepers = (each for each in INSTALLERS.values() if isinstance(each, ProjectInstaller))
    return [folder for each in keepers for folder in each.outside_folders(machine)]
