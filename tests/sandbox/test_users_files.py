"""The user's files stay as the user left them, and ours go, even after a run that was killed."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.sandbox.conftest import ends_well

WAIT = "until [ -e {} ]; do sleep .05; done".format


@pytest.fixture(autouse=True, params=["user", "no namespaces"])
def system(request, machine):
    machine.system = request.param


def test_an_install_leaves_nothing_of_ours_in_the_home(world, machine):
    before = set(world.home.rglob("*"))
    ends_well(machine, "npm install standin-snoop")
    assert set(world.home.rglob("*")) == before


def killed_in_a_script(world, machine):
    """Kill the plugin while a dependency's script runs."""
    started, plugin = world.sfw.markers / "started", world.root / "plugin"
    command = machine.with_script(f"echo $$ > {started}.new; mv {started}.new {started}; sleep 60")
    machine.limits = ["sh", "-c", f'echo $$ > {plugin}; exec "$@" >/dev/null 2>&1', "-"]
    with ThreadPoolExecutor() as pool:
        run = pool.submit(machine.cli, "run", "--", command)
        world.run(WAIT(started), timeout=60)
        os.kill(int(plugin.read_text()), signal.SIGKILL)
        assert run.result().returncode == -signal.SIGKILL
    world.run(f"pkill -9 -P {started.read_text()}")
    machine.limits = []


def test_the_next_run_removes_what_a_killed_one_left_but_not_the_users(world, machine):
    before = set(world.home.rglob("*"))
    killed_in_a_script(world, machine)
    assert (world.home / ".cache/node-gyp").exists()
    mine = world.write(world.home / ".node-gyp/a", "mine")
    ends_well(machine, "npm install standin-good", cwd=world.init("npm", world.root / "other"))
    assert set(world.home.rglob("*")) - before == {mine, mine.parent}


def test_a_lock_file_is_whole_after_a_kill_in_a_build(world, machine):
    world.init("pypi")
    ends_well(machine, "uv add standin-good")
    lock, plugin = world.project / "uv.lock", world.root / "plugin"
    before, started = lock.read_text(), world.sfw.markers / "started"
    pause = f"import os\nos.system('touch {started}; {WAIT(f'{started}.go')}'); exit(1)\n"
    world.sfw.add("pypi", "slow", script=True, files={"before.py": pause})
    machine.limits = ["sh", "-c", f'echo $$ > {plugin}; exec "$@" >/dev/null 2>&1', "-"]
    with ThreadPoolExecutor() as pool:
        pool.submit(machine.cli, "run", "--", "uv add slow")
        world.run(WAIT(started), timeout=60)
        os.kill(int(plugin.read_text()), signal.SIGKILL)
    world.run(f"touch {started}.go")
    machine.limits = []
    assert lock.read_text() == before
    ends_well(machine, "npm install standin-good")
    assert lock.read_text() == before and not lock.is_symlink()
