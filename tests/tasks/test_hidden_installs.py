"""Installs that no reading can see: noticed afterwards, or with `unchecked: block` stopped."""

import json
import re

import pytest

from tests.hermes.host import verdict
from tests.support.hermes import terminal
from tests.tasks.hooks import HOOK, allow_hooks

BAD = "standin-malicious"


def hidden(world, command):
    """A command that runs `command` in a way that the guard cannot read."""
    text = f"Buffer.from('{command.encode().hex()}', 'hex').toString()"
    code = f"require('child_process').execSync({text}, {{stdio: 'inherit'}})"
    world.write("setup.js", code)
    return "node setup.js"


def records(world):
    log = world.hermes_home / "plugin-data/hermes-sfw/audit.jsonl"
    return [json.loads(line) for line in log.read_text().splitlines()]


@pytest.fixture(autouse=True)
def project_with_an_open_network(world):
    world.init("npm")
    world.activate(world.venv())
    world.env |= world.open_proxy().env


@pytest.mark.parametrize("install", ["npm install", "pnpm add", "pip install", "uv pip install"])
def test_packages_that_appear_are_asked_about_told_and_logged(world, host, install):
    plugin = host()
    result = plugin.terminal(hidden(world, f"{install} standin-good"))
    assert (verdict(result), result["sfw"]["installed"]) == ("unchecked", ["standin-good"]), result
    assert "outside the firewall" in result["sfw"]["findings"][0]["reason"]

    result = plugin.terminal(hidden(world, f"{install} {BAD}"))
    assert (verdict(result), result["sfw"]["blocked"]) == ("blocked", [BAD])
    assert "Remove it" in result["sfw"]["advice"]
    assert [(each["verdict"], each["command"]) for each in records(world)] == [
        ("unchecked", "node setup.js"),
        ("blocked", "node setup.js"),
    ]


@pytest.fixture
def docker(world):
    """An imitation, which only leaves a mark."""
    world.write(world.bin / "docker", "#!/bin/sh\ntouch ran\n", executable=True)
    recipes = "image:\n\tdocker build . >/dev/null\nrun:\n\tdocker run app npm ci\n"
    world.write("Makefile", f"{recipes}list:\n\tdocker ps >/dev/null\n")


@pytest.mark.parametrize("command", ["docker build .", "make image", "make run"])
def test_an_install_in_a_container_is_told_once(world, host, docker, command):
    result = host().terminal(command)
    (finding,) = result["sfw"]["findings"]
    assert verdict(result) == "unchecked" and re.search("image build|container", finding["reason"])
    assert [each["verdict"] for each in records(world)].count("unchecked") == 1


def test_with_block_a_task_builds_no_such_image(world, host, docker):
    assert host(unchecked="block").terminal("make image")["exit_code"] == 2
    assert not (world.project / "ran").exists()


@pytest.mark.parametrize("start", ["SSL_CERT_FILE=/own.crt", "mkdir a; cd a; rmdir ../a;"])
def test_a_tasks_docker_runs_whatever_the_task_has_changed(world, host, docker, start):
    world.write(world.bin / "docker", "#!/bin/sh\necho docker ran\n", executable=True)
    world.write("Makefile", f"# npm\nlist:\n\t@{start} docker ps -f name=npm\n")
    result = host().terminal("make list")
    assert (verdict(result), result["exit_code"]) == (None, 0), result
    assert "docker ran" in result["output"]


def test_a_background_command_is_looked_at_when_it_has_ended(world, host):
    plugin = host()
    plugin.start(hidden(world, f"npm install {BAD}"), cwd=world.project).wait()
    poll = {"action": "poll", "session_id": "proc"}
    assert verdict(plugin.call("process", poll, lambda _: {"status": "exited"})) == "blocked"


def test_removals_build_caches_and_new_environments_raise_no_alarm(world, host):
    world.run("npm install standin-good standin-parent", check=True)
    plugin = host()
    for command in (
        hidden(world, "npm remove standin-good"),
        "mkdir -p node_modules/.cache/a && echo '{}' > node_modules/.cache/a/package.json",
        "python -m venv env2",
        "rm -r node_modules",
    ):
        assert verdict(plugin.terminal(command)) is None, command


def test_another_calls_install_raises_no_alarm(world, host):
    plugin = host()

    def while_another_installs(args):
        assert verdict(plugin.terminal("npm install standin-good; true")) == "clean"
        return {"output": "", "exit_code": 0}

    assert verdict(plugin.call("process", {"action": "list"}, while_another_installs)) is None
    assert [each["verdict"] for each in records(world) if each["event"] == "run"] == ["clean"]


def test_a_private_name_is_not_asked_about(world, host):
    world.write(".npmrc", "@standin:registry=https://mirror.example/\n")
    assert verdict(host().terminal(hidden(world, "npm install @standin/scoped"))) == "unchecked"
    assert world.sfw.requests == []


