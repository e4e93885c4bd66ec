import json
import re
import shutil

import pytest

from hermes_sfw import SFWConfig, SFWManager
from hermes_sfw.history import record
from hermes_sfw.profile import Profile
from hermes_sfw.result import SFWResult
from tests.cli.front import PROGRAM, cli, log_of, state
from tests.support import tools

SECRET = "s3cr3tvalue"


@pytest.fixture
def old_log(world):
    state(world).mkdir(parents=True)
    shutil.copy(tools.REPO / "tests/data/audit-format-1.jsonl", log_of(world).path)


@pytest.fixture
def profile(world, monkeypatch):
    world.apply(monkeypatch)
    return Profile.current(session="s1")


def test_what_a_person_sees(old_log, call):
    assert call("log", "--session", "night") == (
        0,
        "2026-01-30T23:59:58Z  redirect   npm install standin-parent\n"
        "    in /home/user/app, session night\n"
        "    requested: standin-parent\n"
        "2026-01-31T00:00:03Z  clean      npm install standin-parent\n"
        "    in /home/user/app, session night\n"
        "    installed: standin-leaf 1.0.0, standin-parent 1.0.0\n"
        "2026-01-31T02:14:40Z  blocked    pip install standin-carrier\n"
        "    in /home/user/app, session night, exit code 1\n"
        "    blocked: standin-malicious 1.0.0\n",
    )
    assert "installed: standin-leaf 1.0.0\n" in call("log", "--package", "standin-leaf")[1]
    assert call("log", "--package", "standin") == (0, "No record matches.\n")


def test_filters(old_log, call):
    wanted = {
        "": "redirect clean blocked unchecked unlocked",
        "--package standin-leaf": "clean",
        "--package Standin_Leaf==1.0.0": "clean",
        "--package standin-leaf@2.0.0": "",
        "--package @standin/scoped": "unchecked",
        "--package @standin/*@2.*": "unchecked",
        "--package *malicious": "blocked unlocked",
        "--verdict blocked --verdict clean": "clean blocked",
        "--verdict blocked,unchecked": "blocked unchecked",
        "--since 2026-01-31 --until 2026-01-31": "clean blocked",
        "--since 2026-01-31T02:14:40Z --until 2026-02-01T08:00": "blocked unchecked",
        "--until 2026-01-31T02:00+02:00": "redirect",
        "--session morning": "unchecked",
        "--limit 2": "unchecked unlocked",
        "--package standin-parent --verdict clean": "clean",
    }
    found = {words: call("log", "--json", *words.split())[1].splitlines() for words in wanted}
    assert {w: " ".join(json.loads(r)["verdict"] for r in rs) for w, rs in found.items()} == wanted


def test_an_age_counts_back_from_now(world, call):
    log_of(world).append({"time": "2001-01-01T00:00:00Z", "command": "old"})
    log_of(world).append({"command": "new"})
    assert json.loads(call("log", "--json", "--since", "12h")[1])["command"] == "new"
    assert json.loads(call("log", "--json", "--until", "7 days")[1])["command"] == "old"


@pytest.mark.parametrize("words", ["--since soon", "--verdict bad", "--limit 0", "--until 2026"])
def test_a_bad_filter_is_named(call, words):
    code, output = call("log", *words.split())
    assert code == 2
    assert repr(words.split()[1]) in output


def test_verify(world, old_log, call):
    assert call("log", "--verify")[1].startswith("PASS  the chain holds for 5 record(s)")
    path = state(world) / "audit.jsonl"
    path.write_text(path.read_text().replace('"verdict":"blocked"', '"verdict":"clean"'))
    assert call("log", "--verify") == (1, "FAIL  the chain breaks: line 3 was edited\n")
    assert json.loads(call("log", "--verify", "--json")[1])["ok"] is False


def test_no_log_is_no_pass(call):
    assert call("log", "--verify") == (0, "SKIP  there are no records yet\n")


