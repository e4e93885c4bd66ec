"""npm 12 rejects unknown flags, and runs no dependency's script unless that is approved."""

import json
import re

import pytest

from tests.hermes.host import verdict
from tests.support.hermes import terminal

STRICT = {
    "min_release_age": "7d",
    "min_release_age_exclude": "standin-leaf",
    "install_scripts": False,
    "unchecked": "block",
}


@pytest.fixture(autouse=True)
def npm12(world):
    world.use("npm12", "pnpm12")
    manifest = {"name": "app", "version": "1.0.0", "scripts": {"test": "echo tested"}}
    world.write("package.json", json.dumps(manifest))
    world.write(".npmrc", "strict-npmrc=true\n")


@pytest.mark.parametrize("settings", [{}, STRICT], ids=["default", "strict"])
def test_it_knows_all_that_we_add(world, host, settings):
    world.write("setup.sh", "npm install standin-good\n")
    plugin = host(**settings)
    for command in (
        *("npm install standin-fresh standin-parent", "npm cit", "npm install -g standin-leaf"),
        *("npx -y standin-tool", "npm create -y standin", "bash setup.sh", "npm rm standin-good"),
    ):
        result = plugin.terminal(command)
        assert (verdict(result), result["exit_code"]) == ("clean", 0), (command, result)
        assert "Unknown" not in result["output"] + result["stderr"], (command, result)

    installed = json.loads((world.project / "node_modules/standin-fresh/package.json").read_text())
    assert installed["version"] == "1.0.0"


def test_a_script_runs_once_it_is_approved_and_gets_no_secret(world, host):
    world.env["MY_TOKEN"] = "made-up"
    plugin = host()
    result = plugin.terminal("npm install standin-snoop")
    assert (verdict(result), world.sfw.ran("standin-snoop")) == ("clean", False), result
    assert "npm install-scripts approve" in result["stderr"]

    result = plugin.terminal("npm install-scripts approve standin-snoop && npm rebuild")
    assert (verdict(result), result["exit_code"]) == ("clean", 0), result
    assert "MY_TOKEN" not in world.sfw.environment_of("standin-snoop")


def test_our_setting_outranks_an_approval(world, host):
    command = "npm install --dangerously-allow-all-scripts standin-snoop"
    result = host(install_scripts=False).terminal(command)

    assert (verdict(result), world.sfw.ran("standin-snoop")) == ("clean", False), result


def test_a_patch_can_be_made(world, host):
    plugin = host()
    result = plugin.terminal("npm install standin-good && npm patch add standin-good")
    folder = re.search(r"npm patch commit (\S+)", result["output"])[1]
    result = plugin.terminal(f"echo '// ours' >> {folder}/index.js && npm patch commit {folder}")

    assert (verdict(result), result["exit_code"]) == ("clean", 0), result
    assert "// ours" in (world.project / "node_modules/standin-good/index.js").read_text()


@pytest.mark.parametrize(
    "arguments, advice",
    [("URL", "allow-remote"), ("--no-such-flag standin-good", "spelled out")],
)
def test_its_own_refusals_are_explained(world, host, arguments, advice):
    url = world.sfw.url("npm", "standin-good")
    result = host().terminal(f"npm install {arguments.replace('URL', url)}")

    assert result["exit_code"] and advice in result["sfw"]["advice"], result
    assert "doctor" not in result["sfw"]["advice"]


def test_the_closed_door_stops_it(world, hermes):
    hermes.settings(unchecked="block")
    world.write("hidden.js", "require('child_process').execSync('np' + 'm install standin-good')")
    (result,) = hermes.run(terminal("node hidden.js")).results

    assert (verdict(result), world.find("standin-good")) == ("refused", []), result
