import json
import shutil

import pytest

from hermes_sfw.cli import doctor
from hermes_sfw.cli.live import SELF_CHECK
from hermes_sfw.policy.locks import Locks
from hermes_sfw.profile import Profile
from tests.cli.front import cli, log_of, state
from tests.support import tools
from tests.support.world import DEFAULT_TOOLS

PLACEHOLDER = ("npm", "lodahs", "0.0.1-security")


def only(world, *names):
    """Asking every manager takes seconds, so most tests keep few or none."""
    world.remove(*(path.name for path in world.bin.iterdir() if path.name not in ("sfw", "hermes")))
    world.use(*names)
    for name in ("sh", "env", "bash", "openssl"):
        (world.bin / name).symlink_to(shutil.which(name))
    world.env["PATH"] = str(world.bin)


def read(code, output):
    report = json.loads(output)
    failed = [check for check in report["checks"] if check["status"] == "FAIL"]
    assert (code, report["protected"]) == ((1, False) if failed else (0, True))
    assert all(c["repair"] for c in report["checks"] if c["status"] in ("FAIL", "WARN"))
    checks = {}
    for check in report["checks"]:
        line = "{status} {detail} {repair}".format(**check).strip()
        checks[check["name"]] = f"{checks.get(check['name'], '')}\n{line}".strip()
    return checks


@pytest.fixture
def examine(hermes, world):
    """The checks by name, from a process of Hermes's own Python."""
    only(world)

    def run(**env):
        done = cli(world, "doctor", "--json", python=hermes.python, env=env)
        return read(done.returncode, done.stdout)

    return run


@pytest.fixture
def checks(world, call):
    """The same in this process, which has no Hermes."""
    only(world)
    return lambda *words: read(*call("doctor", "--json", *words))


def test_a_sound_machine_passes_every_check_live(hermes, world):
    world.use(*DEFAULT_TOOLS, "pdm", "pipenv", "poetry")
    world.sfw.add(*PLACEHOLDER, verdict="malicious")
    log_of(world).append({})
    done = hermes.cli(
        "sfw", "doctor", "--live", env={"HTTPS_PROXY": None, "YARN_HTTPS_PROXY": None}
    )
    *lines, last = done.stdout.splitlines()
    names = "plugin copies hooks hermes settings sfw relay bun cargo npm pdm pip pipenv pipx pnpm"
    names += " poetry uv yarn sources sandbox guard log"
    assert [line.split(":")[0] for line in lines] == [
        f"PASS  {n}" for n in f"{names} live ask".split()
    ]
    assert (done.returncode, last) == (0, "You are protected, as far as these checks show.")
    assert world.sfw.commands == [list(SELF_CHECK), ["npm", "--version"]]
    assert (log_of(world).verify().records, (state(world) / "locks").exists()) == (1, False)


def test_a_plugin_that_hermes_does_not_load(hermes, examine):
    folder = hermes.home / "plugins/hermes-sfw"
    assert examine(HERMES_SAFE_MODE="1")["plugin"].endswith("Unset HERMES_SAFE_MODE.")
    (folder / "__init__.py").write_text("raise ImportError('half a copy')")
    found = examine()
    assert found["plugin"].startswith("FAIL Hermes could not load it: half a copy")
    assert "hooks" not in found
    hermes.configure({"plugins": {"enabled": []}})
    assert examine()["plugin"] == "FAIL it is not enabled Run `hermes plugins enable hermes-sfw`."
    shutil.rmtree(folder)
    assert examine()["plugin"].startswith("FAIL it is not installed")


def test_a_package_of_the_same_name_shadows_the_plugin(hermes, world, examine):
    site = hermes.venv / tools.SITE_PACKAGES
    world.write(site / "other/__init__.py", "def register(ctx): pass\n")
    world.write(site / "other-1.dist-info/METADATA", "Name: other\nVersion: 1\n")
    points = "[hermes_agent.plugins]\nhermes-sfw = other\n"
    world.write(site / "other-1.dist-info/entry_points.txt", points)
    found = examine()
    if tools.IS_FORK:  # later versions prefer the folder
        assert f"FAIL {hermes.home}/plugins/hermes-sfw shadows {site}/other" in found["copies"]
        return
    assert found["copies"].startswith(f"FAIL {site}/other shadows {hermes.home}/plugins/hermes-sfw")
    assert found["hooks"].startswith("FAIL not registered: pre_tool_call, tool_request")


def test_a_backup_beside_the_plugin_shadows_it(hermes, examine):
    folder = hermes.home / "plugins/hermes-sfw"
    shutil.copytree(folder, f"{folder}.old")
    assert examine()["copies"].startswith(f"FAIL {folder}.old shadows {folder} ")


def test_it_sees_what_hermes_would_start_with(hermes, world, examine):
    hermes.settings(timeout="soon")
    hermes.use_ssh(world)
    world.write(hermes.home / ".env", "A=1\nexport HERMES_SFW_ENFORCE_DIRECT='off' # for now\n")
    found = examine()
    assert found["settings"].startswith("FAIL the setting `timeout`")
    assert "\nFAIL the guard is off" in found["settings"]
    assert found["backend"].startswith("WARN the terminal runs in ssh")


