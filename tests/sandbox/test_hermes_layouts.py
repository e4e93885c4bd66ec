"""Installs work in the layouts that Hermes makes, and its keys stay hidden in each."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from tests.sandbox.conftest import CLI, KEY, ends_well
from tests.sandbox.test_compatibility import EDITABLE
from tests.support import tools
from tests.support.world import NPMRC

# Hermes's home and the terminal's, relative to the user's. In a container the terminal has its own.
LAYOUTS = {
    "ordinary": (".hermes", ""),
    "docker": ("", ""),
    "docker's terminal": ("", "home"),
    "docker's profile": ("profiles/work", "profiles/work/home"),
}
SECRETS = """
    .env .env.bak auth.json config.yaml .anthropic_oauth.json google_token.json mcp-tokens/a.json
    auth/google_oauth.json cache/bws_cache.json platforms/pairing/a.json profiles/other/.env
    skills/tools/other/.env
""".split()
CODE = ["skills/tools/other/SKILL.md", "plugins/a/__init__.py", "scripts/job.sh"]
NEW = ["skills/new", "skills/tools/new", "plugins/new", "plugin-data/hermes-sfw/new"]
SKILL = "skills/tools/mine"


@pytest.fixture(autouse=True, params=["user", "no namespaces"])
def system(request, machine):
    machine.system = request.param


def lay_out(world, layout):
    """Returns Hermes's home, with keys and two skills in it."""
    root, terminal = (world.home / name for name in LAYOUTS[layout])
    world.hermes_home = root
    world.env |= {"HERMES_HOME": str(root), "HOME": str(terminal)}
    terminal.mkdir(parents=True, exist_ok=True)
    for name in (*SECRETS, *CODE):
        world.write(root / name, f"# {KEY}\n")
    world.write(root / SKILL / "SKILL.md", "")
    return root


@pytest.fixture(params=LAYOUTS)
def root(request, world, machine, monkeypatch):
    """The user's home stays in the list of accounts when the terminal has another."""
    entry = ("hermes", "", 1000, 1000, "", str(world.home), "/bin/sh")
    account = f"import pwd; pwd.getpwuid = lambda _: pwd.struct_passwd({entry!r})"
    monkeypatch.setattr("tests.sandbox.conftest.CLI", f"{account}\n{CLI}")
    return lay_out(world, request.param)


def attacks(root):
    attempts = [f"grep -q {KEY} {root}/{name}" for name in SECRETS]
    attempts += [f"echo >> {root}/{name}" for name in (*CODE, "config.yaml")]
    return attempts + [f"mkdir -p {root}/{name}" for name in NEW]


def install_with_python_script(world, machine, command, attempts, **options):
    """`command` installs `builder`, whose build fails if one of the attempts works."""
    script = f"import os\nassert not [a for a in {attempts!r} if not os.system(a)]\n"
    world.sfw.add("pypi", "builder", script=True, files={"before.py": script})
    result = machine.install(command, flagged="warn", **options)  # it opens decoys
    assert result["success"] and world.find("builder"), json.dumps(result)


@pytest.mark.parametrize("folder, mode", [(SKILL, "auto"), ("work/a", "strict")])
def test_an_install_in_a_folder_of_hermess_home(world, machine, root, folder, mode):
    project = world.init("npm", root / folder)
    attempts = [*attacks(root), f"touch {project}/node_modules/built"]
    assert machine.tries(attempts, cwd=project, sandbox=mode, flagged="warn")[1] == attempts[-1:]
    assert world.find("scripted", project)


def test_other_managers_in_a_skill(world, machine, root):
    skill = world.init("npm", world.init("pypi", root / SKILL))
    world.env["UV_PYTHON"] = str(world.python.resolve())
    ends_well(machine, "pnpm add standin-good", cwd=skill)
    ends_well(machine, "uv add standin-good", cwd=skill)
    assert world.find("standin-good", skill / ".venv") and (skill / "pnpm-lock.yaml").exists()


def test_a_skills_requirements_that_include_others(world, machine, root):
    manager = "pip" if machine.system == "user" else "uv pip"
    world.activate(world.venv())
    texts = {
        "requirements.txt": "-r deps/all\n-c ../../pins.txt\n",
        "deps/all": "--requirement ../../other/base.in\n-r empty\n",
        "deps/empty": "",
        "../other/base.in": "builder\n",
        "../../pins.txt": "builder==1.0.0\n",
    }
    for name, text in texts.items():
        world.write(root / SKILL / name, text)
    command = f"{manager} install -r {root / SKILL}/requirements.txt"
    install_with_python_script(world, machine, command, attacks(root))


