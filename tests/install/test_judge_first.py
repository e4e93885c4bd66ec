"""No dependency's code runs before sfw has answered, and a suspect neither runs nor stays."""

import json
import os

import pytest

from hermes_sfw.install.observer import Observer
from hermes_sfw.managers import recognise
from hermes_sfw.managers.installers import INSTALLERS
from hermes_sfw.managers.model import Asker, Machine
from hermes_sfw.policy.allowances import Allowances
from hermes_sfw.profile import Profile
from hermes_sfw.runtime import turns
from tests.support.driver import EACH, only

TRUST = {"bun": " --trust", "npm12": " --dangerously-allow-all-scripts"}


@pytest.fixture
def start(world, use):
    """A project with scripts switched on, and a suspect that brings a newer `standin-leaf`."""

    def started(manager, way="tool"):
        driver = use(manager, way)
        driver.adding += TRUST.get(manager, "")
        if manager.startswith("pnpm"):
            world.write("pnpm-workspace.yaml", "dangerouslyAllowAllBuilds: true\n")
        if manager == "yarn4":
            world.write(".yarnrc.yml", "enableScripts: true\n")
        kind = driver.ecosystem
        world.sfw.add(kind, "suspect", verdict="suspected", script=True, program=True)
        world.sfw.add(kind, "quiet-suspect", verdict="suspected", program=True)
        world.sfw.add(kind, "parent", script=True, program=True, needs=["quiet-suspect"])
        return driver

    return started


def contents(*folders):
    found = {}
    for folder in folders:
        for path in folder.rglob("*"):
            if path.is_symlink():
                found[path] = os.readlink(path)
            elif path.is_file() and not (path.match("__pycache__/*") or path.match(".*lock")):
                found[path] = path.read_bytes()
    return found


def differences(before, now):
    return sorted(str(path) for path in {*before, *now} if before.get(path) != now.get(path))


@pytest.mark.parametrize("manager, way", EACH)
def test_a_suspect_neither_runs_nor_stays_until_the_user_allows_it(world, start, manager, way):
    driver = start(manager, way)
    assert driver.add("standin-tool").success
    places = [world.project, world.home / ".local/bin", world.home / ".cargo/bin"]
    places.append(world.home / ".local/share/pipx/venvs")
    before = contents(*places)
    for name in ("suspect", "parent"):
        result = driver.add(name)
        assert (result.verdict, result.success) == ("flagged", False), result.error
        assert differences(before, contents(*places)) == []
        assert not world.sfw.ran("suspect")
    assert "`/sfw allow quiet-suspect@1.0.0`" in result.advice
    assert world.sfw.ran("parent") == (
        driver.ecosystem == "pypi"
    )  # built before its needs are known

    Allowances(Profile.current(str(world.hermes_home))).add("suspect@1.0.0")
    result = driver.add("suspect")
    assert (result.verdict, result.success, world.sfw.ran("suspect")) == ("flagged", True, True)


@pytest.mark.parametrize("manager, way", only("npm", "pnpm12", "yarn1", "bun", "pip", "uv-project"))
def test_the_version_that_a_suspect_has_replaced_comes_back(world, start, manager, way):
    driver = start(manager, way)
    assert driver.add("standin-tool").success
    edited = next(path for path in contents(world.project) if path.name.startswith("program."))
    edited.unlink()
    edited.write_text("the user's own patch")
    before = contents(world.project)
    world.sfw.add(driver.ecosystem, "standin-tool", "2.0.0", verdict="suspected")
    if driver.caches.exists():
        world.run(["rm", "-r", driver.caches])
    result = driver.add(f"standin-tool{'@' if driver.ecosystem == 'npm' else '=='}2.0.0")
    assert result.verdict == "flagged" and "as it was before" in result.advice
    assert differences(before, contents(world.project)) == []


@pytest.mark.parametrize("manager, program", [("pip", "pip"), ("uv-project", "uv pip")])
def test_nothing_of_a_suspect_stays_in_a_target_folder(world, start, manager, program):
    driver, own = start(manager), world.write("lambda/handler.py", "")
    result = driver.run(f"{program} install --target lambda quiet-suspect")
    assert (result.verdict, result.success) == ("flagged", False)
    assert [each for each in own.parent.rglob("*") if each.name != ".lock"] == [own]


