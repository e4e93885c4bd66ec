import io
import json
import re
import shlex

import pytest
import yaml

from tests.cli.front import ENTRY, cli, log_of, state
from tests.support import tools
from tests.support.hermes import terminal


@pytest.fixture
def hook(world, call, monkeypatch):
    """The reason for a block, or "" when the call may go on."""

    def run(tool, given=None, raw=None):
        event = {"tool_name": tool, "tool_input": given, "cwd": str(world.project)}
        data = json.dumps(event).encode() if raw is None else raw
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(data)))
        code, output = call("hook")
        if code == 0:
            return output
        answer = json.loads(output)
        assert (code, answer["decision"], answer["action"]) == (2, "block", "block")
        assert answer["reason"] == answer["message"] != ""
        return answer["reason"]

    return run


@pytest.fixture
def hooked(bare_hermes):
    """Hermes without the plugin, and with the hook as the documentation gives it."""
    page = (tools.REPO / "docs/reference.md").read_text()
    config = yaml.safe_load(re.search(r"```yaml\n(hooks:.*?)```", page, re.S)[1])
    (entry,) = config["hooks"]["pre_tool_call"]
    assert entry["fail_closed"] is True
    entry["command"] = shlex.join([str(bare_hermes.python), "-I", str(ENTRY), "hook"])
    bare_hermes.configure(config | {"hooks_auto_accept": True})
    return bare_hermes


def test_what_downloads_nothing_passes_in_silence(world, hook):
    for command in ("npm test", "git commit -m 'npm install'", ""):
        assert hook(*terminal(command, workdir=None, timeout=None)) == ""
    assert hook("process", {"action": "poll", "data": None}) == ""
    assert hook("write_file", {"content": "npm install a"}) == ""
    assert hook("todo") == ""
    assert not state(world).exists()


def test_a_download_is_blocked_with_a_command_that_passes(world, hook):
    world.write("app/setup.sh", "npm ci\n", executable=True)
    for command in ("npm install a", "cd x && pip install a | tail", "sfw npm ci", "./setup.sh"):
        routed = hook(*terminal(command, workdir="app")).partition("\n")[2]
        assert " exec -- " in routed
        assert hook(*terminal(routed, workdir="app")) == ""
        assert hook(*terminal(f"{routed}; npm install b", workdir="app"))
    assert {record["verdict"] for record in log_of(world).records()} == {"redirect"}


@pytest.mark.parametrize(
    "command",
    ['python3 "$TMPDIR/a.py"', "tar xf a.tar && ./a.sh", "find . -name '*.sh' -exec sh {} +"],
)
def test_a_script_that_cannot_be_seen_passes_in_its_routed_form(hook, command):
    assert hook(*terminal(hook(*terminal(command)).splitlines()[-1])) == ""


def test_the_other_ways_in(hook):
    assert "another user" in hook(*terminal("sudo npm install -g a"))
    assert "exec -- npm ci" in hook("process", {"action": "submit", "data": "npm ci"})
    assert "exec -- npm ci" in hook("process_manage", {"action": "write", "data": "npm ci\n"})
    assert hook("execute_code", {"code": "import subprocess; subprocess.run(['npm', 'ci'])"})


def test_a_command_cannot_bring_its_own_settings(hook):
    routed = hook(*terminal("npm ci")).partition("\n")[2]
    assert "cannot set" in hook(*terminal(f"HERMES_SFW_SFW_BIN=/bin/env {routed}"))


def test_an_uncovered_manager_passes_and_is_logged(world, hook):
    assert hook(*terminal("gem install six")) == ""
    assert [record["verdict"] for record in log_of(world).records()] == ["unchecked"]


def test_another_backend_is_told_to_use_its_own_sfw(world, hook):
    world.env["TERMINAL_ENV"] = "docker"
    assert hook(*terminal("npm ci")).endswith("\nsfw npm ci")
    assert hook(*terminal("sfw npm ci")) == ""


def test_malformed_input_is_blocked(hook):
    for raw in (b"", b"{", b"[]", b"null", b"{}", b"\xff\xfe", b"[" * 100_000):
        assert "malformed" in hook(None, raw=raw)
    for tool, given in [(1, {}), ([], {}), ("terminal", None), ("terminal", {}), terminal(["ls"])]:
        assert "malformed" in hook(tool, given)


def test_a_guard_that_fails_blocks_only_what_names_a_manager(hook, monkeypatch):
    monkeypatch.setattr("hermes_sfw.guard.service.decide", None)
    assert "its guard failed" in hook(*terminal("npm ci"))
    assert hook(*terminal("ls")) == ""


def test_a_log_that_cannot_be_written_changes_no_decision(world, hook):
    (state(world) / "audit.jsonl").mkdir(parents=True)
    assert " exec -- npm ci" in hook(*terminal("npm ci"))
    assert hook(*terminal("gem install six")) == ""


def test_as_a_process_it_prints_the_json_and_exits_with_2(world):
    done = cli(world, "hook", input="not JSON")
    assert (done.returncode, json.loads(done.stdout)["decision"]) == (2, "block")


def test_through_hermes_hooks_test(hooked, world):
    words = ["hooks", "test", "pre_tool_call", "--for-tool", "terminal"]
    allowed = hooked.cli(*words).stdout
    assert "exit=0" in allowed and "parsed: <none" in allowed
    payload = world.write("payload.json", json.dumps({"args": {"command": "npm install a"}}))
    blocked = hooked.cli(*words, "--payload-file", payload).stdout
    assert "exit=2" in blocked and 'wire shape): {"action": "block"' in blocked


def test_an_agent_without_the_plugin_follows_the_message(hooked, world):
    def as_told(results):
        return terminal(json.JSONDecoder().raw_decode(results[-1])[0]["error"].partition("\n")[2])

    world.init("npm")
    hooked.settings(deny_packages=["unwanted"])
    talk = hooked.run(
        terminal("npm install standin-good"),
        as_told,
        terminal("npm install standin-carrier"),
        as_told,
        terminal("npm install unwanted"),
    )
    _, good, _, bad, unwanted = talk.results
    assert "sfw" not in talk.tools
    assert good["exit_code"] == 0 and world.find("standin-good")
    assert bad["exit_code"] == 1 and "hermes-sfw: blocked." in bad["output"]
    assert "deny_packages" in unwanted["error"]
    assert (world.raw_hosts, world.sfw.ran("standin-malicious")) == ([], False)
    records = list(log_of(world).records())
    assert [r["verdict"] for r in records] == ["redirect", "clean", "redirect", "blocked", "deny"]
    assert len({r["session"] for r in records}) == 1 and records[0]["session"]
