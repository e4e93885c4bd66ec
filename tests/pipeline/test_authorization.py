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
def test_an_offline_probe_does_not_install_a_denied_package(world, monkeypatch):
    project = (world.init("pypi") / "pyproject.toml").read_text()
    world.write("pyproject.toml", project.replace("[]", '["standin-good"]'))
    host = Host(world, monkeypatch)
    assert verdict(host.terminal("uv run python -V")) == "clean"
    shutil.rmtree(world.project / ".venv")
    monkeypatch.setenv("HERMES_SFW_DENY_PACKAGES", "standin-good")
    result = host.terminal("uv run python -V")
    assert verdict(result) == "refused" and "deny_packages" in result["sfw"]["error"]
    assert world.find("standin-good", under=".") == []


@pytest.mark.parametrize("denied", [False, True])
@pytest.mark.slow
def test_a_projects_own_yarn_runs_only_behind_the_firewall(world, run, denied):
    real, seen = tools.programs("yarn4")[0].resolve(), world.root / "seen"
    own = world.write("yarn-4.18.1.cjs", OWN_YARN % (json.dumps(str(seen)), json.dumps(str(real))))
    world.write(".yarnrc.yml", f"yarnPath: {own.name}\n")
    world.write("package.json", json.dumps({"dependencies": {"standin-good": "1.0.0"}}))
    world.env["DEPLOY_TOKEN"] = "not for a question"
    result = run("yarn install", config={"deny_packages": "standin-good" if denied else ""})
    runs = [json.loads(line) for line in seen.read_text().splitlines()] if seen.exists() else []
    if denied:
        assert (result.verdict, runs) == ("refused", [])
    else:
        assert result.installed == ["standin-good"]
        assert runs == [{"argv": ["install"], "firewalled": True}]


def test_a_question_to_a_manager_carries_no_secret(world, run):
    world.write(
        world.bin / "yarn", '#!/bin/sh\necho "$1 $DEPLOY_TOKEN" >>seen\necho 1.22.0\n', True
    )
    world.env["DEPLOY_TOKEN"] = "not for a question"
    run("yarn install")
    assert (world.project / "seen").read_text().splitlines() == ["--version withheld", "install "]
