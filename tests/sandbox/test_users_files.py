"""The user's files stay as the user left them, and ours go, even after a run that was killed."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.sandbox.conftest import ends_well, reasons

WAIT = "until [ -e {} ]; do sleep .05; done".format


@pytest.fixture(autouse=True, params=["user", "no namespaces"])
def system(request, machine):
    machine.system = request.param
    return request.param


def listing(world):
    return {path for path in world.home.rglob("*") if "node_modules" not in path.parts}


def test_what_the_user_saves_during_an_install_in_the_home_stays(world, machine, system):
    saved = [".zshrc", ".bash_profile", ".ssh/config", ".config/fish/config.fish", ".cargo/env"]
    save = "".join(f"mkdir -p $(dirname ~/{name}); echo mine > ~/{name}; " for name in saved)
    before = listing(world)
    with ThreadPoolExecutor() as pool:
        pool.submit(world.run, f"{WAIT('started')}; {save} touch saved")
        pause = f"touch {world.project}/started; {WAIT(world.project / 'saved')}"
        result, _ = machine.tries([pause], cwd=world.home)
    assert [(world.home / name).read_text() for name in saved] == ["mine\n"] * len(saved)
    new_files = {path for path in listing(world) - before if path.is_file()}
    assert new_files == {world.home / n for n in (*saved, "package.json", "package-lock.json")}
    assert (".zshrc appeared" in reasons(result, "sandbox")) == (system == "user")


def test_a_script_in_the_home_cannot_plant_a_start_up_file_unnoticed(world, machine, system):
    attempts = ["echo a > ~/.zshenv", "ln -s nowhere ~/.zlogin"]
    result, worked = machine.tries(attempts, cwd=world.home)
    assert worked == (attempts if system == "user" else [])
    assert reasons(result, "sandbox").count(" appeared ") == len(worked)


def test_a_failed_install_in_the_home_leaves_nothing_of_ours(world, machine):
    before = set(world.home.rglob("*"))
    assert not machine.install("npm install no-such-package", cwd=world.home)["success"]
    assert set(world.home.rglob("*")) == before


def killed_in_the_home(world, machine):
    """Kill the plugin, and then the rest, before npm has written anything."""
    real, started = (world.bin / "npm").resolve(), world.project / "started"
    pause = f"echo $$ > {started}.new; mv {started}.new {started}; exec sleep 60"
    npm = f'#!/bin/sh\ncase "$*" in *standin-leaf*) {pause};; esac\nexec {real} "$@"'
    world.write(world.bin / "npm", npm, executable=True)
    machine.limits = [
        "sh",
        "-c",
        f'echo $$ > {world.project}/plugin; exec "$@" >/dev/null 2>&1',
        "-",
    ]
    with ThreadPoolExecutor() as pool:
        run = pool.submit(machine.cli, "run", "--", "npm install standin-leaf", cwd=world.home)
        world.run(WAIT(started), timeout=60)
        os.kill(int((world.project / "plugin").read_text()), signal.SIGKILL)
        assert run.result().returncode == -signal.SIGKILL
    world.run(f"kill -9 {started.read_text()}")
    machine.limits = []


def test_the_next_run_removes_what_a_killed_one_left(world, machine):
    before = set(world.home.rglob("*"))
    killed_in_the_home(world, machine)
    assert set(world.home.rglob("*")) > before
    folder = world.home / "notes"  # npm would take a package.json above it for its project
    ends_well(machine, "npm install standin-good", cwd=folder)
    assert world.find("standin-good", folder)
    new = {path.relative_to(world.home).parts[0] for path in set(world.home.rglob("*")) - before}
    assert new <= {"notes", ".npm"}  # npm keeps its logs there


def test_the_next_run_keeps_what_the_user_has_made_their_own(world, machine):
    killed_in_the_home(world, machine)
    changes = "rmdir .cargo && mkdir .cargo && chmod 700 .yarn && echo mine > .bun/a"
    changes += " && echo {} > package.json && rm -f package-lock.json && echo > package-lock.json"
    world.run(changes, cwd=world.home, check=True)
    ends_well(machine, "npm install standin-good")
    kept = [".cargo", ".yarn", ".bun/a", "package.json", "package-lock.json"]
    assert [name for name in (*kept, ".node-gyp") if (world.home / name).exists()] == kept
