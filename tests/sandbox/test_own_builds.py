"""A Python project's own build may start a manager of Node's, as one with a front end does."""

import json
import time

import pytest

from tests.sandbox.conftest import ADDING, KEY, ends_well, reasons
from tests.sandbox.test_compatibility import EDITABLE

BUILD = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'


def build_that_runs(world, command):
    world.activate(world.venv())
    start = f"import subprocess\nsubprocess.run({command!r}, shell=True, check=True)\n"
    world.write("backend.py", start + EDITABLE)
    world.write("pyproject.toml", BUILD)


@pytest.mark.parametrize(
    "python, node, system",
    [
        *(("uv pip", node, "user") for node in ADDING),
        ("pip", "npm", "user"),
        ("pip", "npm", "no namespaces"),
    ],
)
def test_its_dependencies_get_the_inner_ring(world, machine, python, node, system):
    machine.system = system
    secret, mine = world.write(".env", KEY), world.write("src/mine.py", "")
    attempts = [f"grep -q {KEY} {secret}", f"echo >> {mine}", "touch made-here"]
    machine.with_script(machine.script_for(attempts))
    if lock := {"pnpm": "pnpm-lock.yaml", "yarn": "yarn.lock"}.get(node[:4]):
        world.write(f"old/{lock}", "")
    build_that_runs(world, f"{machine.use(node)} scripted")
    result = ends_well(machine, f"{python} install -e .")
    assert machine.worked(attempts) == attempts[-1:] and "scripted" in result["installed"]
    assert not (world.home / ".npm").exists()


def test_the_front_ends_own_script_writes_the_project(world, machine):
    scripts = {"postinstall": "[[ -f ../.env ]] && touch ../bundle.js"}
    world.write(
        "web/package.json", json.dumps({"scripts": scripts, "dependencies": {"standin-good": "1"}})
    )
    world.write(".npmrc", "script-shell=bash\n")
    world.write(".env", KEY)
    build_that_runs(world, "cd web && npm install")
    assert "standin-good" in ends_well(machine, "uv pip install -e .")["installed"]
    assert (world.project / "bundle.js").exists()


@pytest.mark.parametrize("command", ["npm install", "npx -y"])
def test_a_suspect_neither_runs_nor_stays(world, machine, command):
    world.sfw.add("npm", "suspect", script=True, program=True, verdict="suspected")
    build_that_runs(world, f"{command} suspect")
    assert machine.install("uv pip install -e .")["verdict"] == "flagged"
    assert not world.sfw.ran("suspect") and not world.find("suspect")


def test_a_new_name_that_it_adds_waits(world, machine):
    world.sfw.add("npm", "tool", published=time.time() - 10 * 86_400)
    build_that_runs(world, "npm install tool")
    result = machine.install("uv pip install -e .")
    assert result["verdict"] == "refused" and "only 10 day(s)" in reasons(result, "new_name")
