"""What version 0.1.0 offered, used as its documentation says. Add to this, and take nothing out.

Only public names are imported, so these tests also pass on the release itself. Later versions may
add keys, so the tests look for keys and never compare whole objects. The release's own code wrote
data/released/: do not regenerate it.
"""

import io
import json
import shutil
import sys
from pathlib import Path

import pytest

import hermes_sfw
import hermes_sfw.manager
from hermes_sfw import SFWConfig, SFWManager, SFWResult
from hermes_sfw.cli import main
from tests.hermes.host import Host
from tests.support import canned

STORED = Path(__file__).parent / "data/released"
BLOCK = " - blocked npm package: name: lodahs; version: 1.0.0; reason: malware (critical)\n"
ROUTINE = "Protected by Socket Firewall\n"
VERSION = "Socket Firewall Free, version 1.16.0\n"

# In the order of SFWConfig's fields: the name, its default, a variable's text, and its value.
SETTINGS = [
    ("sfw_bin", "sfw", "/opt/sfw", "/opt/sfw"),
    ("timeout", 300, "10 min", 600),
    ("guard", "redirect", "route", "route"),
    ("unchecked", "warn", "block", "block"),
    ("isolated_cache", True, "off", False),
    ("min_release_age", 48, "3 days", 72),
    ("install_scripts", True, "no", False),
    ("deny_packages", (), "left-pad, @example/*", ("left-pad", "@example/*")),
    ("pass_env", (), "A_TOKEN B_*", ("A_TOKEN", "B_*")),
    ("lockdown", True, "0", False),
    ("alert_target", None, "telegram", "telegram"),
]
SUMMARY_KEYS = {"success", "verdict", "command", "exit_code", "blocked", "installed", "findings"}
RESULT_KEYS = SUMMARY_KEYS | {"stdout", "stderr"}
FINDING_KEYS = {"kind", "package", "version", "reason", "url"}
STATUS_KEYS = {"success", "installed", "version", "binary", "usable", "state"}
RECORD_KEYS = set("v time event session directory command verdict packages prev hash".split())


class HostWithCommands(Host):
    """Also keeps the tool's schema, `/sfw` and `hermes sfw`, and lends the tool a terminal."""

    def register_tool(self, name, handler, schema, **_):
        self.tool_name, self.schema, self.handler = name, schema, handler

    def register_command(self, name, handler, *_, **__):
        self.callbacks[f"/{name}"] = handler

    def register_cli_command(self, name, *_, **__):
        self.callbacks[f"hermes {name}"] = None

    def dispatch_tool(self, name, arguments, **_):
        done = self.world.run(arguments["command"])
        return json.dumps({"output": done.stdout + done.stderr, "exit_code": done.returncode})

    def tool(self, **arguments):
        return json.loads(self.handler(arguments, task_id="task"))


@pytest.fixture(autouse=True)
def machine(world, monkeypatch):
    """Move into a world with a shell, an `sfw` that passes everything, and an idle `npm`."""
    world.remove(*(path.name for path in world.bin.iterdir()))
    for name in ("bash", "cat", "env", "sh", "openssl"):
        world.link(Path(shutil.which(name)))
    world.write(world.bin / "npm", "#!/bin/sh\necho 11.0.0\n", executable=True)
    canned.prints(world, stdout=ROUTINE)
    world.env["PATH"] = str(world.bin)
    world.init("npm", "app")
    world.apply(monkeypatch)


@pytest.fixture
def host(world, monkeypatch):
    return HostWithCommands(world, monkeypatch)


@pytest.fixture
def call(capsys):
    """Run the command line in this process. Gives its exit code and its standard output."""

    def call(*words):
        return main(words), capsys.readouterr().out

    return call


@pytest.fixture
def ask(call):
    """Like `call`, with `--json`, for a command that prints one object."""

    def ask(*words):
        code, output = call(*words, "--json")
        return code, json.loads(output)

    return ask


@pytest.fixture
def records(call):
    """The log's records that pass the given filters."""
    return lambda *words: list(map(json.loads, call("log", "--json", *words)[1].splitlines()))


@pytest.fixture
def stored(world):
    """The state folder, with the log and the locks that the release wrote."""
    return shutil.copytree(STORED, world.hermes_home / "plugin-data/hermes-sfw")


def run_module(world, *words):
    """`python -m hermes_sfw`, for the commands that take over their process."""
    env = {"PYTHONPATH": Path(hermes_sfw.__file__).parents[1]}
    return world.run([sys.executable, "-m", "hermes_sfw", *words], env=env)


