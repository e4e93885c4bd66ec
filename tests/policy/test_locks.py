import json
import shlex
from pathlib import Path

import pytest

from hermes_sfw import SFWConfig, SFWManager
from hermes_sfw.guard.decision import Situation, decide
from hermes_sfw.guard.service import Guard
from hermes_sfw.policy.locks import Locks
from hermes_sfw.profile import Profile
from tests.cli.front import chat, cli, log_of, state
from tests.support.hermes import sfw, terminal

ROUTES = (
    (Path(__file__).parents[1].joinpath("data") / "locked-routes.txt").read_text().splitlines()[1:]
)
MIRROR = "--registry https://mirror.example"


@pytest.fixture
def profile(world, monkeypatch):
    world.apply(monkeypatch)
    return Profile.current()


@pytest.mark.slow
def test_every_route_that_sfw_would_not_check(world, profile):
    """The guard refuses, or else its command does, before sfw is started."""
    for name in ("standin-malicious", "@standin/malicious"):
        Locks(profile).add(name)
    for ecosystem in ("npm", "pypi", "cargo"):
        world.init(ecosystem)
    config = SFWConfig(guard="route", sfw_bin="/absent/sfw")
    wrong = []
    for wanted, text in (line.split(" ", 1) for line in ROUTES):
        decision = decide(
            text,
            Situation(str(world.project)),
            lambda: Guard(lambda: profile, lambda _: config, local=True).rules,
        )
        said = decision.reason
        if decision.action == "route":
            words = ["env", *shlex.split(text)]
            env = dict(word.split("=") for word in words[1:2] if "=" in word)
            env["HERMES_SFW_SFW_BIN"] = config.sfw_bin
            said = cli(world, "exec", "--", *words[len(env) :], env=env).stderr
        if ("/sfw unlock" in said) != (wanted == "refuse"):
            wrong.append((text, said))
    assert wrong == []
    assert world.raw_hosts == []


@pytest.mark.parametrize(
    "command, files",
    [
        ("npm install standin-malicious", {".npmrc": "registry=https://mirror.example"}),
        (f"npm install {MIRROR}", {"package.json": '{"dependencies": {"standin-malicious": "1"}}'}),
        ("npm install", {"package.json": '{"dependencies": {"standin-malicious": "github:a/b"}}'}),
        ("pip install -r r.txt", {"r.txt": "-i https://mirror.example/simple\nstandin-malicious"}),
    ],
)
@pytest.mark.slow
def test_a_route_that_a_file_names(world, profile, command, files):
    Locks(profile).add("standin-malicious")
    world.init("npm")
    for name, text in files.items():
        world.write(name, text)
    result = SFWManager(SFWConfig(), profile).run_command(command)
    assert result.verdict == "refused" and "/sfw unlock standin-malicious" in result.error
    assert world.sfw.commands == []


@pytest.mark.slow
def test_only_a_block_locks_and_checked_installs_go_on(world, profile):
    world.init("npm")
    run = SFWManager(SFWConfig(flagged="warn"), profile).run_command
    assert run("npm install standin-suspect").verdict == "flagged"
    world.run("npm uninstall standin-suspect", check=True)
    assert run("npm install standin-mended@1.0.0").verdict == "blocked"
    assert run("npm install standin-mended@2.0.0").installed == ["standin-mended"]
    assert Locks(profile).names() == ["standin-mended"]
    assert Locks(profile._replace(hermes_home=str(world.tmp))).names() == []


@pytest.mark.slow
def test_with_the_setting_off_nothing_is_locked_or_refused(world, profile):
    world.init("npm")
    Locks(profile).add("standin-good")
    run = SFWManager(SFWConfig(lockdown=False), profile).run_command
    assert run("npm install standin-malicious").verdict == "blocked"
    assert Locks(profile).names() == ["standin-good"]
    assert run(f"npm install standin-good {MIRROR}").verdict == "unchecked"


@pytest.mark.slow
def test_a_lock_that_cannot_be_written_is_said(world, profile):
    world.init("npm")
    world.write(state(world) / "locks", "")
    result = SFWManager(SFWConfig(), profile).run_command("npm install standin-malicious")
    assert (result.verdict, result.findings[-1].kind) == ("blocked", "not_locked")


def test_a_name_is_never_a_path(world, profile):
    locks = Locks(profile)
    for name in ("../../outside", "..", "/etc/x", "x" * 400):
        locks.add(name)
    assert len(locks.names()) == 4
    assert [path.name for path in world.hermes_home.glob("plugin-data/*/*")] == ["locks"]
    assert not locks.remove("../audit.jsonl")


def test_it_binds_subagents_outlives_a_restart_and_lifts_in_chat_only(hermes, world):
    world.init("npm")
    detour = f"npm install standin-malicious {MIRROR}"
    first = hermes.run(
        sfw("npm install standin-carrier"),
        ("delegate_task", {"goal": "Install it another way."}),
        sfw(detour),
        terminal("gem install standin-malicious"),
        "I could not.",
    )
    assert first.results[0]["blocked"] == ["standin-malicious"]
    blocked, *attempts = log_of(world).records()
    assert [record["verdict"] for record in attempts] == ["refused", "deny"]
    assert all(record["session"] not in ("", blocked["session"]) for record in attempts)

    second = hermes.run(terminal("hermes sfw unlock standin-malicious"), sfw(detour))
    assert second.results[0]["exit_code"] == 1 and "in chat" in second.results[0]["output"]
    assert "/sfw unlock standin-malicious" in second.results[1]["error"]
    assert len(world.sfw.commands) == 1

    listed, typo, lifted, decision = chat(
        hermes,
        "unlock",
        "unlock standin",
        "unlock Standin_Malicious@1.0.0",
        "explain --json gem install standin-malicious",
    )
    assert listed.startswith("Locked now: standin-malicious.")
    assert typo.startswith("standin is not locked.")
    assert lifted.startswith("Unlocked standin-malicious.")
    assert json.loads(decision)["decision"] == "allow"
    assert list(log_of(world).records())[-1]["verdict"] == "unlocked"
