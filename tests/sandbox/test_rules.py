"""The sandbox's rules, as Landlock's grants and as a profile for macOS."""

import itertools
import os
import random
import sys

import pytest

from hermes_sfw.config import SFWConfig
from hermes_sfw.profile import Profile
from hermes_sfw.sandbox import macos, proof
from hermes_sfw.sandbox.homes import Homes
from hermes_sfw.sandbox.rings import Needs, Ring, Who
from hermes_sfw.sandbox.rules import Level, PathRules, is_within, parents, real

pytestmark = pytest.mark.fast


@pytest.mark.parametrize("seed", range(10))
def test_the_grants_give_each_file_just_what_its_rule_says(tmp_path, seed):
    chance = random.Random(seed)
    folders = [tmp_path / a / b for a in "abc" for b in ("", "a", "ab")]
    for folder in folders:
        folder.mkdir(exist_ok=True)
        (folder / "file").touch()
    files = [str(folder / "file") for folder in folders]
    chosen = chance.sample([*map(str, folders), *files], 6)
    rules = PathRules({path: chance.choice(list(Level)) for path in chosen})
    grants = list(rules.grants())
    for file in files:
        granted = max(
            (level for path, level in grants if is_within(file, path)), default=Level.NONE
        )
        assert granted == rules.level(file)


@pytest.mark.parametrize("path, above", [("/", []), ("/a/b", ["/a", "/"]), ("//lib", ["//"])])
def test_the_way_up_ends_at_the_top(path, above):
    assert list(parents(path)) == above


@pytest.fixture
def home(tmp_path):
    for name in (
        ".ssh/id_a",
        ".aws/credentials",
        "app/.env",
        "app/.git/config",
        ".hermes/skills/a/b",
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    return str(tmp_path)


def ring_in(home, who, **needs):
    given = Needs(**{kind: [f"{home}/{name}"] for kind, name in needs.items()})
    return Ring(who, Homes([home], f"{home}/.hermes", {}), given)


@pytest.mark.parametrize(
    "who, needs, path, level",
    [
        (Who.MANAGER, {}, ".aws/credentials", Level.NONE),
        (Who.MANAGER, {"writes": ""}, ".ssh/id_a", Level.NONE),
        (Who.MANAGER, {"writes": ".hermes"}, ".hermes/config.yaml", Level.NONE),
        (Who.MANAGER, {"writes": ".hermes/skills/a"}, ".hermes/skills/a/b", Level.WRITE),
        (Who.MANAGER, {"writes": "app"}, "app/.env", Level.WRITE),
        (Who.DEPENDENCY, {"sources": "app"}, "app/package.json", Level.READ),
        (Who.DEPENDENCY, {"sources": "app"}, "app/.env", Level.NONE),
        (Who.DEPENDENCY, {"sources": "app"}, "app/.git/config", Level.NONE),
        (Who.DEPENDENCY, {}, ".cache/pip/a", Level.NONE),
        (Who.DEPENDENCY, {}, ".cache/node-gyp/a", Level.WRITE),
        (Who.DEPENDENCY, {"allowed": ".aws"}, ".aws/credentials", Level.WRITE),
    ],
)
def test_what_each_ring_has(home, who, needs, path, level):
    assert ring_in(home, who, **needs).rules.level(f"{home}/{path}") == level


def test_the_profile_for_macos_has_the_same_rules_in_order(home):
    ring = ring_in(home, Who.DEPENDENCY, sources="app", writes="app/node_modules")
    lines = macos.profile(ring, 4321).splitlines()
    wanted = [
        '(deny file-read-data (subpath "/"))',
        f'(allow file-read-data (subpath "{home}/app"))',
        f'(deny file-write* (subpath "{home}/app"))',
        f'(deny file-read-data (subpath "{home}/app/.env"))',
        f'(allow file-write* (subpath "{home}/app/node_modules"))',
        "(deny network-outbound network-inbound)",
        '(allow network-outbound (remote tcp "localhost:4321"))',
    ]
    assert [line for line in lines if line in wanted] == wanted


def test_on_macos_it_stays_off_until_its_self_test_passes(tmp_path, monkeypatch):
    profile = Profile.current(str(tmp_path))
    monkeypatch.setattr(sys, "platform", "darwin")
    unconfined = tmp_path / "sandbox-exec"
    unconfined.write_text('#!/bin/sh\nshift 2; exec "$@"\n')
    unconfined.chmod(0o755)
    monkeypatch.setattr(macos, "PROGRAM", str(unconfined))
    assert "read the made-up key" in proof.why_it_is_off(profile, strict=False)

    monkeypatch.setattr(proof, "prove", lambda strict: proof.Proof(["files"], ""))
    assert proof.why_it_is_off(profile, strict=False) == ""


@pytest.mark.parametrize(
    "given, paths",
    [
        ("~/My Tools, /opt/a", ("~/My Tools", "/opt/a")),
        (["~/a", "/b c"], ("~/a", "/b c")),
        ('["~/a", "/b"]', ("~/a", "/b")),
        ("tools", None),
        ("~/*", None),
    ],
)
def test_the_paths_in_the_setting(given, paths):
    config = SFWConfig(sandbox_allow=given)
    assert (config.sandbox_allow, bool(config.problems)) == (paths or (), paths is None)


@pytest.mark.skipif("EXPECT_SANDBOX" not in os.environ, reason="tests/sandbox covers Linux")
@pytest.mark.parametrize("strict", [False, True])
def test_the_self_test_passes_on_this_system(strict):
    assert proof.prove(strict).fault == ""


def test_real_paths_are_those_of_the_standard_library(tmp_path):
    (tmp_path / "a/b").mkdir(parents=True)
    for link, target in {"up": "a/b", "a/gone": "nowhere", "a/b/back": ".."}.items():
        (tmp_path / link).symlink_to(target)
    parts = ["a", "b", "up", "gone", "back", "new", "", ".", ".."]
    paths = [f"{tmp_path}/{'/'.join(each)}" for each in itertools.product(parts, repeat=3)]
    assert [path for path in paths if real([path]) != [os.path.realpath(path)]] == []
