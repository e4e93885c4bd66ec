"""Where scripts/setup puts things."""

import os
import sys
from pathlib import Path

REPO = Path(__file__).resolve().parents[2]
TOOLS = REPO / ".tools"
PYTHON_VERSION = f"{sys.version_info.major}.{sys.version_info.minor}"
DEV = TOOLS / f"py{PYTHON_VERSION}"
IS_FORK = os.environ.get("TEST_HERMES") == "fork"  # a third party's fork of a later Hermes
HERMES = TOOLS / f"{'fork' if IS_FORK else 'hermes'}-py{PYTHON_VERSION}"
PYTHON_TOOLS = TOOLS / f"tools-py{PYTHON_VERSION}"  # task runners, and more managers
WHEELHOUSE = TOOLS / "wheelhouse"
SFW_LAUNCHER = TOOLS / "managers/sfw-launcher/bin/sfw"
SITE_PACKAGES = f"lib/python{PYTHON_VERSION}/site-packages"


NO_PLUGIN_COMMANDS = "its `plugins enable` and `plugins install` first download a Python"


class MissingTool(Exception):
    pass


def programs(tool):
    """The executables that make up a tool, such as "pnpm12"."""
    from_dev = {"uv": ["uv", "uvx"], "pipx": ["pipx"]}
    if tool in from_dev:
        found = [DEV / "bin" / name for name in from_dev[tool]]
    elif (PYTHON_TOOLS / "bin" / tool).exists():
        found = [PYTHON_TOOLS / "bin" / tool]
    else:
        found = list((TOOLS / "managers" / tool / "bin").glob("*"))
    if not (found and all(path.exists() for path in found)):
        raise MissingTool(f"{tool} is not installed: see scripts/setup")
    return found