def test_runs_and_refusals_are_recorded(world, profile):
    world.init("npm")
    manager = SFWManager(SFWConfig(deny_packages=["unwanted"]), profile)
    for name in ("standin-parent", "standin-carrier", "unwanted"):
        manager.run_command(f"npm install {name}", world.project)
    records = list(log_of(world).records())
    assert [(r["verdict"], [tuple(p.values()) for p in r["packages"]]) for r in records] == [
        (
            "clean",
            [
                (f"standin-{name}", "1.0.0", "installed", "npm", "public")
                for name in ("leaf", "parent")
            ],
        ),
        (
            "blocked",
            [
                ("standin-carrier", "1.0.0", "downloaded", "npm", "public"),
                ("standin-malicious", "1.0.0", "blocked", "npm", "public"),
            ],
        ),
        ("refused", [("unwanted", "", "requested", "npm", "")]),
    ]
    assert {(r["session"], r["directory"]) for r in records} == {("s1", str(world.project))}


def test_the_list_of_packages_is_never_cut(profile, call):
    arrived = [record.Listed(f"p{number}", "1.0", "installed") for number in range(3000)]
    record.run(
        SFWResult(True, "clean", "npm ci", 0),
        record.Observed("/app", arrived),
        SFWConfig(),
        profile,
    )
    assert len(re.findall(r"p\d+ 1\.0", call("log", "--all")[1])) == 3000


def test_no_secret_is_written(world, profile, monkeypatch):
    monkeypatch.setenv("SERVICE_TOKEN", "fromtheenvironment")
    texts = [
        f"pip install -i https://bob:{SECRET}@mirror.example/simple six",
        f"npm i https://files.example/a.tgz?token={SECRET}",
        f"NPM_TOKEN={SECRET} npm ci",
        f"DB_PASS={SECRET} npm ci",
        f'PASSWORD="two {SECRET}" npm ci',
        f"npm config set //mirror.example/:_authToken {SECRET} && npm ci",
        f"curl -u bob:{SECRET} https://x.example && npm ci",
        f"curl -H 'X-Api-Key: {SECRET}' https://x.example && npm ci",
        f"""echo '{{"token": "{SECRET}"}}' > c.json; npm ci""",
        "npm i fromtheenvironment",
    ]
    for text in texts:
        record.intervention(profile, text, text, "deny", text)
        SFWManager(SFWConfig(sfw_bin="/absent/sfw"), profile).run_command(text)
    lines = (state(world) / "audit.jsonl").read_text().splitlines()
    assert len(lines) == 2 * len(texts)
    assert [line for line in lines if SECRET in line or "fromtheenvironment" in line] == []


def test_no_escape_reaches_the_terminal(world):
    nasty = "a\x1b]0;title\x07\x1b[2J\r\x9b\u202e\u200b\n2026-01-01 forged\udc80"
    item = dict.fromkeys(("name", "version", "status", "kind", "package", "reason"), nasty)
    texts = dict.fromkeys(("time", "session", "directory", "command", "verdict", "reason"), nasty)
    log_of(world).append({**texts, "exit_code": nasty, "packages": [item], "findings": [item]})
    for words in ([], ["--json"]):
        lines = cli(world, "log", *words, check=True).stdout.split("\n")
        assert all(line.isprintable() and not line.startswith("2026") for line in lines)
        assert "title" in lines[0]


def test_records_of_another_shape_are_shown_without_a_crash(world, call):
    log_of(world).append({"v": 2, "packages": 3, "findings": [1], "verdict": [], "time": None})
    assert call("log", "--verdict", "clean", "--package", "x") == (0, "No record matches.\n")
    assert call("log")[0] == 0


@pytest.mark.parametrize("name, verdict", [("good", "clean"), ("malicious", "blocked")])
@pytest.mark.slow
def test_a_full_disk_changes_no_verdict(world, name, verdict):
    """No file may grow past 4 MB, and the log has reached that."""
    world.init("npm")
    log_of(world).append({"command": "x" * 4096 * 1024})
    limited = ["bash", "-c", 'ulimit -f 4096; exec "$@"', "-", *PROGRAM]
    done = world.run([*limited, "run", "--json", f"npm install standin-{name}"])
    result = json.loads(done.stdout)
    assert (result["verdict"], done.returncode) == (verdict, verdict == "blocked")
    assert result["findings"][-1]["kind"] == "not_logged"
    assert log_of(world).verify()[::2] == (1, "")


def test_a_reader_that_leaves_causes_no_traceback(world):
    for _ in range(500):
        log_of(world).append({"command": "x" * 1000})
    done = world.run(["bash", "-c", '"$@" | head -1', "-", *PROGRAM, "log", "--json"])
    assert (done.stdout.count("\n"), done.stderr) == (1, "")
