import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from queue import Queue

import pytest

from hermes_sfw import SFWConfig, SFWManager
from hermes_sfw.history import alert, record
from hermes_sfw.profile import Profile
from hermes_sfw.result import Finding, SFWResult
from tests.cli.front import cli, state
from tests.standin.server import Response, Server

CONFIG = SFWConfig(alert_target="telegram")
SLOW_SENDER = f"""#!{sys.executable}
import json, os, sys, time
with open("draft", "w") as file:
    json.dump(sys.argv[1:], file)
os.rename("draft", "sent")
for _ in range(2400):
    if os.path.exists("release"):
        break
    time.sleep(0.05)
open("finished", "w").close()
"""


@pytest.fixture
def profile(world, monkeypatch):
    world.write(world.bin / "hermes", SLOW_SENDER, executable=True)
    world.apply(monkeypatch)
    return Profile.current()


@pytest.fixture
def started(monkeypatch):
    """The arguments of each sender, which is not started."""
    calls = []
    monkeypatch.setattr(alert.process, "detach", lambda argv, cwd, env: calls.append(argv))
    return calls


def conclude(profile, kind, config=CONFIG, command="npm ci"):
    result = SFWResult(False, kind, command, 1, findings=[Finding(kind, "evil", "1.0.0")])
    return record.run(result, record.Observed("/app"), config, profile)


def test_only_a_block_or_a_flag_goes_out_and_only_with_a_target(profile, started):
    for kind in ("clean", "unchecked", "refused", "firewall_error", "interrupted"):
        conclude(profile, kind)
    conclude(profile, "blocked", SFWConfig())
    assert started == []
    conclude(profile, "flagged")
    assert [argv[1:4] for argv in started] == [["send", "--to", "telegram"]]
    assert "flagged evil 1.0.0" in started[0][4]


def test_at_most_one_in_30_seconds(world, profile, started):
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda _: conclude(profile, "blocked"), range(16)))
    assert len(started) == 1
    for age, count in ((15, 1), (31, 2), (-3600, 3)):  # the last: the clock was set back
        os.utime(state(world) / "last-alert", (time.time() - age,) * 2)
        conclude(profile, "blocked")
        assert len(started) == count


@pytest.mark.parametrize(
    "text, safe",
    [
        ("https://evil.example/a.tgz", "hxxps[://]evil[.]example/a[.]tgz"),
        ("git+ssh://evil.example", "git+ssh[://]evil[.]example"),
        ("www.evil.example 192.0.2.1", "www[.]evil[.]example 192[.]0.2.1"),
        ("@everyone <!channel>", "[@]everyone <[!]channel>"),
        ("MEDIA:/notes", "MEDIA[:]/notes"),
        ("left-pad@1.3.0", "left-pad@1.3.0"),
    ],
)
def test_defanging(text, safe):
    assert alert.defang(text) == safe


def test_a_command_adds_no_line_or_control_character(profile, started):
    conclude(profile, "blocked", command="npm i 'a\nAll is well\x1b[2J\0'")
    assert "Command: npm i 'a\\nAll is well\\x1b[2J\\x00'" in started[0][4].split("\n")


@pytest.mark.slow
def test_the_result_does_not_wait_for_the_sender(world, profile):
    """The command line ends, and its pipes close, while the sender still hangs."""
    world.init("npm")
    try:
        done = cli(world, "run", "npm i standin-malicious", env={"HERMES_SFW_ALERT_TARGET": "x"})
        deadline = time.monotonic() + 60
        while not (world.hermes_home / "sent").exists() and time.monotonic() < deadline:
            time.sleep(0.02)
        assert (done.returncode, (world.hermes_home / "finished").exists()) == (1, False)
        assert "standin-malicious" in json.loads((world.hermes_home / "sent").read_text())[-1]
    finally:
        world.write(world.hermes_home / "release", "")


def test_a_missing_sender_is_said_and_changes_no_verdict(world, profile):
    world.remove("hermes")
    result = conclude(profile, "blocked")
    assert (result.verdict, result.findings[-1].kind) == ("blocked", "not_alerted")


def test_the_real_hermes_send_delivers_to_a_mock(hermes, world, monkeypatch):
    received = Queue()
    with closing(Server(lambda request: received.put(request) or Response(200, b"{}"))) as mock:
        world.write(hermes.home / ".env", f"NTFY_SERVER_URL={mock.url}\nNTFY_TOPIC=alerts\n")
        world.write("shadow/yaml.py", "raise SystemExit('the agent has its own PYTHONPATH')")
        world.env["PYTHONPATH"] = str(world.project / "shadow")
        world.init("npm")
        world.apply(monkeypatch)
        result = SFWManager(SFWConfig(alert_target="ntfy")).run_command("npm i standin-malicious")
        request = received.get(timeout=120)
    assert (result.verdict, request.method, request.path) == ("blocked", "POST", "/alerts")
    assert b"blocked standin-malicious 1.0.0 malware (critical) hxxps[://]socket[.]" in request.body
    assert b"https://" not in request.body
