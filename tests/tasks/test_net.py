"""Most tasks make no connection, and do not pay for the relay."""

import subprocess
import sys

import pytest

from tests.support.tools import REPO

LOADED = """
import sys
sys.path.insert(0, sys.argv[1])
import hermes_sfw.cli.execute, hermes_sfw.tasks.net
print(*sys.modules)
"""


@pytest.mark.fast
def test_the_start_of_a_task_loads_neither_the_relay_nor_the_pipeline():
    command = [sys.executable, "-I", "-S", "-B", "-c", LOADED, REPO / "src"]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert "hermes_sfw.tasks.net" in loaded
    assert not {"hermes_sfw.firewall.relay", "hermes_sfw.install", "ssl"}.intersection(loaded)
