"""Finding sfw, and telling what is wrong with it."""

import json
import os

import pytest

from hermes_sfw import SFWConfig, SFWManager
from hermes_sfw.firewall import discovery
from hermes_sfw.firewall.status import status
from hermes_sfw.profile import Profile
from tests.support import canned

WORKS = "#!/bin/sh\necho Socket Firewall Free, version 1.16.0\n"
USUAL = ".local/share/pnpm .local/share/pnpm/bin .local/bin .npm-global/bin .cargo/bin"
NAME = "sfw-under-test"  # so that an sfw in /usr/local/bin does not count


@pytest.fixture
def profile(world):
    return Profile(str(world.hermes_home), str(world.home), world.env["PATH"], "python")


def test_the_order_of_the_search(world, profile):
    folders = [world.bin, *(world.home / name for name in [*USUAL.split(), ".hermes/node/bin"])]
    paths = [world.write(folder / NAME, WORKS, executable=True) for folder in folders]
    assert discovery.find(str(paths[-1]), profile).binary == str(paths[-1])
    for path in paths:
        assert discovery.find(NAME, profile).binary == str(path)
        path.unlink()
    assert discovery.find(NAME, profile).state == "absent"


def test_a_path_turns_discovery_off(world, profile):
    report = status(str(world.root / "nowhere/sfw"), profile)
    assert (report["installed"], report["usable"], report["binary"]) == (False, False, None)
    assert "sfw_bin" in report["cause"]


def test_the_project_supplies_no_sfw(world, profile, monkeypatch):
    monkeypatch.chdir(world.project)
    for folder in (".", "bin", "node_modules/.bin"):
        world.write(f"{folder}/{NAME}", WORKS, executable=True)
    profile = profile._replace(search_path=f":.:bin:{world.project}/node_modules/.bin")
    report = status(NAME, profile)
    assert (report["state"], report["installed"]) == ("absent", False)
    assert "npm i -g sfw" in report["repair"]


@pytest.mark.parametrize(
    ("text", "executable", "cause"),
    [
        (None, True, "links to nothing"),
        (WORKS, False, "not executable"),
        ("", True, "empty"),
        ("#!/gone/node\n", True, "interpreter"),
        ('#!/bin/sh\nexec node  "$basedir/../my store/sfw.mjs" "$@"\n', True, "target"),
        ('#!/bin/sh\nexec /gone/sfw "$@"\n', True, "target"),
        ("#!/bin/sh\nfrom sfw.cli import main\n", True, "PyPI"),
    ],
)
def test_a_broken_shim_is_named_and_skipped(world, profile, text, executable, cause):
    if text is None:
        (world.bin / NAME).symlink_to("gone")
    else:
        world.write(world.bin / NAME, text, executable)
    report = status(NAME, profile)
    assert (report["state"], report["usable"]) == ("broken shim", False)
    assert cause in report["cause"] and "npm i -g sfw" in report["repair"]
    sound = world.write(world.home / ".local/bin" / NAME, WORKS, executable=True)
    assert status(NAME, profile)["binary"] == str(sound)


@pytest.mark.parametrize("pnpm", ["pnpm10", "pnpm12"])
@pytest.mark.slow
def test_a_real_pnpm_shim_that_outlives_its_target(world, profile, pnpm):
    world.use(pnpm)
    home = world.home / ".local/share/pnpm"
    env = {"PNPM_HOME": home, "PATH": f"{world.env['PATH']}:{home}:{home}/bin"}
    world.run("sfw pnpm add -g standin-tool", env=env, check=True)
    assert discovery.find("standin-tool", profile).state == "usable"
    world.run(["rm", "-r", home / "global", home / "store"], check=True)
    assert discovery.find("standin-tool", profile).state == "broken shim"


def test_it_is_found_anew_on_every_call(world, monkeypatch):
    world.apply(monkeypatch)
    manager = SFWManager(SFWConfig(sfw_bin=NAME, relay=False))
    refused = manager.run_command("npm install standin-good")
    assert refused.verdict == "refused" and "npm i -g sfw" in refused.error
    assert world.raw_hosts == []
    path = world.write(world.bin / NAME, WORKS, executable=True)
    assert manager.run_command("npm install standin-good").success
    wanted = {"installed": True, "usable": True, "version": "1.16.0", "binary": str(path)}
    assert manager.status().items() >= (wanted | {"success": True}).items()


def test_the_version_check_gets_no_secrets(world, profile, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "s3cr3t")
    assert status("sfw", profile)["usable"]
    assert "s3cr3t" not in json.dumps(world.sfw.calls)


@pytest.mark.parametrize(
    ("fault", "repair"),
    [("no_binary", "GitHub"), ("cache_denied", "writable"), ("spawn_failure", "reinstall")],
)
def test_a_launcher_with_no_binary(world, profile, fault, repair):
    world.sfw.configure(fault=fault)
    report = status("sfw", profile)
    assert (report["state"], report["installed"]) == ("launcher has no binary", True)
    assert repair in report["repair"]


def test_a_launcher_that_hangs(world, profile):
    canned.script(world, "exec sleep 600")
    assert status("sfw", profile, timeout=0.2)["state"] == "no answer"


def test_the_real_launcher_offline(world, sfw_launcher, monkeypatch):
    world.link(sfw_launcher)
    world.apply(monkeypatch)
    manager = SFWManager()
    assert manager.status()["state"] == "launcher has no binary"
    assert discovery.needs_install("sfw", manager.profile)
    result = manager.run_command("npm install standin-good")
    assert result.verdict == "firewall_error" and "GitHub" in result.advice
    assert os.listdir(world.project) == []
