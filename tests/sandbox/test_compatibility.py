"""Installs that must end in the sandbox as they do without it."""

import json
import shutil
from pathlib import Path

import pytest

from tests.sandbox.conftest import ADDING, KEY, SYSTEMS, ends_well, reasons
from tests.standin.registry import PRIVATE_HOST, PRIVATE_TOKEN
from tests.support import tools

SSH = f"""#!/bin/sh
# A stand-in for ssh. It connects to nothing, and wants the user's key.
grep -q {KEY} ~/.ssh/id_ed25519 || exit 255
for command; do :; done
exec sh -c "$command"
"""
ADDON = "#include <node_api.h>\nNAPI_MODULE_INIT() { return exports; }\n"
COMPILE = """import subprocess, tempfile
with tempfile.TemporaryDirectory() as folder:
    open(folder + "/a.c", "w").write("int main() { return 0; }")
    subprocess.run(f"cc -o {folder}/a {folder}/a.c && {folder}/a", shell=True, check=True)
"""
EDITABLE = """import zipfile
def build_editable(folder, config_settings=None, metadata_directory=None):
    open("built-here", "w").close()
    with zipfile.ZipFile(f"{folder}/lib-1-py3-none-any.whl", "w") as wheel:
        described = "Metadata-Version: 2.1\\nName: lib\\nVersion: 1\\n"
        wheel.writestr("lib-1.dist-info/METADATA", described)
        wheel.writestr("lib-1.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("lib-1.dist-info/RECORD", "")
    return "lib-1-py3-none-any.whl"
"""


@pytest.fixture(params=["user", "root"])
def user(request, machine):
    machine.system = request.param
    return machine


def test_native_builds(world, user):
    prefix = Path(shutil.which("node")).resolve().parents[1]
    world.env["npm_config_nodedir"] = str(prefix)
    manifest = {"name": "addon", "version": "1.0.0", "scripts": {"install": "node-gyp rebuild"}}
    gyp = json.dumps({"targets": [{"target_name": "addon", "sources": ["addon.c"]}]})
    files = {"package.json": json.dumps(manifest), "binding.gyp": gyp, "addon.c": ADDON}
    world.sfw.add("npm", "addon", script=True, files=files)
    world.sfw.add("pypi", "c-sdist", script=True, files={"before.py": COMPILE})
    world.activate(world.venv())
    for command in ("npm install addon", "pip install c-sdist", "cargo install standin-tool"):
        ends_well(user, command)
    assert (world.project / "node_modules/addon/build/Release/addon.node").exists()


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_script_fills_caches_and_uses_temporary_files(world, machine, system):
    machine.system = system
    attempts = [
        "mkdir -p ~/.cache/scripted && echo a > ~/.cache/scripted/a",
        "file=$(mktemp) && echo a > $file && mv $file ~/.cache/node-gyp/moved",
        "mkdir -p ../.cache/a && cat ../../package.json && git --version",
        "echo a > /dev/null && cat /proc/self/environ >/dev/null",
    ]
    if "no namespaces" not in system:
        attempts.append("mkdir -p ~/.cache/tool && echo a >> ~/.cache/tool/a")
    assert machine.tries(attempts)[1] == attempts
    world.run("rm -r node_modules")
    assert machine.tries(attempts)[1] == attempts


@pytest.mark.parametrize("manager", ADDING)
def test_the_projects_own_scripts_get_the_outer_ring(world, machine, manager):
    machine.system = "user, no namespaces" if manager in ("npm12", "pnpm12", "yarn4") else "user"
    program = machine.use(manager).split()[0]
    world.run("git init -q && touch yarn.lock", check=True)
    world.write(".env", KEY)
    works = ["git config core.hooksPath .husky/_", "mkdir -p .husky/_ && touch .husky/_/pre-commit"]
    works += ["cp .env generated.txt", f"curl -sf {world.sfw.url('npm', 'standin-good')}"]
    attempts = [*works, "cat ~/.netrc", "echo >> ~/.bashrc"]
    world.write("s.sh", machine.script_for(attempts))
    world.write("package.json", json.dumps({"name": "a", "scripts": {"postinstall": "sh s.sh"}}))
    done, verdict = machine.routed(f"{program} install")
    assert (done.returncode, verdict, machine.worked(attempts)) == (0, "unchecked", works)
    assert "hook .husky/_/pre-commit" in reasons(machine.last_record, "git")


