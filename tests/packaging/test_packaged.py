"""Installing with pip and with `hermes plugins install`, from outside the checkout."""

import json
import shutil
import zipfile

import pytest

from tests.support import tools
from tests.support.hermes import sfw, terminal

OFFLINE = ["--no-index", "--find-links", tools.WHEELHOUSE]


@pytest.fixture
def repository(world):
    """A git repository of the files that ship, as they are now."""
    copy = world.root / "repository"
    shutil.copytree(tools.REPO / "src", copy / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(tools.REPO / name, copy)
    world.run("git init -q && git add . && git commit -qm all", cwd=copy, check=True)
    return copy


def enable(hermes):
    if tools.IS_FORK:  # see NO_PLUGIN_COMMANDS
        hermes.enable("hermes-sfw")
    else:
        hermes.cli("plugins", "enable", "hermes-sfw", check=True)


def assert_protects(world, hermes):
    world.init("npm")
    raw, good, routed = hermes.run(
        terminal("npm install standin-good"),
        sfw("npm install standin-good"),
        terminal("npm install standin-carrier || true"),
    ).results
    assert "sfw action=run command='npm install standin-good'" in raw["error"]
    assert (good["verdict"], good["installed"]) == ("clean", ["standin-good"])
    assert routed["sfw"]["blocked"] == ["standin-malicious"]
    assert not world.find("standin-malicious")
    assert world.raw_hosts == []


def test_a_wheel(world, bare_hermes, repository):
    pip = [bare_hermes.python, "-m", "pip"]
    world.run([*pip, "wheel", *OFFLINE, "-w", world.tmp, repository], check=True)
    (wheel,) = world.tmp.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        assert {"hermes_sfw/plugin.yaml", "hermes_sfw/py.typed"} <= set(archive.namelist())
    shutil.rmtree(repository)
    world.run([*pip, "install", "--no-index", wheel], check=True)
    enable(bare_hermes)
    assert_protects(world, bare_hermes)

    program = bare_hermes.venv / "bin/hermes-sfw"
    assert json.loads(world.run([program, "status", "--json"], check=True).stdout)["usable"]
    done = world.run([program, "run", "--json", "--", "npm", "install", "@standin/malicious"])
    assert (done.returncode, json.loads(done.stdout)["blocked"]) == (1, ["@standin/malicious"])


def test_a_git_url(world, bare_hermes, repository):
    pip = [bare_hermes.python, "-m", "pip"]
    world.run([*pip, "install", *OFFLINE, f"git+{repository.as_uri()}"], check=True)
    enable(bare_hermes)
    assert_protects(world, bare_hermes)


@pytest.mark.skipif(tools.IS_FORK, reason=tools.NO_PLUGIN_COMMANDS)
def test_hermes_plugins_install_of_the_subdirectory(world, bare_hermes, repository):
    address = f"{repository.as_uri()}#src/hermes_sfw"
    bare_hermes.cli("plugins", "install", address, "--enable", check=True)
    shutil.rmtree(repository)
    assert_protects(world, bare_hermes)