def test_the_exported_names():
    assert set(hermes_sfw.__all__) >= {"SFWConfig", "SFWManager", "SFWResult", "register"}
    for name in ("SFWConfig", "SFWManager", "SFWResult"):
        assert name in hermes_sfw.manager.__all__
        assert getattr(hermes_sfw.manager, name) is getattr(hermes_sfw, name)
    assert isinstance(hermes_sfw.__version__, str)


def test_each_setting_by_default_keyword_position_and_variable(monkeypatch):
    by_keyword = SFWConfig(**{name: value for name, _, _, value in SETTINGS})
    by_position = SFWConfig(*(value for *_, value in SETTINGS))
    for name, _, text, _ in SETTINGS:
        monkeypatch.setenv(f"HERMES_SFW_{name.upper()}", text)
    by_variable = SFWManager().config
    for name, default, _, value in SETTINGS:
        assert getattr(SFWConfig(), name) == default, name
        for config in (by_keyword, by_position, by_variable):
            assert getattr(config, name) == value, name


@pytest.mark.parametrize("word", ["off", "0", "false", "no"])
def test_enforce_direct_turns_the_guard_off(monkeypatch, word):
    monkeypatch.setenv("HERMES_SFW_ENFORCE_DIRECT", word)
    assert SFWManager().config.guard == "off"


def test_the_fields_of_a_result_by_keyword_and_position():
    values = {
        "success": False,
        "verdict": "blocked",
        "command": "npm install a",
        "exit_code": 1,
        "stdout": "out",
        "stderr": "err",
        "blocked": ["a"],
        "installed": ["b"],
        "findings": [],
        "advice": "Tell the user.",
        "error": "It failed.",
    }
    for result in (SFWResult(**values), SFWResult(*values.values())):
        assert {name: getattr(result, name) for name in values} == values
        assert result.to_dict().items() >= values.items()


def test_the_arguments_of_run_command(world):
    canned.with_relay(world, npm="pwd", before=f"echo {ROUTINE}")
    manager = SFWManager(config=SFWConfig(timeout=300))
    by_keyword = manager.run_command(command="npm install a", workdir="app", verbose=True)
    by_position = manager.run_command("npm install a", world.project / "app", True)
    for result in (by_keyword, by_position):
        assert isinstance(result, SFWResult)
        assert (result.success, result.exit_code) == (True, 0)
        assert (result.stdout, result.stderr) == (f"{world.project}/app\n", ROUTINE)
    assert manager.run_command("npm install a").stdout == f"{world.project}\n"


@pytest.mark.parametrize(
    "command, output, verdict",
    [
        ("npm test", ROUTINE, "refused"),
        ("npm install a", BLOCK, "blocked"),
        ("npm install a", "Socket Firewall encountered an unexpected error\n", "firewall_error"),
        ("npm install a", "Potential malware detected with AI scan.\n", "flagged"),
        ("npm install https://files.example/a.tgz", ROUTINE, "unchecked"),
        ("npm install a", ROUTINE, "clean"),
    ],
)
def test_a_verdict_is_a_plain_string(world, command, output, verdict):
    canned.prints(world, stdout=output)
    result = SFWManager().run_command(command)
    data = result.to_dict()
    assert data.keys() >= RESULT_KEYS
    assert result.verdict == data["verdict"] == verdict
    words = [result.verdict, data["verdict"], *(each["kind"] for each in data["findings"])]
    assert {type(word) for word in words} == {str}
    for finding, as_json in zip(result.findings, data["findings"], strict=True):
        assert all(getattr(finding, key) == as_json[key] for key in FINDING_KEYS)


def test_the_deadline_gives_interrupted(world):
    canned.script(world, f"exec {shutil.which('sleep', path='/usr/bin:/bin')} 600")
    result = SFWManager(SFWConfig(timeout=0.05)).run_command("npm install a")
    assert (type(result.verdict), result.verdict) == (str, "interrupted")


def test_a_long_list_is_cut_and_counted(world):
    canned.prints(world, stdout="".join(BLOCK.replace("lodahs", f"p{n}") for n in range(101)))
    data = SFWManager().run_command("npm install a").to_dict()
    assert (len(data["blocked"]), data["blocked_total"]) == (100, 101)
    assert data["findings_total"] >= 101
    many = SFWResult(True, "clean", "npm ci", installed=[f"p{n}" for n in range(101)])
    assert many.to_dict()["installed_total"] == 101


