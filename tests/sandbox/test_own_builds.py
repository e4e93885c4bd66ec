"""A Python project's own build may start a manager of Node's, as one with a front end does."""

import json
import time

import pytest

from tests.sandbox.conftest import ADDING, KEY, RUNS_SH, ends_well, reasons
from tests.sandbox.test_compatibility import EDITABLE
from tests.sandbox.test_hostile_installs import source_that_runs

BUILD = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
FROM_A_SOURCE = """import subprocess, tarfile
subprocess.run("cd web && npm run build", shell=True, check=True)
def build_sdist(folder, config_settings=None):
    with tarfile.open(f"{folder}/lib-1.tar.gz", "w:gz") as source:
        for name in ("backend.py", "pyproject.toml", "web"):
            source.add(name, f"lib-1/{name}")
    return "lib-1.tar.gz"
"""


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


@pytest.mark.parametrize("top", ["uv pip install -e .", "npm install"])
@pytest.mark.parametrize("call", ["yarn add", "npx -y", "bun add --trust"])
def test_options_of_its_own_for_node_take_no_ring_away(world, machine, top, call):
    attempts = [f"grep -q {KEY} {world.write('.env', KEY)}"]
    files = {"script.js": RUNS_SH, "s.sh": machine.script_for(attempts)}
    world.sfw.add("npm", "scripted", script=True, program=True, files=files)
    start = "mkdir -p web && cd web && echo {} > package.json"
    command = f"{start} && NODE_OPTIONS=--max-old-space-size=4096 {call} scripted"
    build_that_runs(world, command)
    (world.project / "package.json").unlink()
    if top.startswith("npm"):
        world.write("package.json", json.dumps({"scripts": {"postinstall": command}}))
    world.write("old/yarn.lock", "")
    ends_well(machine, top)
    assert machine.worked(attempts) == []


def test_uvs_copy_of_the_project_is_its_own(world, machine):
    world.write("web/package.json", json.dumps({"scripts": {"build": "touch ../bundle.js"}}))
    world.write("pyproject.toml", BUILD)
    world.write("backend.py", FROM_A_SOURCE + EDITABLE + "build_wheel = build_editable\n")
    done = machine.cli("exec", "--", "uv", "build")
    assert done.returncode == 0, done.stderr


def test_a_dependencys_build_can_use_npm(world, machine):
    world.activate(world.venv())
    attempts = ["echo {} > package.json && npm install standin-good"]
    source_that_runs(world, machine.script_for(attempts))
    ends_well(machine, "pip install built")
    assert machine.worked(attempts) == attempts


def test_the_front_ends_own_script_writes_the_project(world, machine):
    scripts = {"postinstall": "[[ -f ../.env ]] && node -e 'gc()' && touch ../bundle.js"}
    world.write(
        "web/package.json", json.dumps({"scripts": scripts, "dependencies": {"standin-good": "1"}})
    )
    world.write("web/.npmrc", "script-shell=bash\nnode-options=--expose-gc\n")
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


def test_what_its_pnpm_takes_from_the_store_is_accounted_for(world, machine):
    world.write("web/package.json", json.dumps({"dependencies": {"standin-good": "1.0.0"}}))
    world.run("pnpm install && rm -r node_modules", cwd="web", env=world.open_proxy().env)
    world.sfw.set_verdict("standin-good", "malicious")
    build_that_runs(world, "cd web && pnpm install --frozen-lockfile --offline")
    result = machine.install("uv pip install -e .")
    assert (result["verdict"], result["blocked"]) == ("blocked", ["standin-good"]), result


def test_a_build_gets_no_more_for_a_python_that_is_only_named_or_active(world, machine):
    secret, conda = world.write(".env", KEY), world.write(world.home / "conda/bin/x", "")
    world.write("python-needs.txt", "built\n", executable=True)
    world.env |= {"CONDA_PREFIX": str(world.home / "conda"), "CONDA_DEFAULT_ENV": "base"}
    attempts = [f"grep -q {KEY} {secret}", f"echo >> {conda}"]
    source_that_runs(world, machine.script_for(attempts))
    world.venv()
    ends_well(machine, "uv pip install -r python-needs.txt")
    assert machine.worked(attempts) == []
