"""Commands that look like plain runs, and download because of the project that they run in."""

import json

import pytest

from tests.guard.labelled import judge, label
from tests.hermes.host import Host, verdict

SCRIPT = """#!/usr/bin/env -S uv run --script
# /// script
# dependencies = ["{}"]
# ///
print("ran")
"""


@pytest.fixture
def host(world, monkeypatch):
    return Host(world, monkeypatch)


def project(world, *dependencies, **fields):
    manifest = {"name": "app", "version": "1.0.0", **fields}
    manifest["dependencies"] = dict.fromkeys(dependencies, "1.0.0")
    world.write("package.json", json.dumps(manifest))


def assert_blocked(world, result, name="standin-malicious"):
    assert (verdict(result), result["sfw"]["blocked"]) == ("blocked", [name]), result
    assert (world.find(name), world.raw_hosts) == ([], [])


@pytest.mark.parametrize("command", ["pnpm test", "pnpm run test", "pnpm exec true"])
def test_pnpm_12_installs_before_it_runs(world, host, command):
    world.use("pnpm12")
    project(world, "standin-malicious", scripts={"test": "true"})
    assert_blocked(world, host.terminal(command))


def test_pnpm_12_runs_outside_and_then_needs_no_sfw(world, host):
    world.use("pnpm12")
    project(world, "standin-good", scripts={"test": 'echo "[$SSL_CERT_FILE]"'})
    first = host.terminal("pnpm test")
    assert (first["output"], first["sfw"]["installed"]) == ("[]\n", ["standin-good"])
    world.remove("sfw")
    again = host.terminal("pnpm test")
    assert (again["output"], again["exit_code"], verdict(again)) == ("[]\n", 0, None)
    for built_in in ("pnpm list", "pnpm show standin-good"):
        assert label(judge(built_in, world.project)) == "allow"


def test_pnpm_10_installs_nothing_before_it_runs(world, host):
    project(world, "standin-good", scripts={"test": "true"})
    result = host.terminal("pnpm test")
    assert (result["exit_code"], world.sfw.calls, world.raw_hosts) == (0, [], [])
    assert verdict(host.terminal("pnpm install")) == "clean"
    assert label(judge("pnpm test", world.project)) == "allow"


@pytest.mark.parametrize("command", ["bun app.js", "bun -e 'require(\"standin-malicious\")'"])
def test_bun_fetches_imports_where_there_is_no_node_modules(world, host, command):
    world.use("bun")
    world.write("app.js", 'import "standin-malicious";')
    world.write("plain.js", 'import fs from "fs"; import "./x.js"; import "node:os";')
    assert_blocked(world, host.terminal(command))
    assert label(judge("bun plain.js", world.project)) == "allow"
    (world.project / "node_modules").mkdir()
    assert label(judge(command, world.project)) == "allow"


def test_yarn_4_installs_when_it_rebuilds(world, host):
    world.use("yarn4")
    project(world, "standin-malicious")
    world.write(".yarnrc.yml", "")
    world.write("yarn.lock", "")
    assert_blocked(world, host.terminal("yarn rebuild"))


def test_a_runner_in_the_first_line_of_a_script(world, host):
    world.write("bad.py", SCRIPT.format("standin-malicious-tool"), executable=True)
    world.write("good.py", SCRIPT.format("standin-good"), executable=True)
    assert_blocked(world, host.terminal("./bad.py"), "standin-malicious-tool")
    assert verdict(host.terminal("./good.py")) == "clean"
    world.remove("sfw")
    assert host.terminal("./good.py")["output"] == "ran\n"


@pytest.mark.parametrize(
    "hook, command",
    [("prepack", "npm pack"), ("preversion", "npm version patch"), ("prestart", "npm restart")],
)
def test_hooks_of_npms_own_commands(world, host, hook, command):
    project(world, scripts={hook: "npm i standin-malicious", "start": "true"})
    assert_blocked(world, host.terminal(command))


def test_pnpm_12_in_a_workspace_and_in_nested_scripts(world, host):
    world.use("pnpm12")
    project(world, scripts={"all": "pnpm --filter web run print"})
    world.write("pnpm-workspace.yaml", "packages:\n  - web\n")
    member = {"name": "web", "dependencies": {"standin-good": "1.0.0"}}
    member["scripts"] = {"print": "echo printed"}
    world.write("web/package.json", json.dumps(member))
    assert "standin-good" in host.terminal("pnpm --filter web print")["sfw"]["installed"]
    world.remove("sfw")
    result = host.terminal("pnpm run all")
    assert ("printed" in result["output"], result["exit_code"], world.raw_hosts) == (True, 0, [])