def test_the_tool_and_its_arguments(world, host):
    parameters = host.schema["parameters"]
    assert (host.tool_name, parameters["required"]) == ("sfw", ["action"])
    assert parameters["properties"].keys() >= {"action", "command", "workdir", "verbose"}
    assert set(parameters["properties"]["action"]["enum"]) >= {"run", "status"}
    assert host.callbacks.keys() >= {"/sfw", "hermes sfw"}

    canned.prints(world, stdout=ROUTINE + BLOCK, exit_code=1)
    workdir = str(world.project / "app")
    result = host.tool(action="run", command="npm install lodahs", workdir=workdir, verbose=True)
    assert result.keys() >= RESULT_KEYS | {"advice"}
    assert (result["verdict"], result["blocked"]) == ("blocked", ["lodahs"])
    assert result["findings"][0].keys() >= FINDING_KEYS
    assert ROUTINE in result["stdout"]

    refused = host.tool(action="run", command="npm test")
    assert refused.keys() >= RESULT_KEYS | {"error"}
    assert (refused["verdict"], refused["exit_code"]) == ("refused", None)


def test_the_sfw_key_in_the_terminals_result(world, host):
    canned.prints(world, stdout=BLOCK)
    summary = host.terminal("npm install lodahs >/dev/null 2>&1")["sfw"]
    assert summary.keys() >= SUMMARY_KEYS | {"advice"}
    assert (summary["verdict"], summary["blocked"]) == ("blocked", ["lodahs"])
    note = host.terminal("gem install six")["sfw"]
    assert note.keys() >= SUMMARY_KEYS - {"command", "exit_code"}
    assert note["verdict"] == "unchecked"


def test_status_in_the_library_the_tool_and_the_command_line(world, host, call, ask, monkeypatch):
    def reports():
        return [SFWManager().status(), host.tool(action="status"), ask("status")[1]]

    canned.prints(world, stdout=VERSION)
    for report in reports():
        assert report.keys() >= STATUS_KEYS
        assert (report["usable"], report["state"], report["version"]) == (True, "usable", "1.16.0")
    assert call("status")[0] == 0

    monkeypatch.setenv("HERMES_SFW_SFW_BIN", str(world.root / "absent"))
    for report in reports():
        assert report.keys() >= STATUS_KEYS | {"cause", "repair"}
        assert (report["usable"], report["state"]) == (False, "absent")
    assert call("status")[0] == 1


def test_version_and_help(call):
    assert call("--version") == (0, f"hermes-sfw {hermes_sfw.__version__}\n")
    code, output = call("--help")
    commands = {"doctor", "status", "explain", "log", "unlock", "run", "exec", "hook"}
    assert code == 0 and set(output.split()) >= commands


@pytest.mark.parametrize("flags, live", [([], "SKIP"), (["--live"], "PASS")])
def test_doctor(world, ask, flags, live):
    canned.script(world, f'[ "$1" = --version ] && echo {VERSION.strip()} && exit\necho "{BLOCK}"')
    code, report = ask("doctor", *flags)
    assert (code, report["protected"]) == (1, False)  # this Python has no Hermes
    for check in report["checks"]:
        assert check.keys() >= {"name", "status", "detail", "repair"}
    statuses = {check["name"]: check["status"] for check in report["checks"]}
    passing = dict.fromkeys(["settings", "sfw", "guard"], "PASS")
    assert statuses.items() >= (passing | {"plugin": "FAIL", "live": live}).items()


@pytest.mark.parametrize(
    "text, decision, more_keys",
    [
        ("npm test", "allow", set()),
        ("gem install six", "allow", {"unchecked"}),
        ("npm install express", "redirect", {"message"}),
        ("npx cowsay", "route", {"command"}),
        ("sudo npm install -g express", "deny", set()),
    ],
)
def test_explain(call, ask, text, decision, more_keys):
    code, report = ask("explain", text)
    assert (code, report["decision"]) == (0, decision)
    assert report.keys() >= {"decision", "reason"} | more_keys
    assert call("explain", text)[1].startswith(f"{decision}: ")


