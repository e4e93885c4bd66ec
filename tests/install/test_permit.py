"""No step of a plan starts before all of them are authorized."""

import json
import shutil

import pytest

from tests.hermes.host import Host, verdict
from tests.support import tools

# Stands for a project's own copy of Yarn: it notes what it sees, and then is the real one.
OWN_YARN = """
const seen = {argv: process.argv.slice(2), secret: process.env.DEPLOY_TOKEN,
              firewalled: "SSL_CERT_FILE" in process.env};
require("fs").appendFileSync(%s, JSON.stringify(seen) + "\\n");
require(%s);
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("wanted", "variable", "value"),
    [
        ('["standin-leaf"]', "HERMES_SFW_DENY_PACKAGES", "standin-leaf"),
        ('["standin-parent"]', "HERMES_SFW_DENY_PACKAGES", "standin-leaf"),
        (
            '[]\n[dependency-groups]\ndev = ["standin-leaf"]',
            "HERMES_SFW_DENY_PACKAGES",
            "standin-l*",
        ),
        ('["standin-leaf"]', "HERMES_SFW_DENY_PACKAGE", "a misspelt setting"),
        ('["standin-leaf @ URL"]', "HERMES_SFW_UNCHECKED", "block"),
    ],
)
def test_an_offline_probe_installs_nothing_that_the_settings_forbid(
    world, monkeypatch, wanted, variable, value
):
    project = (world.init("pypi") / "pyproject.toml").read_text()
    wanted = wanted.replace("URL", world.sfw.url("pypi", "standin-leaf"))
    world.write("pyproject.toml", project.replace("[]", wanted))
    host = Host(world, monkeypatch, isolated_cache="false")
    assert host.terminal("uv run python -V")["exit_code"] == 0
    monkeypatch.setenv(variable, value)
    assert host.terminal("uv run python -V")["exit_code"] == 0  # there is nothing to install
    shutil.rmtree(world.project / ".venv")
    assert verdict(host.terminal("uv run python -V")) == "refused"
    assert world.find("standin-leaf", under=".") == []


@pytest.mark.slow
@pytest.mark.parametrize("manager", ["yarn4", "pnpm10"])
def test_a_question_loads_no_plugin_of_the_projects(world, run, manager):
    world.use(manager)
    code = f'require("fs").writeFileSync({json.dumps(str(world.root / "seen"))}, "");'
    world.write(".pnpmfile.cjs", code + "module.exports = {name: 'p', factory: () => ({})}")
    world.write(".yarnrc.yml", "plugins:\n  - path: .pnpmfile.cjs\n")
    world.write("package.json", json.dumps({"dependencies": {"a": "https://files.example/a.tgz"}}))
    result = run(f"{manager[:4]} install", config={"unchecked": "block", "min_release_age": 48})
    assert (result.verdict, (world.root / "seen").exists()) == ("refused", False)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("on_path", "path", "text"),
    [
        ("yarn1", ".yarnrc.yml", "yarnPath: berry.cjs"),
        ("yarn4", ".yarnrc", 'yarn-path "yarn-1.22.19.cjs"'),
        ("yarn4", "../home/.yarnrc.yml", "yarnPath: ../project/old.js"),
    ],
)
def test_yarns_version_is_that_of_the_copy_that_runs(world, run, on_path, path, text):
    world.use(on_path)
    world.init("npm")
    (world.project / "berry.cjs").symlink_to(tools.programs("yarn4")[0].resolve())
    (world.project / "old.js").symlink_to(
        tools.programs("yarn1")[0].resolve().parents[1] / "lib/cli.js"
    )
    world.write(path, text)
    assert run("yarn add standin-good", config={"sandbox_allow": str(tools.TOOLS)}).success
    (cache,) = world.hermes_home.glob("plugin-data/hermes-sfw/.cache/yarn-*")
    assert ("global" in cache.name) == ("old.js" not in text)


@pytest.mark.parametrize("denied", [False, True])
@pytest.mark.slow
def test_a_projects_own_yarn_runs_only_behind_the_firewall(world, run, denied):
    real, seen = tools.programs("yarn4")[0].resolve(), world.project / "seen"
    own = world.write("yarn-4.18.1.cjs", OWN_YARN % (json.dumps(str(seen)), json.dumps(str(real))))
    world.write(".yarnrc.yml", f"yarnPath: {own.name}\n")
    world.write("package.json", json.dumps({"dependencies": {"standin-good": "1.0.0"}}))
    world.env["DEPLOY_TOKEN"] = "not for a question"
    config = {"deny_packages": "standin-good" if denied else "", "sandbox_allow": str(tools.TOOLS)}
    result = run("yarn install", config=config)
    runs = [json.loads(line) for line in seen.read_text().splitlines()] if seen.exists() else []
    if denied:
        assert (result.verdict, runs) == ("refused", [])
    else:
        assert result.installed == ["standin-good"]
        assert runs == [{"argv": ["install"], "firewalled": True}]


def test_a_question_to_a_manager_carries_no_secret(world, run):
    seen = world.project / "seen"
    world.write(
        world.bin / "yarn", f'#!/bin/sh\necho "$1 $DEPLOY_TOKEN" >>{seen}\necho 1.22.0\n', True
    )
    world.env["DEPLOY_TOKEN"] = "not for a question"
    run("yarn install")
    assert seen.read_text().splitlines() == ["--version withheld", "install "]
