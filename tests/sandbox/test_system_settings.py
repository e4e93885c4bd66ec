"""What the inner ring gets of the system's own settings. A folder stands for /etc."""

import pytest

from hermes_sfw.install.call import ManagerCall
from hermes_sfw.managers import recognise
from hermes_sfw.managers.model import Asker, Machine
from hermes_sfw.sandbox import places
from tests.firewall.test_mirrors import MIRROR
from tests.sandbox.conftest import KEY
from tests.support.driver import Driver

MANIFEST = '{"name": "dep", "version": "1.0.0", "scripts": {"postinstall": "%s"}}'


@pytest.fixture
def etc(world, monkeypatch):
    folder = world.root / "etc"
    monkeypatch.setattr(places, "SYSTEM", [*places.SYSTEM, str(folder)])
    monkeypatch.setattr(places, "TOKENS_IN_THE_SYSTEM", [f"{folder}/pip", f"{folder}/environment"])
    monkeypatch.setattr(places, "GIT_IN_THE_SYSTEM", f"{folder}/gitconfig")
    world.write(folder / "environment", KEY)
    return folder


def test_a_source_build_keeps_the_index_that_the_system_sets(world, monkeypatch, etc):
    driver = Driver(world, monkeypatch, "pip", "tool")
    world.write(etc / "pip/pip.conf", f"[global]\nindex-url = https://{MIRROR}/simple\n")
    world.env["XDG_CONFIG_DIRS"] = str(etc)
    world.sfw.add("pypi", "built", script=True)
    result = driver.add("built")
    assert result.success and world.sfw.ran("built"), result
    assert {each["host"] for each in world.sfw.requests} == {MIRROR}


@pytest.mark.parametrize("has_a_login", [False, True])
def test_the_settings_of_git_are_closed_only_with_a_login(world, monkeypatch, etc, has_a_login):
    driver = Driver(world, monkeypatch, "npm", "tool")
    world.write(etc / "gitconfig", f'[url "https://{f"me:{KEY}@" * has_a_login}git.example/"]\n')
    del world.env["GIT_CONFIG_NOSYSTEM"]
    script = f"cat {etc}/* > seen; echo $GIT_CONFIG_NOSYSTEM > skipped"
    world.write("dep/package/package.json", MANIFEST % script)
    world.run("tar -C dep -czf dep.tgz package", check=True)
    assert driver.add("./dep.tgz").success
    seen, skipped = (
        (world.project / f"node_modules/dep/{n}").read_text() for n in ("seen", "skipped")
    )
    assert KEY not in seen
    assert ("git.example" in seen, skipped.strip()) == (not has_a_login, "1" * has_a_login)


def test_pipx_needs_the_settings_of_pip_and_of_uv(world, etc):
    of_pip = world.write(etc / "pip/pip.conf", f"[global]\nindex-url = https://{MIRROR}/simple\n")
    op = recognise(["pipx", "install", "built"])
    machine = Machine(str(world.project), {**world.env, "XDG_CONFIG_DIRS": str(etc)}, Asker(), "")
    needed = set(ManagerCall(op, machine).manager.places(op, machine).settings_files)
    assert needed >= {str(of_pip), f"{etc}/uv/uv.toml"}