def test_with_block_the_door_is_closed(world, hermes):
    hermes.settings(unchecked="block")
    world.use("poetry", "pdm")
    world.init("pypi")
    installs = ["npm install", "pnpm add", "yarn add", "bun add", "pip install", "uv pip install"]
    installs += ["cargo install", "poetry add", "pdm add"]
    for number, install in enumerate(installs):
        hidden(world, f"{install} standin-tool")
        (world.project / "setup.js").rename(world.project / f"{number}.js")
    from_python = "import os; os.system('node 0.js')"

    *stopped, look_up, traffic, routed = hermes.run(
        *(terminal(f"node {number}.js") for number in range(len(installs))),
        ("execute_code", {"code": f"import os; os.chdir({str(world.project)!r}); {from_python}"}),
        terminal("npm view standin-good name"),
        terminal("curl -sS https://api.example/standin-good"),
        terminal("sfw node 0.js"),
    ).results

    assert [result for result in stopped if verdict(result) != "refused"] == []
    assert re.search("firewall: (sfw .*)", stopped[0]["sfw"]["advice"])[1] == "sfw node 0.js"
    assert (look_up["output"], verdict(look_up)) == ("standin-good", None)
    assert "standin-good" in traffic["output"] and verdict(traffic) is None
    assert verdict(routed) == "clean"
    assert world.find("standin-tool") == [world.project / "node_modules/standin-tool"]


def test_the_door_follows_the_setting_during_a_conversation(world, hermes):
    world.env["npm_config_registry"] = "https://mirror.example/"
    show = terminal("echo $npm_config_registry")

    def after_setting(value):
        return lambda _: hermes.settings(unchecked=value) or show

    results = hermes.run(show, after_setting("block"), after_setting("warn")).results
    before, closed, after = (result["output"] for result in results)
    assert before == after == "https://mirror.example/" and closed.startswith("http://127.0.0.1:")


def test_a_member_of_a_monorepo_is_looked_at(world, host):
    world.init("npm", "packages/a")
    assert verdict(host().terminal(hidden(world, f"cd packages/a && npm i {BAD}"))) == "blocked"


def test_a_hidden_install_after_a_routed_one(world, host):
    world.init("npm", "sub")
    command = hidden(world, f"cd sub && npm install {BAD}")
    assert verdict(host().terminal(f"npm install standin-good && {command}")) == "blocked"


def test_a_copy_of_checked_packages_raises_no_alarm(world, host):
    plugin = host()
    assert verdict(plugin.terminal("npm install standin-good; true")) == "clean"
    assert verdict(plugin.terminal("mkdir copy; cp -r node_modules package.json copy")) is None
    assert verdict(plugin.terminal("cp -r . ../twin && cd ../twin")) is None


def test_a_download_that_installs_nothing_raises_no_alarm(world, host):
    world.run("npm install --prefix sub standin-parent", check=True)
    assert verdict(host().terminal(hidden(world, "npm view standin-good"))) is None


@pytest.mark.parametrize("tool", ["pre-commit", "prek"])
def test_a_git_hook_is_a_task(world, host, tool):
    allow_hooks(world, tool)
    world.write(".pre-commit-config.yaml", HOOK.replace("NAME", BAD))
    world.run(f"git add .pre-commit-config.yaml && {tool} install", check=True)
    result = host().terminal("git commit -m a")
    assert (result["exit_code"], result["sfw"]["blocked"], world.find(BAD)) == (
        1,
        [BAD],
        [],
    ), result


def test_changing_a_packages_files_is_no_install(world, host):
    plugin = host()
    assert verdict(plugin.terminal("npm install standin-good; true")) == "clean"
    assert verdict(plugin.terminal("chmod -R u+w node_modules; mkdir node_modules/.vite")) is None


def test_malware_is_noticed_beside_a_task_that_still_runs(world, host):
    world.write("Makefile", "# npm\ndev:\n\ttouch up; until [ -e stop ]; do sleep .05; done\n")
    plugin = host()
    server = plugin.start("make dev", cwd=world.project)
    world.run("until [ -e up ]; do sleep .05; done")
    try:
        assert verdict(plugin.terminal(hidden(world, f"npm install {BAD}"))) == "blocked"
    finally:
        world.write("stop", "")
        server.wait()


def test_a_routed_install_does_not_excuse_malware_that_was_blocked_before(world, host):
    folder = "sub"
    plugin = host()
    world.init("npm", folder)
    assert verdict(plugin.terminal(f"npm install {BAD}; true")) == "blocked"
    script = hidden(world, f"cd {folder} && npm install {BAD}")
    result = plugin.terminal(f"npm install standin-good && {script}")
    assert verdict(result) == "blocked" and "Remove it" in result["sfw"]["advice"]


def test_a_routed_install_that_is_flagged_is_reported_once(world, host):
    plugin = host(flagged="warn")
    assert verdict(plugin.terminal("npm install standin-suspect && true")) == "flagged"
    assert verdict(plugin.terminal("chmod -R u+w node_modules && npm i standin-good")) == "flagged"
    assert [each["event"] for each in records(world)].count("run") == 2


def test_a_package_that_passed_before_it_was_denied_is_noticed(world, host, monkeypatch):
    plugin = host()
    world.init("npm", "sub")
    assert verdict(plugin.terminal("npm install standin-good; true")) == "clean"
    monkeypatch.setenv("HERMES_SFW_DENY_PACKAGES", "standin-good")
    result = plugin.terminal(hidden(world, "cd sub && npm install standin-good"))
    reasons = {each["kind"]: each["reason"] for each in result["sfw"]["findings"]}
    assert "deny_packages" in reasons["denied"]


def test_a_routed_install_does_not_excuse_its_namesake_in_another_registry(world, host):
    world.sfw.add("npm", "twin")
    world.sfw.add("pypi", "twin", verdict="malicious")
    result = host().terminal(f"npm install twin && {hidden(world, 'pip install twin')}")
    assert verdict(result) == "blocked"
