"""The launcher, between shell scripts that stand in for sfw and for npm."""

import sys

import pytest

from hermes_sfw.firewall import session
from hermes_sfw.install.request import Caller
from tests.cli.front import cli
from tests.install.test_stopping import FAMILY
from tests.install.test_verdicts import BAD, BLOCK
from tests.support import canned


def test_sfw_sees_the_managers_name_and_the_manager_runs_once(world, run):
    canned.with_relay(world, npm='echo "$@" >> ran', before='echo "$@" > told')
    assert run("npm install a").success
    assert (world.project / "told").read_text() == "npm install a\n"
    assert (world.project / "ran").read_text() == "install a\n"


@pytest.mark.parametrize(("line", "verdict"), BAD)
def test_only_sfws_own_words_are_a_verdict(world, run, line, verdict):
    text = world.write("text", line)
    canned.with_relay(world, npm=f"cat {text}; cat {text} >&2")
    result = run()
    assert (result.verdict, result.stdout) == ("clean", line)
    canned.with_relay(world, after=f"cat {text}")
    result = run()
    assert (result.verdict, result.stderr) == (verdict, line)


def test_sfws_key_and_report_are_not_the_managers(world, run):
    world.env["SOCKET_API_KEY"] = "made-up-socket-key"
    show = 'echo "$SOCKET_API_KEY${SFW_JSON_REPORT_PATH:+ report}" >'
    canned.with_relay(world, npm=f"{show} npm", before=f"{show} sfw")
    run()
    seen = [(world.project / name).read_text() for name in ("sfw", "npm")]
    assert seen == ["made-up-socket-key report\n", "\n"]


@pytest.mark.parametrize(
    "before",
    ["unset HTTPS_PROXY", "HTTPS_PROXY=socks5://127.0.0.1:9", "HTTPS_PROXY=http://[", "exit 0"],
)
def test_without_a_proxy_the_manager_never_starts(world, run, before):
    canned.with_relay(world, npm="touch ran", before=before)
    result = run()
    assert (result.verdict, result.success) == ("firewall_error", False)
    assert not (world.project / "ran").exists()


@pytest.mark.parametrize("after", ["kill -9 $$", "exit 3", "echo $$ > pids; sleep 600"])
def test_an_sfw_that_does_not_end_well_has_failed(world, run, monkeypatch, after):
    monkeypatch.setattr(session, "_TO_REPORT", 0.3)
    canned.with_relay(world, after=after)
    assert run().verdict == "firewall_error"
    if "pids" in after:
        assert canned.survivors(world.project / "pids") == []


def test_the_exit_code_is_the_managers(world, run):
    canned.with_relay(world, npm="exit 7", after="exit 0")
    result = run()
    assert (result.verdict, result.success, result.exit_code) == ("clean", False, 7)


@pytest.mark.slow
def test_a_relay_that_cannot_reach_sfw_is_a_firewall_error(world, run):
    relay = "/dev/tcp/127.0.0.1/${HTTPS_PROXY##*:}"
    request = r"printf 'CONNECT other.example:443 HTTP/1.1\r\n\r\n' >&3"
    canned.with_relay(world, npm=f"exec 3<>{relay}; {request}; cat <&3")
    result = run()
    assert (result.verdict, result.exit_code) == ("firewall_error", 0)
    assert "relay" in result.findings[0].reason


def test_a_relay_that_cannot_listen_is_a_firewall_error(world, run, monkeypatch):
    def no_ports(*_, **__):
        raise OSError("no ports")

    monkeypatch.setattr("hermes_sfw.install.relays.Relay", no_ports)
    canned.with_relay(world, npm="touch ran")
    assert run().verdict == "firewall_error" and not (world.project / "ran").exists()


def test_a_stop_ends_everything_and_still_hears_sfw(world, run):
    canned.with_relay(world, npm=FAMILY, after=f"cat {world.write('text', BLOCK)}")
    pids = world.project / "pids"
    result = run(caller=Caller(stop=pids.exists))
    assert [finding.kind for finding in result.findings] == ["blocked", "interrupted"]
    assert canned.survivors(pids) == []


def test_the_deadline_holds_for_an_sfw_that_never_starts_its_command(world, run):
    canned.with_relay(world, before="sleep 600")
    assert run(config={"timeout": 0.2}).verdict == "interrupted"


def test_a_nul_in_a_path_is_a_result(world, run):
    canned.with_relay(world)
    world.write("package.json", r'{"dependencies": {"a": "file:a\u0000b"}}')
    assert run("npm install").verdict == "clean"


def test_a_manifest_that_cannot_be_parsed_is_unread_and_not_empty(world, run):
    canned.with_relay(world)
    world.write("package.json", '{"dependencies": {"left-pad": "1"} // a comment\n}')
    assert [finding.kind for finding in run("npm install").findings] == ["unread"]
    refused = run("npm install", config={"deny_packages": "left-pad"})
    assert refused.verdict == "refused" and "package.json cannot be read" in refused.error


NOTE_CHILDREN = "ps -A -o ppid=,pid= | awk -v p=$PPID '$1 == p {print $2}' > pids"


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux starts the sandbox beside sfw")
@pytest.mark.parametrize("failure", ["exit 1", "kill -9 $PPID; exit 1"])
def test_the_sandbox_waits_for_sfw_and_ends_without_it(world, failure):
    canned.with_relay(world, npm="touch ran", before=f"sleep .3; {NOTE_CHILDREN}; {failure}")
    assert cli(world, "run", "--", "npm", "install", "a").returncode
    assert len((world.project / "pids").read_text().split()) == 2  # sfw, and the sandbox
    assert canned.survivors(world.project / "pids") == []
    assert not (world.project / "ran").exists()


def test_the_manager_runs_in_the_folder_that_has_the_name_once_sfw_is_ready(world, run):
    app = world.init("npm", "app")
    canned.with_relay(world, npm="touch ran", before=f"sleep 1; mv {app} {app}.old; mkdir {app}")
    assert run("npm install a", app).success and (app / "ran").exists()