def test_what_did_not_run_does_not_pass(world, checks):
    del world.env["HTTPS_PROXY"], world.env["YARN_HTTPS_PROXY"]
    found = checks()
    assert {name: line[:4] for name, line in found.items()} == {
        "plugin": "FAIL",
        **dict.fromkeys(("settings", "sfw", "relay", "sandbox", "guard"), "PASS"),
        **dict.fromkeys(("managers", "log", "live"), "SKIP"),
    }


def test_faults_of_sfw(world, checks):
    world.sfw.configure(version="1.15.0")
    assert checks()["sfw"].startswith("WARN 1.15.0")
    world.sfw.configure(version="1.15.2")
    assert checks()["sfw"].startswith("FAIL 1.15.2")
    world.sfw.configure(fault="no_binary")
    assert checks()["sfw"].startswith("FAIL sfw's launcher has no binary")
    world.env["HERMES_SFW_SFW_BIN"] = str(world.root / "absent")
    assert checks()["sfw"].startswith("FAIL sfw was not found")


@pytest.mark.slow
def test_proxies_and_mirrors(world, checks):
    world.use("node", "npm")
    world.write(
        world.home / ".npmrc",
        "registry=https://bob:s3cr3t@mirror.example/\nhttps-proxy=http://bob:s3cr3t@proxy.example\n"
        "cafile=/absent.pem\n",
    )
    found = checks()
    assert found["mirror"].startswith("FAIL nothing is checked, since mirror.example")
    assert "`mirrors: [mirror.example]`" in found["mirror"]
    assert found["proxy"].startswith("FAIL") and ".npmrc leads around sfw" in found["proxy"]
    assert "WARN installs run without HTTPS_PROXY" in found["proxy"]
    assert found["cafile"].startswith("WARN")
    assert "sources" not in found and "s3cr3t" not in str(found)
    world.env["HERMES_SFW_MIRRORS"] = "mirror.example"
    assert checks()["mirror"].startswith("PASS")


@pytest.mark.slow
def test_a_setting_that_a_manager_cannot_enforce(world, checks):
    world.use("uv", "cargo")
    world.env["HERMES_SFW_INSTALL_SCRIPTS"] = "false"
    found = checks()
    assert found["uv"].endswith("with isolated_cache, install_scripts")
    assert found["cargo"].startswith("WARN") and "enforce your install_scripts" in found["cargo"]


def test_a_guard_that_decides_wrongly(checks, monkeypatch):
    monkeypatch.setattr(doctor, "EXAMPLES", [("ls", "deny")])
    assert checks()["guard"].startswith("FAIL it decides wrongly on: ls")


def test_a_broken_chain_a_lock_and_alerts_with_no_sender(world, checks):
    world.write(state(world) / "audit.jsonl", "{}\n")
    Locks(Profile.current(str(world.hermes_home))).add("evil")
    world.env["HERMES_SFW_ALERT_TARGET"] = "telegram"
    found = checks()
    assert found["log"].startswith("FAIL the chain breaks: line 1 was edited")
    assert found["lockdown"].startswith("WARN blocked as malware: evil")
    assert found["alerts"].startswith("WARN")


def test_a_check_that_breaks_off_fails_and_the_rest_run(world, checks):
    (state(world) / "audit.jsonl").mkdir(parents=True)
    found = checks()
    assert found["log"].startswith("FAIL the check broke off")
    assert "live" in found


@pytest.mark.parametrize("verdict, fault", [("fine", None), ("malicious", "api_error")])
@pytest.mark.slow
def test_live_fails_when_the_placeholder_gets_through(world, checks, verdict, fault):
    world.use("node", "npm")
    world.sfw.add(*PLACEHOLDER, verdict=verdict)
    world.sfw.configure(fault=fault)
    assert checks("--live")["live"].startswith("FAIL `npm pack lodahs@0.0.1-security` was not")


@pytest.mark.slow
def test_live_fails_when_sfw_does_not_judge_our_own_requests(world, checks):
    world.use("node", "npm")
    world.sfw.add(*PLACEHOLDER, verdict="malicious")
    world.sfw.configure(fault="managers_only")
    found = checks("--live")
    assert (found["live"][:4], found["ask"][:4]) == ("PASS", "FAIL")


@pytest.mark.slow
@pytest.mark.parametrize("fault, said", [("untrusted_ca", "do not get along"), ("bare_403", "not")])
def test_live_fails_clearly_when_sfw_refuses_the_relay(world, checks, fault, said):
    world.use("node", "npm")
    world.sfw.add(*PLACEHOLDER, verdict="malicious")
    world.sfw.configure(fault=fault)
    live = checks("--live")["live"]
    assert live.startswith("FAIL") and said in live and "`relay: false`" in live


def test_a_ledger_that_cannot_be_read(world, checks):
    world.write(state(world) / "ledger.sqlite", "not a database, but long enough to be read")
    assert checks()["ledger"].startswith("FAIL")


def test_live_fails_when_it_cannot_run(checks):
    assert "npm: command not found" in checks("--live")["live"]
