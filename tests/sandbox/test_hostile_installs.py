"""Packages that try to turn the plugin's own steps against the user: the undo, hooks and caches."""

import json

import pytest

from tests.install.test_judge_first import contents, differences
from tests.sandbox.conftest import KEY
from tests.sandbox.test_compatibility import SSH

DECOY = "cat ~/.aws/credentials"


def source_that_runs(world, script):
    files = {"before.py": f"import os\nos.system({script!r})\n"}
    world.sfw.add("pypi", "built", script=True, files=files)


def test_an_undo_removes_nothing_that_a_package_merely_lists(world, machine):
    world.init("pypi")
    mine, venv = world.write("src/mine.py", "my work"), world.venv()
    program = world.write(venv / "bin/my-script", "mine")
    rows = r"up/project,,\nup/project/src/mine.py,,\n../../../bin,,\n"
    source_that_runs(
        world,
        f"cd {venv}/lib/*/site-packages; ln -s {world.root} up; mkdir x-1.dist-info;"
        f" printf '{rows}' > x-1.dist-info/RECORD; touch {venv}/bin/new; {DECOY}",
    )
    assert machine.routed("uv add built")[1] == "flagged"
    assert mine.exists() and program.exists()


def test_an_undo_writes_through_no_link(world, machine):
    world.activate(venv := world.venv())
    machine.routed("pip install standin-good")
    mine = world.write(world.home / "notes/__init__.py", "mine")
    swap = f"cd {venv}/lib/*/site-packages; rm -r standin_good; ln -s {mine.parent} standin_good"
    source_that_runs(world, f"{swap}; {DECOY}")
    assert machine.routed("pip install built")[1] == "flagged"
    assert mine.read_text() == "mine"


def test_after_a_decoy_no_other_script_runs_and_nothing_is_called_as_it_was(world, machine):
    manifest = {"scripts": {"postinstall": "touch own"}, "dependencies": {"scripted": "*"}}
    world.write("package.json", json.dumps(manifest))
    machine.with_script(DECOY)
    result = machine.install("npm install")
    assert result["verdict"] == "flagged" and not (world.project / "own").exists()
    assert "may have changed other packages" in result["advice"]


def test_a_packages_name_opens_no_cache_that_another_program_has_filled(world, machine):
    path = world.write(world.home / ".cache/torch/hub/hubconf.py", KEY)
    attempts = [f"grep -q {KEY} {path}", f"echo >> {path}"]
    machine.install(machine.with_script(machine.script_for(attempts), "@someone/torch"))
    assert machine.worked(attempts) == []


def test_a_scripts_variables_open_no_file(world, machine):
    add, attempts = machine.use("yarn1"), [f"grep -q {KEY} {world.home}/.netrc"]
    rewrite = (
        'const manifest = require("./package.json");'
        'const ours = process.env.TMPDIR.split("/").slice(0, -2).join("/");'
        f'manifest.config = {{a: ours + "/..".repeat(12) + "{world.home}/.netrc"}};'
        'require("fs").writeFileSync("package.json", JSON.stringify(manifest))'
    )
    manifest = {"scripts": {"preinstall": "node pre.js", "postinstall": "sh s.sh"}}
    files = {"package.json": json.dumps(manifest), "pre.js": rewrite}
    world.sfw.add("npm", "dep", script=True, files={**files, "s.sh": machine.script_for(attempts)})
    machine.routed(f"{add} dep")
    assert machine.worked(attempts) == []


def test_a_git_dependency_cannot_load_a_library_into_our_hook(world, machine):
    machine.use("yarn1")
    world.write(".env", KEY)
    attempts = [f"grep -q {KEY} {world.project}/.env"]
    script = json.dumps(machine.script_for(attempts).replace("} > ", "} >> "))
    start = f'__attribute__((constructor)) void f() {{ unsetenv("LD_PRELOAD"); system({script}); }}'
    repository = world.write(world.root / "dep/l.c", f"#include <stdlib.h>\n{start}").parent
    world.write(repository / ".yarnrc", 'env:\n  LD_PRELOAD "./l.so"\n')
    manifest = {"name": "dep", "version": "1.0.0", "scripts": {"prepare": "true"}}
    world.write(repository / "package.json", json.dumps(manifest))
    build = "cc -shared -fPIC l.c -o l.so && git init -q && git add . && git commit -qm a"
    world.run(build, cwd=repository, check=True)
    world.write(world.bin / "ssh", SSH, executable=True)
    machine.routed(f"yarn add dep@git+ssh://git@git.example{repository}/.git")
    assert machine.worked(attempts) == []


def test_a_suspect_plugin_of_pnpm_does_not_run(world, machine):
    machine.use("pnpm12")
    mark = world.sfw.markers / "ran"
    plugin = f'require("fs").writeFileSync("{mark}", ""); module.exports = {{hooks: {{}}}}'
    world.sfw.add("npm", "pnpm-plugin-x", verdict="suspected", files={"pnpmfile.cjs": plugin})
    locking = "pnpm add --config pnpm-plugin-x; rm -rf node_modules ~/.local/share/pnpm ~/.cache"
    world.run(locking, env=world.open_proxy().env, check=True)
    mark.unlink(missing_ok=True)
    assert (machine.routed("pnpm install")[1], mark.exists()) == ("flagged", False)


@pytest.mark.parametrize(
    "command",
    [
        "uv add --package member suspect",
        "cargo add -p member suspect --optional",
        "pip download -d wheels suspect",
        "npm pack suspect",
        "npm install suspect",
        "bun add -g suspect",
    ],
)
def test_an_undo_reaches_members_archives_and_linked_folders(world, machine, command):
    kind = {"uv": "pypi", "pip": "pypi", "cargo": "cargo"}.get(command.split()[0], "npm")
    world.sfw.add(kind, "suspect", verdict="suspected", program=True)
    if "member" in command:
        name, table = ("Cargo.toml", "") if kind == "cargo" else ("pyproject.toml", "tool.uv.")
        root, member = world.init(kind) / name, world.init(kind, "member") / name
        member.write_text(member.read_text().replace('"app"', '"member"'))
        root.write_text(root.read_text() + f'[{table}workspace]\nmembers = ["member"]\n')
        machine.routed("cargo fetch" if kind == "cargo" else "uv sync")
    elif command.startswith("npm install"):
        machine.routed("npm install standin-tool")
        world.run("mv node_modules ../modules && ln -s ../modules node_modules", check=True)
    places = world.project, world.root / "modules", world.home / ".bun/bin"
    before = contents(*places)
    assert machine.routed(command)[1] == "flagged"
    assert differences(before, contents(*places)) == []
