"""The next run removes what a killed one left behind."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests.support.driver import CLI


def kill_everything_of(world):
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"HOME={world.home}\0".encode() in (process / "environ").read_bytes():
                os.kill(int(process.name), signal.SIGKILL)


@pytest.mark.skipif(not os.path.isdir("/proc/self"), reason="it finds processes in /proc")
@pytest.mark.parametrize("command", ["npm install", "make"])
def test_temporary_folders_of_killed_runs_go_and_those_of_live_ones_stay(use, world, command):
    driver = use("npm", "routed")
    world.write("slow/package.json", '{"scripts": {"install": "touch started; sleep 60"}}')
    world.write("slow/Makefile", "all:\n\tnpm install\n")
    slow = world.project / "slow"
    with subprocess.Popen([*CLI, "exec", "--", *command.split()], cwd=slow, env=world.env):
        while not (slow / "started").exists():
            time.sleep(0.05)
        left = set(world.tmp.glob("sfw-*"))
        assert driver.add("standin-good").success
        kept = set(world.tmp.glob("sfw-*"))
        kill_everything_of(world)
    assert left and kept == left
    assert driver.add("standin-leaf").success
    assert not list(world.tmp.glob("sfw-*"))