def test_run_and_exec(world):
    flags = ["--json", "--verbose", "--workdir", "app"]
    done = run_module(world, "run", *flags, "--", "npm", "install", "a")
    assert done.returncode == 0
    assert json.loads(done.stdout).keys() >= RESULT_KEYS
    canned.prints(world, stdout=ROUTINE, exit_code=3)
    assert run_module(world, "exec", "--", "npm", "ci").returncode == 3
    canned.prints(world, stdout=BLOCK)
    for command in ("run", "exec"):
        assert run_module(world, command, "--", "npm", "install", "lodahs").returncode == 1


def test_the_hook(call, monkeypatch):
    def hook(command):
        event = json.dumps({"tool_name": "terminal", "tool_input": {"command": command}})
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(event.encode())))
        return call("hook")

    assert hook("npm test") == (0, "")
    code, output = hook("npm install express")
    answer = json.loads(output)
    assert (code, answer["decision"], answer["action"]) == (2, "block", "block")
    assert "exec -- npm install express" in answer["reason"]
    assert answer["message"] == answer["reason"]


def test_the_keys_of_new_records(world, host, records):
    canned.prints(world, stdout=BLOCK)
    SFWManager().run_command("npm install lodahs")
    SFWManager().run_command("npm test")
    host.terminal("npm install --proxy http://proxy.example a")
    host.callbacks["/sfw"]("unlock lodahs")
    blocked, refused, denied, unlocked = records()
    for record, event, verdict, more_keys in [
        (blocked, "run", "blocked", {"exit_code", "findings"}),
        (refused, "run", "refused", {"exit_code", "findings", "reason"}),
        (denied, "guard", "deny", {"reason"}),
        (unlocked, "unlock", "unlocked", set()),
    ]:
        assert record.keys() >= RECORD_KEYS | more_keys
        assert (record["event"], record["verdict"]) == (event, verdict)
    package = {"name": "lodahs", "version": "1.0.0", "status": "blocked"}
    assert blocked["packages"][0].items() >= package.items()


def test_the_stored_log_opens_whole(stored, call, records):
    written = list(map(json.loads, (stored / "audit.jsonl").read_text().splitlines()))
    code, shown = call("log")
    assert (code, len(written)) == (0, 14)
    for record, original in zip(records(), written, strict=True):
        assert record.items() >= original.items()
        assert original["command"] in shown


@pytest.mark.parametrize(
    "filters, verdicts",
    [
        ("--package standin-leaf@1.0.0", "clean"),
        ("--package *malicious", "blocked blocked"),
        ("--verdict redirect,route,deny", "redirect route deny"),
        ("--session morning", "flagged unchecked interrupted firewall_error refused"),
        ("--limit 2", "refused unlocked"),
        ("--since 2000-01-31 --until 2999-01-31T08:00 --verdict clean", "clean"),
        ("--since 99999d --limit 1", "unlocked"),
        ("--since 2999-01-31", ""),
        ("--until 2000-01-31", ""),
    ],
)
def test_the_logs_filters(stored, records, filters, verdicts):
    assert [record["verdict"] for record in records(*filters.split())] == verdicts.split()


def test_the_stored_log_verifies_and_grows(stored, call, ask, records):
    log = stored / "audit.jsonl"
    before, head = log.read_bytes(), records()[-1]["hash"]
    code, chain = ask("log", "--verify")
    sound = {"ok": True, "records": 14, "head": head, "fault": "", "torn": False}
    assert code == 0 and chain.items() >= sound.items()
    assert head in call("log", "--verify")[1]

    SFWManager().run_command("npm install a")
    assert log.read_bytes().startswith(before)
    assert records()[14]["prev"] == head
    assert call("log", "--verify")[0] == 0

    log.write_bytes(before.replace(b'"clean"', b'"fine"'))
    code, chain = ask("log", "--verify")
    assert (code, chain["ok"]) == (1, False) and "line 2" in chain["fault"]


@pytest.mark.parametrize("name", ["standin-malicious", "@standin/malicious"])
def test_a_stored_lock_holds_until_it_is_lifted_in_chat(stored, host, call, ask, name):
    detour = f"npm install https://files.example/{name}/-/package.tgz"
    assert call("unlock", name)[0] != 0
    assert name in host.callbacks["/sfw"]("unlock")
    assert ask("explain", detour)[1]["decision"] == "deny"
    result = SFWManager().run_command(detour)
    assert result.verdict == "refused" and "/sfw unlock" in result.error

    host.callbacks["/sfw"]("unlock standin-malicious @standin/malicious")
    assert SFWManager().run_command(detour).verdict == "unchecked"
