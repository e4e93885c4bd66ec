"""./deploy.sh, run from outside the checkout with real Hermes."""

import os
import shutil

import pytest

from tests.support import tools
from tests.support.hermes import sfw, terminal

pytestmark = pytest.mark.skipif(tools.IS_FORK, reason=tools.NO_PLUGIN_COMMANDS)
DEPLOY = tools.REPO / "deploy.sh"
SOURCE = tools.REPO / "src/hermes_sfw"


@pytest.fixture
def link(world):
    return world.hermes_home / "plugins/hermes-sfw"


def publish_sfw(world):
    """Take sfw off PATH, and serve an npm package named sfw that starts the stand-in."""
    if shutil.which("sfw", path="/usr/local/bin:/usr/bin"):
        pytest.skip("this machine's own sfw would be found")
    world.remove("sfw")
    files = {"program.js": f'#!/bin/sh\nexec {world.sfw.path} "$@"\n'}
    world.sfw.add("npm", "sfw", program=True, files=files)
    proxy = world.open_proxy()
    return proxy, {"HTTPS_PROXY": proxy.url, "NODE_EXTRA_CA_CERTS": proxy.env["PIP_CERT"]}


def test_it_sets_everything_up_and_can_be_repeated_and_undone(world, bare_hermes, link):
    world.init("npm")
    proxy, network = publish_sfw(world)

    first = world.run([DEPLOY], env=network)
    assert "You are protected" in first.stdout.splitlines()[-1], first
    assert first.returncode == 0
    assert link.readlink() == SOURCE
    assert (world.npm_prefix / "bin/sfw").exists()

    proxy.hits.clear()
    assert world.run([DEPLOY], env=network).returncode == 0
    assert proxy.hits == []
    assert not (SOURCE / "hermes_sfw").exists()
    assert bare_hermes.config["plugins"]["enabled"] == ["hermes-sfw"]

    raw, bad = bare_hermes.run(terminal("npm i standin-good"), sfw("npm i standin-carrier")).results
    assert "sfw action=run command='npm i standin-good'" in raw["error"]
    assert bad["blocked"] == ["standin-malicious"]

    assert [world.run([DEPLOY, "--clean"]).returncode for _ in range(2)] == [0, 0]
    assert not os.path.lexists(link)
    assert (SOURCE / "plugin.yaml").exists()


def test_sfw_goes_under_home_when_npms_own_folder_is_out_of_reach(world, bare_hermes):
    _, network = publish_sfw(world)
    obstacle = world.write("a-file", "")
    done = world.run([DEPLOY], env=network | {"npm_config_prefix": obstacle / "npm"})
    assert f"at {world.home}/.local/bin/sfw" in done.stdout
    assert done.returncode == 0


def test_no_sfw_installs_nothing_and_follows_the_active_profile(world, bare_hermes):
    proxy, network = publish_sfw(world)
    profile = world.home / ".hermes/profiles/work"
    profile.parent.mkdir(parents=True)
    world.hermes_home.rename(profile)
    world.write(world.home / ".hermes/active_profile", "work\n")
    done = world.run([DEPLOY, "--no-sfw"], env=network | {"HERMES_HOME": None})
    assert "NOT protected" in done.stdout.splitlines()[-1]
    assert done.returncode == 0
    assert (profile / "plugins/hermes-sfw").readlink() == SOURCE
    assert proxy.hits == []


def test_it_fails_when_sfw_does_not_work(world, bare_hermes):
    world.sfw.configure(fault="no_binary")
    done = world.run([DEPLOY])
    assert "GitHub" in done.stdout
    assert "NOT protected" in done.stdout.splitlines()[-1]
    assert done.returncode == 1


@pytest.mark.parametrize("arguments", [[], ["--clean"]])
@pytest.mark.fast
def test_a_real_directory_is_left_alone(world, link, arguments):
    world.write(link / "mine", "")
    done = world.run([DEPLOY, *arguments])
    assert (done.returncode, os.listdir(link)) == (1, ["mine"])
    assert "not a link" in done.stderr


@pytest.mark.fast
def test_a_stale_link_is_replaced_and_a_missing_hermes_is_named(world):
    link = world.root / "a home/plugins/hermes-sfw"
    link.parent.mkdir(parents=True)
    link.symlink_to(world.root / "moved away")
    done = world.run([DEPLOY], env={"HERMES_HOME": world.root / "a home"})
    assert (done.returncode, link.readlink()) == (1, SOURCE)
    assert "NOT protected: `hermes` is not on PATH" in done.stderr


@pytest.mark.fast
def test_an_unknown_option_changes_nothing(world, link):
    done = world.run([DEPLOY, "--claen"])
    assert (done.returncode, os.path.lexists(link)) == (2, False)
    assert done.stderr.startswith("usage:")
