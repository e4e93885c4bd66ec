import json

import pytest

from tests.cli.front import state


def test_each_decision_comes_with_its_reason_and_nothing_runs(world, call):
    wanted = {
        "touch ran": ("allow", "downloads nothing"),
        "node setup.js": ("allow", "no download is visible"),
        "npm ls | wc -l": ("allow", "downloads nothing"),
        "cd app && npm ci": ("route", "`npm ci`"),
        "gem install six": ("allow", "not checked"),
        "npm install express": ("redirect", "`npm install`"),
        "touch ran; npx cowsay $(touch ran)": ("route", "`npx`"),
        "sudo npm install -g express": ("deny", "another user"),
    }
    for text, (decision, reason) in wanted.items():
        code, output = call("explain", "--json", text)
        report = json.loads(output)
        assert (code, report["decision"]) == (0, decision)
        assert reason in report["reason"]
        assert ("command" in report) == (decision == "route")
        assert call("explain", text)[1].startswith(f"{decision}: {report['reason']}\n")
    assert not (world.project / "ran").exists()
    assert not state(world).exists()
    assert world.sfw.calls == []


@pytest.mark.slow
def test_the_routed_command_is_one_that_works(world, call):
    world.init("npm")
    command = json.loads(call("explain", "true; npm i standin-good", "--json")[1])["command"]
    assert command.startswith("true; ") and command.endswith(" exec -- npm i standin-good")
    world.run(command, check=True)
    assert world.find("standin-good", "node_modules/..")
    assert world.raw_hosts == []


def test_words_without_quotes_are_one_command(call):
    shown = "redirect: `npm install` is a dependency operation\nsfw action=run command='npm i a'\n"
    assert call("explain", "npm", "i", "a") == (0, shown)


def test_it_follows_the_settings(world, call):
    world.env["HERMES_SFW_GUARD"] = "route"
    assert call("explain", "npm ci")[1].startswith("route: ")
    world.env["HERMES_SFW_TIMEOUT"] = "soon"
    assert "`timeout`" in call("explain", "npm ci")[1]


def test_no_escape_gets_through(call):
    output = call("explain", "npx a '\x1b[2J\u202e'")[1]
    assert output.endswith("npx a '\\x1b[2J\\u202e'\n")
