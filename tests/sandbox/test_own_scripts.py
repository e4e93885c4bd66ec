"""What the project's own install script starts gets no more than it would get by itself."""

import json
import os
import subprocess
import time

import pytest

from hermes_sfw.firewall.relay import Relay, nowhere
from hermes_sfw.sandbox import box
from hermes_sfw.sandbox.homes import Homes
from hermes_sfw.sandbox.rings import Needs, Ring, Who
from tests.sandbox.conftest import KEY, ends_well, reasons
from tests.sandbox.test_hostile_installs import source_that_runs


def postinstall(world, script):
    world.write("package.json", json.dumps({"name": "app", "scripts": {"postinstall": script}}))


@pytest.mark.parametrize(
    "system, pip",
    [
        ("user", ".venv/bin/pip install"),
        ("user", "cd api && ../.venv/bin/python -m pip install -r requirements.txt"),
        ("no namespaces", ".venv/bin/pip install --target vendor"),
    ],
)
def test_its_pip_builds_in_the_inner_ring(world, machine, system, pip):
    machine.system, venv = system, world.venv()
    secret, mine = world.write(".env", KEY), world.write("src/mine.js", "")
    world.write("api/requirements.txt", "standin-good\n")
    attempts = [
        f"grep -q {KEY} {secret}",
        f"echo >> {mine}",
        f"touch {world.project}/vendor/x || touch {venv}/x",
    ]
    source_that_runs(world, machine.script_for(attempts))
    postinstall(world, f"{pip} built && touch {world.project}/done")
    result = ends_well(machine, "npm install")
    assert machine.worked(attempts) == attempts[-1:]
    assert (world.project / "done").exists() and not reasons(result, "sandbox")
    assert "network" in machine.last_record["sandbox"]


def test_its_pip_keeps_its_exit_code_and_runs_once(world, machine):
    world.venv()
    postinstall(world, ".venv/bin/pip install --no-such-option 2> said; echo $? > code")
    ends_well(machine, "npm install")
    assert (world.project / "code").read_text() == "2\n"
    assert (world.project / "said").read_text().count("no such option") == 1


def test_its_pip_gets_nothing_that_the_script_lacks(world, machine):
    world.venv()
    diary = world.write(world.home / "notes/diary.txt", KEY)
    attempts = [f"grep -q {KEY} {diary}", f"echo >> {diary}"]
    source_that_runs(world, machine.script_for(attempts))
    postinstall(
        world, f"VIRTUAL_ENV={diary.parent} .venv/bin/pip install --src {diary.parent} built"
    )
    machine.install("npm install")
    assert machine.worked(attempts) == []


def test_a_source_that_another_manager_asks_for_is_not_built(world, machine):
    world.use("uv")
    world.activate(world.venv())
    source_that_runs(world, machine.script_for(["true"]))
    postinstall(world, "uv pip install built")
    result = machine.install("npm install")
    assert result["verdict"] == "refused" and not (world.sfw.markers / "worked").exists()
    assert "built@1.0.0 was not installed" in result["advice"]
    assert "as a command of its own" in result["advice"]
    ends_well(machine, "uv pip install built")
    ends_well(machine, "npm install")
    machine.allow("built")
    postinstall(world, "uv pip install --reinstall built")
    ends_well(machine, "npm install")


@pytest.mark.parametrize(
    "script, sandbox",
    [("npx -y tool", "auto"), ("sh setup.sh", "auto"), ("npx -y tool", "strict")],
)
def test_a_new_name_that_it_adds_waits(world, machine, script, sandbox):
    world.venv()
    world.write("setup.sh", ".venv/bin/pip install tool")
    for registry in ("npm", "pypi"):
        world.sfw.add(registry, "tool", program=True, published=time.time() - 10 * 86_400)
    postinstall(world, script)
    result = machine.install("npm install", sandbox=sandbox)
    assert result["verdict"] == "refused" and "only 10 day(s)" in reasons(result, "new_name")


@pytest.mark.parametrize("landlock", [99, 0])
@pytest.mark.parametrize("swapped", ["web", "web/notes"])
def test_a_folder_that_becomes_a_link_before_a_ring_starts_opens_nothing(
    world, machine, monkeypatch, swapped, landlock
):
    """A script in the outer ring is at work while an inner one is drawn."""
    monkeypatch.setattr(box, "NEWEST_LANDLOCK", landlock)
    world.write(world.home / "notes/diary.txt", KEY)
    folder = world.write("web/notes/diary.txt", "").parent
    homes = Homes([str(world.home)], str(world.hermes_home), world.env)
    ring = Ring(Who.DEPENDENCY, homes, Needs(writes=[str(folder)]))
    script = f"echo ran; cat {folder}/diary.txt {world.home}/notes/diary.txt"
    with Relay(("", 0), nowhere) as relay, box.Box(ring, str(world.tmp), f"{world.tmp}/n") as inner:
        os.rename(world.project / swapped, world.project / "aside")
        os.symlink(f"{world.home}/{swapped.partition('/')[2]}", world.project / swapped)
        argv, env = inner.command(["/bin/sh", "-c", script], {"PATH": os.defpath}, relay)
        done = subprocess.run(argv, env=env, cwd=world.project, capture_output=True, text=True)
    assert KEY not in done.stdout
    assert "ran" in done.stdout or inner.failure
