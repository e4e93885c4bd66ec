"""A program under a runner cannot download around the firewall."""

import re

import pytest

from tests.hermes.host import verdict

BAD = "standin-malicious"
STARTER = """#!/usr/bin/env node
const [program, ...words] = require("fs").readFileSync("words.txt", "utf8").split(" ");
process.exit(require("child_process").spawnSync(program, words, {stdio: "inherit"}).status);
"""
RUNNERS = {
    "npx": "npx -y starter",
    "uv run": "uv run --no-project node starter.js",
    "local": "npx local-starter",
}
INSTALLS = ["npm install", "pnpm add", "yarn add", "bun add", "uv pip install"]


def start(world, plugin, runner, command):
    """The guard does not see the command that the runner's program starts."""
    world.write("words.txt", command)
    return plugin.terminal(RUNNERS[runner])


@pytest.fixture(autouse=True)
def starter(world):
    world.init("npm")
    world.activate(world.venv())
    world.sfw.add("npm", "starter", program=True, files={"program.js": STARTER})
    world.write("starter.js", STARTER)
    world.write("node_modules/.bin/local-starter", STARTER, executable=True)


@pytest.mark.parametrize(
    "runner, install",
    [
        ("npx", "npm install"),
        ("npx", "pnpm add"),
        ("npx", "uv pip install"),
        ("uv run", "bun add"),
        ("local", "yarn add"),
        ("local", "npm install"),
        ("npx", ".venv/bin/pip install"),
        ("uv run", "python -m pip install"),
    ],
)
def test_a_manager_that_is_started_by_name_goes_through_the_firewall(world, host, runner, install):
    plugin = host()
    result = start(world, plugin, runner, f"{install} {BAD}")
    assert (verdict(result), world.find(BAD)) == ("blocked", []), result
    result = start(world, plugin, runner, f"{install} standin-good")
    assert (verdict(result), result["exit_code"], world.raw_hosts) == ("clean", 0, []), result
    assert "standin-good" in result["sfw"]["installed"]


@pytest.mark.parametrize(
    "runner, install",
    [
        *(("npx", each) for each in INSTALLS if each != "yarn add"),
        *(("uv run", each) for each in (*INSTALLS, "cargo install")),
    ],
)
def test_any_other_is_stopped_with_a_form_that_works(world, host, runner, install):
    plugin = host()
    result = start(world, plugin, runner, f"{world.bin}/{install} standin-tool")
    assert (verdict(result), world.find("standin-tool"), world.raw_hosts) == (
        "refused",
        [],
        [],
    ), result

    form = re.search("firewall: (sfw .*)", result["sfw"]["advice"])[1]
    result = plugin.terminal(form)
    assert (verdict(result), result["exit_code"]) == ("clean", 0), result
    assert world.find("standin-tool")


def test_the_programs_own_traffic_and_look_ups_are_left_alone(world, host):
    world.env |= world.open_proxy().env
    plugin = host()
    for command in ("curl -sS https://api.example/standin-good", "npm view standin-good name"):
        result = start(world, plugin, "uv run", command)
        assert "standin-good" in result["output"] and verdict(result) is None, result
