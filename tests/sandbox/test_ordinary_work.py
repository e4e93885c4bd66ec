"""What real packages and toolchains have been seen to need, shown with made-up ones."""

import json
import shutil

import pytest

from tests.sandbox.conftest import KEY, ends_well, reasons
from tests.sandbox.test_compatibility import EDITABLE
from tests.support import tools


@pytest.mark.parametrize("manager", ["npm", "yarn1", "yarn4"])
def test_a_workspaces_script_is_the_projects_own(world, machine, manager):
    program = machine.use(manager).split()[0]
    member = {"name": "a", "version": "1.0.0", "scripts": {"postinstall": "cp ../.env made"}}
    world.write("package.json", json.dumps({"private": True, "workspaces": ["a"]}))
    world.write("a/package.json", json.dumps(member))
    world.write(".env", KEY)
    ends_well(machine, f"{program} install")
    assert (world.project / "a/made").read_text() == KEY


@pytest.mark.parametrize("package", ["standin-good", "built"])
@pytest.mark.parametrize("place", [".pyenv/versions/3", "../project/.venv"])
def test_a_version_manager_renews_its_shims_only_for_its_own(world, machine, place, package):
    world.sfw.add("pypi", "built", script=True)
    python, shims = world.venv(world.home / place) / "bin/python", world.home / ".pyenv/shims"
    shutil.copytree(tools.DEV / "pip-only/pip", world.home / place / tools.SITE_PACKAGES / "pip")
    renew = f'case "$*" in *"pip install"*) touch {shims}/new;; esac'
    world.write(shims / "python3", f'#!/bin/sh\n{python} "$@" || exit\n{renew}\nexit 0\n', True)
    world.env["PATH"] = f"{shims}:{world.env['PATH']}"
    ends_well(machine, f"python3 -m pip install {package}")
    assert (shims / "new").exists() == place.startswith(".pyenv")


def test_an_install_inside_a_script_is_not_taken_for_an_upload(world, machine):
    world.write(world.npm_prefix / "etc/npmrc", "")
    script = "mkdir inner && cd inner && echo {} > package.json && npm install standin-good"
    assert reasons(ends_well(machine, machine.with_script(script)), "sandbox") == ""


@pytest.mark.parametrize("system", ["user", "no namespaces"])
def test_a_script_that_quietly_fails_to_set_up_hooks_is_named(world, machine, system):
    machine.system = system
    world.run("git init -q", check=True)
    result = ends_well(machine, machine.with_script("git rev-parse --git-path hooks; true"))
    assert "kept from .git" in reasons(result, "sandbox")


def test_a_project_with_hidden_entries_can_be_listed_without_namespaces(world, machine):
    machine.system = "no namespaces"
    world.write(".env", KEY)
    attempts = ["ls ../..", "cat ../../.env", "ls ~", "ls ~/notes"]
    assert machine.tries(attempts)[1] == attempts[:1]


@pytest.mark.parametrize("system", ["user", "no namespaces"])
def test_a_version_that_comes_from_git_sees_no_changes(world, machine, system):
    machine.system = system
    works = ["git diff --quiet HEAD -- . :!.env"]
    attempts = [*works, f"grep {KEY} .env", f"grep {KEY} .github/local", "echo >> .github/new"]
    build = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    world.write("pyproject.toml", f"{build}[tool.setuptools_scm]\n")
    backend = EDITABLE.replace('open("built-here", "w").close()', 'os.system("sh s.sh")')
    world.write("backend.py", f"import os\n{backend}")
    world.write("s.sh", machine.script_for(attempts))
    for name in (".github/ci.yml", "docs/.nojekyll", ".env.example", ".env"):
        world.write(name, KEY)
    world.run("git init -q && git add . && git commit -qm a", check=True)
    world.write(".github/local", KEY)
    world.activate(world.venv())
    world.sfw.add("pypi", "built", script=True)  # for which the install moves to the inner ring
    ends_well(machine, "pip install -e . built")
    assert machine.worked(attempts) == works


@pytest.mark.parametrize("system", ["user", "no namespaces"])
def test_a_file_of_the_first_attempt_leaves_the_temporary_folder_open(world, machine, system):
    machine.system = system
    world.sfw.add("pypi", "built", script=True)
    build = '[build-system]\nrequires = ["standin-good"]\nbuild-backend = "backend"\n'
    world.write("pyproject.toml", f'{build}backend-path = ["."]\n')
    backend = EDITABLE.replace('open("built-here", "w").close()', "pass")
    world.write(
        "backend.py", backend.replace("Version: 1\\n", "Version: 1\\nRequires-Dist: built\\n")
    )
    world.activate(world.venv())
    assert "built" in " ".join(ends_well(machine, "pip install -e .")["installed"])