@pytest.mark.parametrize(
    "command, env",
    [
        ("uv pip install -q --python env", {}),
        ("uv pip install -q", {"UV_PYTHON": "env/bin/python"}),
        ("pip install -q", {"PIP_TARGET": "vendor"}),
        ("pip install -q --root stage", {}),
        ("pip install -q --root stage --prefix /opt/app", {}),
    ],
)
def test_each_way_to_choose_where_python_installs(world, start, command, env):
    driver = start("uv" if "uv" in command else "pip")
    world.run("uv venv -q env", check=True)
    world.env |= env
    world.sfw.add("pypi", "built", script=True)
    result = driver.run(f"{command.replace(' -q', '')} built")
    assert result.installed == ["built"] and "SSL_CERT_DIR" not in result.stderr
    assert driver.run(f"{command} quiet-suspect").verdict == "flagged"
    assert list(world.project.rglob("built-*")) and not list(world.project.rglob("quiet_suspect*"))


@pytest.mark.parametrize(
    "path, text",
    [
        ("uv.toml", '[pip]\ntarget = "elsewhere"'),
        ("pyproject.toml", '[tool.uv.pip]\npython = "env/bin/python"'),
        ("../home/.config/uv/uv.toml", '[pip]\nprefix = "../outside"'),
    ],
)
def test_a_place_that_uvs_settings_choose(world, start, path, text):
    driver = start("uv")
    world.run("uv venv -q env", check=True)
    world.write(path, text)
    world.sfw.add("pypi", "built", script=True)
    result = driver.run("uv pip install built")
    assert result.installed == ["built"], result
    assert "was taken back" in driver.run("uv pip install -q quiet-suspect").advice
    places = [world.project, world.root / "outside"]
    assert not [path for each in places for path in each.rglob("quiet_suspect*")]


@pytest.mark.parametrize("option", ["", "-q"])
def test_a_suspect_that_was_not_found_is_not_said_to_be_gone(world, start, option):
    driver = start("uv")
    world.write("uv.toml", '[pip]\ntarget = "../shared"\n')
    allowed = [str(world.root / "shared")]
    result = driver.run(f"uv pip install {option} quiet-suspect", sandbox_allow=allowed)
    assert list(world.root.rglob("quiet_suspect*"))
    assert "could not be taken back" in result.advice and "was taken back" not in result.advice


def test_npm_ci_with_a_suspect_in_the_lock_file(world, start):
    driver = start("npm")
    assert driver.add("standin-snoop").success
    driver.unprotected("npm install --package-lock-only suspect")
    before = contents(world.project)
    assert driver.run("npm ci").verdict == "flagged" and not world.sfw.ran("suspect")
    assert differences(before, contents(world.project)) == []


@pytest.mark.parametrize("command", ["cargo add", "npm install -g", "uv tool install"])
def test_other_places(world, start, command):
    driver = start({"cargo": "cargo", "npm": "npm", "uv": "uv"}[command.split()[0]])
    places = world.project, world.npm_prefix, world.home / ".local/bin"
    assert driver.run(f"{command} standin-tool").success
    before = contents(*places)
    assert driver.run(f"{command} quiet-suspect").verdict == "flagged"
    assert differences(before, contents(*places)) == [] and not world.find("quiet-suspect")


@pytest.mark.parametrize("verdict", ["malicious", "suspected"])
@pytest.mark.parametrize("manager", ["pnpm10", "pnpm12", "cargo"])
def test_a_package_from_the_managers_own_store_waits_too(world, start, manager, verdict):
    driver = start(manager, "routed")
    if manager == "cargo":
        driver.unprotected("cargo add standin-snoop && cargo fetch")
    else:
        driver.unprotected("pnpm add --ignore-scripts standin-snoop")
        driver.start_again()
        world.write("pnpm-workspace.yaml", "dangerouslyAllowAllBuilds: true\n")
    world.sfw.set_verdict("standin-snoop", verdict)
    build = "cargo build" + " --offline" * (verdict == "suspected")
    result = driver.run(build) if manager == "cargo" else driver.add("standin-snoop")
    assert result.verdict == {"malicious": "blocked", "suspected": "flagged"}[verdict]
    assert not (result.success or world.sfw.ran("standin-snoop"))
    assert not world.find("standin-snoop", ".")


