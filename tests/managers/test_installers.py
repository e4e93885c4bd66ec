"""Each manager has an installer, and only an install pays for loading it."""

import subprocess
import sys
from pathlib import Path

import pytest

from hermes_sfw.managers.installer import Installer
from hermes_sfw.managers.installers import INSTALLERS

SOURCE = Path(__file__).parents[2] / "src"
# Prints the installers that an import loads, and the patterns that the managers' modules hold.
LOADED = """
import importlib, re, sys
sys.path.insert(0, sys.argv[1])
importlib.import_module(sys.argv[2])
for name, module in list(sys.modules.items()):
    if name.startswith("hermes_sfw.managers"):
        print(*(key for key, value in vars(module).items() if isinstance(value, re.Pattern)))
        print(name if "installer" in name else "")
"""


def test_exactly_the_covered_managers_have_an_installer_of_their_own():
    for grammar, installer in INSTALLERS.items():
        assert grammar.is_covered_manager == (type(installer) is not Installer), grammar.name


@pytest.mark.parametrize("module", ["hermes_sfw.guard.service", "hermes_sfw.tasks.execute"])
def test_the_guard_and_a_task_load_only_grammars(module):
    command = [sys.executable, "-I", "-S", "-B", "-c", LOADED, SOURCE, module]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.split() == []
