"""The installer that goes with each grammar."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType

from . import GRAMMARS
from .cargo_installer import CargoInstaller
from .installer import Installer
from .model import Grammar
from .node.bun_installer import BunInstaller
from .node.npm_installer import NpmInstaller
from .node.pnpm_installer import PnpmInstaller
from .node.yarn_installer import YarnInstaller
from .python.pip_installer import PipInstaller
from .python.pipx_installer import PipxInstaller
from .python.project_installers import PdmInstaller, PipenvInstaller, PoetryInstaller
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