def test_the_projects_own_script_waits_too(world, start):
    driver = start("npm")
    manifest = {"dependencies": {"quiet-suspect": "*"}, "scripts": {"prepare": "quiet-suspect"}}
    world.write("package.json", json.dumps(manifest))
    assert driver.run("npm install").verdict == "flagged" and not world.sfw.ran("quiet-suspect")


@pytest.mark.parametrize("fault", ["api_error", "crash"])
def test_no_script_runs_when_sfw_has_failed(world, start, fault):
    driver = start("npm")
    world.sfw.configure(fault=fault)
    assert driver.add("standin-snoop").verdict == "firewall_error"
    assert not world.sfw.ran("standin-snoop")


def test_an_install_with_scripts_starts_sfw_once(world, start):
    assert start("npm").add("standin-snoop standin-noisy").success
    assert len(world.sfw.commands) == 1


@pytest.mark.parametrize("command", ["npx -y suspect", "bunx quiet-suspect", "uvx suspect"])
def test_a_runner_does_not_start_a_suspect(world, start, command):
    driver = start("uv" if command.startswith("uv") else "npm", "routed")
    result = driver.run(command)
    assert result.verdict == "flagged" and not world.sfw.ran(command.split()[-1])


def test_an_edit_during_the_install_stays(world, start):
    driver, real = start("npm"), (world.bin / "npm").resolve()
    edit = f"{real} pkg set description=mine dependencies.mine=1.0.0; echo mine > new.txt"
    npm = f'#!/bin/sh\n{real} "$@" || exit\n[ "$1" != install ] || {{ {edit}; }}'
    world.write(world.bin / "npm", npm, executable=True)
    world.link(real.with_name("npx-cli.js"))
    assert driver.add("quiet-suspect").verdict == "flagged"
    manifest = json.loads((world.project / "package.json").read_text())
    assert (manifest["description"], manifest["dependencies"]) == ("mine", {"mine": "1.0.0"})
    assert sorted(each.name for each in world.project.iterdir()) == ["new.txt", "package.json"]


def test_with_warn_a_suspect_is_installed(world, start):
    result = start("npm").add("suspect", flagged="warn")
    assert (result.verdict, result.success, world.sfw.ran("suspect")) == ("flagged", True, True)


def test_an_undo_leaves_an_install_that_ran_meanwhile(world, start, monkeypatch):
    driver = start("pip")
    assert driver.add("standin-tool").success
    monkeypatch.setattr(turns, "PATIENCE", 0.01)
    look = Observer.look

    def look_after_another(*given):
        monkeypatch.setattr(Observer, "look", look)
        assert driver.add("standin-good").success
        look(*given)

    monkeypatch.setattr(Observer, "look", look_after_another)
    result = driver.add("quiet-suspect")
    assert result.verdict == "flagged" and "only that package was removed" in result.advice
    assert world.find("standin-good", ".venv") and not world.find("quiet-suspect", ".venv")


@pytest.mark.parametrize("command", ["pip install --report", "uv pip compile pyproject.toml -o"])
def test_an_output_file_may_lie_outside_the_project(world, start, command):
    driver, path = start("uv"), world.tmp / "out.txt"
    for _ in range(2):
        result = driver.run(f"{command} {path}" + " standin-good" * ("report" in command))
        assert result.success and path.read_text() and not path.is_symlink(), result.stderr


@pytest.mark.parametrize("home", ["{home}", "a/bin/python/../../../../home"])
def test_a_projects_settings_for_uv_open_nothing_outside_it(world, start, home):
    driver = start("uv")
    world.write("uv.toml", f'[pip]\ntarget = "{home.format(home=world.home)}/.config/autostart"')
    assert not driver.run("uv pip install standin-good").success
    assert not (world.home / ".config/autostart").exists()


def test_nor_does_a_python_of_theirs_that_is_a_link(world):
    outside = world.write(world.home / ".config/tool/bin/python", "", executable=True)
    (world.project / "env/bin").mkdir(parents=True)
    (world.project / "env/bin/python").symlink_to(outside)
    world.write("uv.toml", '[pip]\npython = "env/bin/python"')
    op = recognise(["uv", "pip", "install", "a"])
    machine = Machine(str(world.project), world.env, Asker(), str(world.root))
    assert str(outside.parents[1]) not in INSTALLERS[op.grammar].places(op, machine).destinations