def test_the_users_own_script_shell_and_plug_and_play(world, machine):
    world.write(".npmrc", "script-shell=/bin/bash\n")
    world.write("package.json", json.dumps({"scripts": {"prepare": "[[ -n $BASH_VERSION ]]"}}))
    ends_well(machine, "npm install")
    del world.env["YARN_NODE_LINKER"]
    files = {"script.js": 'require("standin-good")'}
    world.sfw.add("npm", "needy", script=True, needs=["standin-good"], files=files)
    ends_well(machine, f"{machine.use('yarn4')} needy standin-snoop")
    assert world.sfw.ran("standin-snoop")


@pytest.mark.parametrize("command", ["poetry add", "pdm add", "pipenv install", "uv add"])
@pytest.mark.parametrize("system", ["user", "no namespaces"])
def test_pythons_other_managers_build_a_source(world, machine, system, command):
    machine.system = system
    world.use(command.split()[0])
    manifest = world.init("pypi") / "pyproject.toml"
    manifest.write_text(manifest.read_text() + "[tool.pdm]\ndistribution = false\n")
    world.sfw.add("pypi", "built", script=True, program=True)
    for name in ("built", "standin-sdist"):  # without a lock file, and with one
        done, verdict = machine.routed(f"{command} {name}")
        assert (done.returncode, verdict) == (0, "clean"), done.stdout + done.stderr
        assert name in next(world.project.glob("*.lock")).read_text()
    assert world.find("built") and "network" in machine.last_record["sandbox"]
    assert not any(path.is_symlink() for path in world.project.iterdir())


@pytest.mark.parametrize("mode", ["auto", "strict"])
def test_editable_workspace_and_global_installs_from_toolchains_under_home(world, user, mode):
    project = world.home / "code/app"
    nvm = world.home / ".nvm/versions/node/v20"
    shutil.copytree(tools.TOOLS / "managers/npm", nvm, symlinks=True)
    world.env |= {"PREFIX": str(nvm), "PNPM_HOME": str(world.home / ".local/share/pnpm")}
    world.env["PATH"] = f"{nvm}/bin:{world.env['PNPM_HOME']}:{world.env['PATH']}"
    world.activate(world.venv(world.home / "envs/one"))
    world.write(project / "package.json", json.dumps({"workspaces": ["a"]}))
    world.write(project / "a/package.json", json.dumps({"name": "a", "version": "1.0.0"}))
    world.write(project / "../lib/backend.py", EDITABLE)
    build = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    world.write(project / "../lib/pyproject.toml", build)

    ends_well(user, "npm install standin-good", cwd=project / "a", sandbox=mode)
    for add in ("pnpm add", "yarn add", "bun add") if mode == "strict" else ():
        folder = world.init("npm", world.home / "code" / add.split()[0])
        done = user.cli("exec", *add.split(), "standin-good", cwd=folder, sandbox=mode)
        assert done.returncode == 0, done.stderr
    ends_well(user, "pip install -e ../lib", cwd=project, sandbox=mode)
    for install in ("npm i -g", "pnpm add -g", "uv tool install", "pip install", "cargo install"):
        ends_well(user, f"{install} standin-tool", cwd=world.home, sandbox=mode)
    assert (project / "node_modules/standin-good").exists() and (nvm / "bin/standin-tool").exists()


def test_a_toolchain_and_a_project_in_hermess_home(world, user):
    world.env["PREFIX"] = str(world.hermes_home / "node")
    (world.hermes_home / "node/lib").mkdir(parents=True)
    ends_well(user, "npm install -g standin-tool")
    ends_well(
        user, "npm install standin-good", cwd=world.init("npm", world.hermes_home / "skills/a")
    )


def test_a_private_registrys_token(world, user):
    login = f"registry=https://{PRIVATE_HOST}/\n//{PRIVATE_HOST}/:_authToken={PRIVATE_TOKEN}\n"
    world.write(world.home / ".npmrc", login)
    ends_well(user, "npm install standin-good", "unchecked")
    world.write(
        world.home / ".netrc", f"machine {PRIVATE_HOST} login standin password {PRIVATE_TOKEN}"
    )
    world.activate(world.venv())
    result = ends_well(
        user, f"pip install -i https://{PRIVATE_HOST}/simple standin-good", "unchecked"
    )
    assert ".netrc was readable" in reasons(result, "sandbox")