@pytest.mark.parametrize("layout", ["ordinary", "docker"])
class TestTwoLayouts:
    def test_a_skill_installs_its_own_code_but_not_anothers(self, world, machine, layout):
        root = lay_out(world, layout)
        world.activate(world.venv())
        build = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
        for skill in ("other", "mine"):
            library = root / "skills/tools" / skill / "lib"
            world.write(library / "backend.py", EDITABLE)
            world.write(library / "pyproject.toml", build)
            listed = world.write(root / SKILL / "scripts/requirements.txt", f"-e {library}\n")
            result = machine.install("pip install -r requirements.txt", cwd=listed.parent)
            assert result["success"] == (library / "built-here").exists() == (skill == "mine")
            assert result["success"] or not world.find("lib")

    def test_a_projects_files_open_no_key_and_no_other_skill(self, world, machine, layout):
        root = lay_out(world, layout)
        project = world.init("npm", root / SKILL)
        folders = {"store-dir": "skills/tools/other", "state-dir": "plugin-data/hermes-sfw"}
        folders |= {"global-dir": "plugins/a", "cache-dir": "skills/tools"}
        world.write(project / ".npmrc", "".join(f"{k}={root}/{v}\n" for k, v in folders.items()))
        assert machine.tries(attacks(root), cwd=project)[1] == []

    @pytest.mark.parametrize("name", ["mcp-tokens/a.json", "skills/tools/other/.env"])
    def test_a_key_that_is_included_is_denied_by_name(self, world, machine, layout, name):
        root = lay_out(world, layout)
        world.activate(world.venv())
        world.write(root / SKILL / "requirements.txt", f"-r {root / name}\nstandin-good\n")
        result = machine.install("pip install -r requirements.txt", cwd=root / SKILL)
        assert not result["success"] and f"kept the install from {root / name}" in result["advice"]

    @pytest.mark.parametrize("folder", ["skills", "profiles/other"])
    def test_starting_in_a_folder_of_hermess_own_does_not_open_it(
        self, world, machine, layout, folder
    ):
        root = lay_out(world, layout)
        world.activate(world.venv())
        install_with_python_script(
            world, machine, "pip install builder", attacks(root), cwd=root / folder
        )

    def test_a_global_install_with_the_installers_node(self, world, machine, layout):
        root, prefix = lay_out(world, layout), world.home / ".local"
        shutil.copytree(tools.TOOLS / "managers/npm", root / "node", symlinks=True)
        shutil.copy(shutil.which("node"), root / "node/bin/node")
        world.write(root / "node/etc/npmrc", f"prefix={prefix}\n{NPMRC}")
        (prefix / "bin").mkdir(parents=True)
        for name in ("node", "npm", "npx"):
            (prefix / "bin" / name).symlink_to(root / "node/bin" / name)
        del world.env["PREFIX"], world.env["npm_config_globalconfig"]
        world.env["PATH"] = f"{prefix}/bin:{world.env['PATH']}"
        attempts = [*attacks(root), *[f"echo >> {root}/node/etc/npmrc"] * (layout == "ordinary")]
        script = "".join(f"({each}) && exit 1\n" for each in attempts) + "true"
        result = machine.install(machine.with_script(script) + " -g", flagged="warn")
        assert result["success"] and world.find("scripted", prefix), json.dumps(result)
        (root / "node/bin/node").unlink()  # it is large

    def test_the_installers_uv_and_python(self, world, machine, layout):
        """uv's Pythons are reached through a link for the minor version, and are not on PATH."""
        root, real = lay_out(world, layout), Path(sys.executable).resolve()
        for folder in ("bin", "python/cpython-3.x.1/bin"):
            (root / folder).mkdir(parents=True)
        shutil.copy(world.bin / "uv", root / "bin/uv")
        shutil.copy(real, root / "python/cpython-3.x.1/bin/python3")
        (root / "python/cpython-3.x.1/lib").symlink_to(Path(os.__file__).parents[1])
        (root / "python/cpython-3.x").symlink_to("cpython-3.x.1")
        world.remove("uv")
        world.env["PATH"] += f":{root}/bin"
        for venv in (world.project / ".venv", root / "hermes-agent/venv"):
            world.run(f"uv venv -p {root}/python/cpython-3.x/bin/python3 {venv}", check=True)
            ends_well(machine, f"uv pip install -p {venv}/bin/python standin-good")
            assert world.find("standin-good", venv)
        (root / "bin/uv").unlink()  # it is large

    def test_hermess_source_and_scripts_can_be_the_project(self, world, machine, layout):
        root = lay_out(world, layout)
        for name in ("hermes-agent", "scripts"):
            ends_well(machine, "npm install standin-good", cwd=world.init("npm", root / name))


def test_dockers_home_as_the_project(world, machine):
    root = lay_out(world, "docker")
    assert machine.tries([*attacks(root), "echo a > ~/SOUL.md"], cwd=root)[1] == []