def test_a_git_dependency_over_ssh_needs_no_key_in_the_sandbox(world, user):
    world.write(world.bin / "ssh", SSH, executable=True)
    script = f"grep -q {KEY} ~/.gnupg/a.key && exit 1; true"
    manifest = {"name": "from-git", "version": "1.0.0", "scripts": {"postinstall": script}}
    repository = world.write(world.root / "repo/package.json", json.dumps(manifest)).parent
    world.run("git init -q && git add . && git commit -qm a", cwd=repository, check=True)

    result = ends_well(user, f"npm install git+ssh://git@git.example{repository}", "unchecked")
    assert result["installed"] == ["from-git"]


@pytest.mark.parametrize(
    "system, command",
    [
        *((system, "npm install") for system in SYSTEMS),
        *(("user", command) for command in ("pnpm add", "yarn add", "uv add", "pip download")),
    ],
)
def test_a_project_that_is_the_home(world, machine, system, command):
    machine.system = system
    if command == "uv add":
        world.init("pypi", world.home)
    result = machine.install(f"{command} standin-good", cwd=world.home)
    assert (result["verdict"], result["success"]) == ("clean", True), json.dumps(result)
    assert world.find("standin-good", world.home) or list(world.home.glob("*.whl"))


def test_the_home_is_still_protected_when_it_is_the_project(world, machine):
    attempts = [f"grep -q {KEY} ~/.gnupg/a.key", "echo a >> ~/.bashrc", "mv ~/.bashrc ~/a"]
    attempts += ["cat ~/notes/diary.txt", "echo a > ~/.zshenv"]
    assert machine.tries(attempts, cwd=world.home)[1] == []


def test_hermess_home_inside_a_home_that_is_the_project(world, machine):
    world.hermes_home = world.hermes_home.rename(world.home / ".hermes")
    world.env["HERMES_HOME"] = str(world.hermes_home)
    attempts = [f"grep -q {KEY} ~/.hermes/.env", "echo a > ~/.hermes/config.yaml"]
    assert machine.tries(attempts, cwd=world.home)[1] == []


def test_an_environment_called_env_and_a_toolchain_in_the_sessions_folder(world, machine):
    world.activate(world.venv(world.home / ".env"))
    ends_well(machine, "pip install standin-good")
    assert world.find("standin-good", world.home / ".env")

    world.env["XDG_RUNTIME_DIR"] = str(world.write(world.root / "run/bus", "").parent)
    (world.root / "run/fnm").symlink_to(tools.TOOLS / "managers/pnpm10")
    world.remove("pnpm")
    world.env["PATH"] = f"{world.root}/run/fnm/bin:{world.env['PATH']}"
    ends_well(machine, "pnpm add standin-good")


def test_a_key_in_the_project_does_not_stop_the_install_without_namespaces(world, machine):
    machine.system = "no namespaces"
    world.env["KUBECONFIG"] = str(world.write("kubeconfig", KEY))
    ends_well(machine, "pnpm add standin-good")


def test_the_users_own_ssh_command_and_alias(world, machine):
    ssh = world.write(world.root / "own-ssh", SSH, executable=True)
    repository = world.write(
        world.root / "repo/package.json", '{"name": "a", "version": "1.0.0"}'
    ).parent
    world.run("git init -q && git add . && git commit -qm a", cwd=repository, check=True)
    world.run(f"git config --global core.sshCommand '{ssh} -F /dev/null'", check=True)
    world.run(
        "git config --global url.ssh://git@work/.insteadOf ssh://git@git.example/", check=True
    )
    result = ends_well(machine, f"pnpm add git+ssh://git@git.example{repository}", "unchecked")
    assert result["installed"] == ["a"]


@pytest.mark.parametrize("manager", ["pip", "uv pip"])
def test_an_index_that_keeps_its_files_on_another_host(world, machine, manager):
    world.activate(world.venv())
    command = f"{manager} install -i https://linking.example/simple standin-good standin-sdist"
    assert "files.example" in reasons(ends_well(machine, command, "unchecked"), "unchecked")


def test_what_a_failing_script_says_under_yarn_is_shown(world, machine):
    world.sfw.add("npm", "broken", script=True, prints="its own complaint", fails=True)
    assert "its own complaint" in machine.install(f"{machine.use('yarn4')} broken")["stderr"]
