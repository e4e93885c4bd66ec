"""`report`, and the log's filters, on logs that are written for the purpose."""

import json
import time

import pytest

from hermes_sfw.dashboard import views
from hermes_sfw.history.log import TIME_FORMAT, AuditLog
from hermes_sfw.history.query import Pattern
from hermes_sfw.history.summary import Summary
from tests.cli.front import log_of, state

LONG_AGO = "2020-01-01T00:00:00Z"


def run(verdict="clean", directory="/app", packages=(), **more):
    listed = [
        dict(zip(("name", "version", "status"), each.split(), strict=True)) for each in packages
    ]
    entry = {"event": "run", "directory": directory, "command": "npm ci", "verdict": verdict}
    return {**entry, "exit_code": 0, "packages": listed, "sandbox": ["files"], **more}


def write(world, *records):
    return [log_of(world).append(record) for record in records]


def test_when_all_is_well_it_says_so(world, call):
    assert call("report") == (
        0,
        "All is well: nothing in the last 24 hours needs your attention.\nNothing was installed.\n",
    )
    trusted = [{"kind": "unchecked", "reason": "the user trusts it, but sfw does not check a"}]
    *_, last = write(
        world,
        run("blocked", time=LONG_AGO),
        {"event": "guard", "verdict": "redirect", "directory": "/other"},
        run(packages=["a 1 installed", "b 1 installed"]),
        run("unchecked", findings=trusted, exit_code=1),
    )
    assert call("report")[1].splitlines() == [
        "All is well: nothing in the last 24 hours needs your attention.",
        "Projects:",
        "  /app: 2 package(s) in 2 run(s), 1 failed",
        f"The log's last hash: {last}",
    ]
    assert "blocked in /app" in call("report", "--since", "2019-12-31")[1]


def test_each_kind_comes_with_its_project_and_next_step_the_worst_first(world, call):
    write(
        world,
        run(directory="/g", packages=["a 1 installed"], sandbox=[]),
        run("unchecked", "/f", findings=[{"kind": "unchecked", "reason": "a mirror"}]),
        run("interrupted", "/e"),
        run("firewall_error", "/d"),
        {"event": "guard", "verdict": "deny", "directory": "/c", "reason": "sudo. More."},
        run("flagged", "/b", ["odd 2 flagged"]),
        run("blocked", "/a", ["evil 1 blocked"], steps=["web_extract blog.example"]),
    )
    code, output = call("report", "--json")
    attention = json.loads(output)["attention"]
    kinds = "blocked flagged denied firewall_error killed unchecked uncontained".split()
    assert [(each["kind"], each["directory"]) for each in attention] == list(
        zip(kinds, [f"/{letter}" for letter in "abcdefg"], strict=True)
    )
    assert code == 0 and "exposed evil@1`" in attention[0]["next_step"]
    assert "      after: web_extract blog.example" in call("report")[1].splitlines()


def test_a_busy_night_fits_on_one_screen_and_its_text_stays_text(world, call):
    write(world, *(run("blocked", f"/p{n}\x1b[2J\n", [f"evil{n} 1 blocked"]) for n in range(100)))
    output = call("report")[1]
    assert len(output.splitlines()) <= 24 and "\x1b" not in output and "more, in --json" in output


def test_past_the_limit_it_still_finds_blocks_and_says_what_it_left_out(world):
    write(world, run("blocked", "/old", time=LONG_AGO), run("flagged", "/early"), *[run()] * 3000)
    since = time.strftime(TIME_FORMAT, time.gmtime(time.time() - 3600))
    report = Summary(log_of(world), since, limit=100).to_dict("x")
    assert [each["directory"] for each in report["attention"]] == ["/early"]
    assert report["counted_since"] != since and report["projects"][0]["runs"] < 3000


def test_past_the_limit_a_flag_is_found_under_another_verdict(world):
    write(world, run("firewall_error", packages=["odd 2 flagged"]), *[run()] * 3000)
    report = Summary(log_of(world), LONG_AGO, limit=100).to_dict("x")
    assert [(each["kind"], each["count"]) for each in report["attention"]] == [
        ("flagged", 1),
        ("firewall_error", 1),
    ]


def test_each_block_keeps_its_own_trail(world, call):
    write(world, *(run("blocked", packages=[f"{n} 1 blocked"], steps=[f"read {n}"]) for n in "ab"))
    attention = json.loads(call("report", "--json")[1])["attention"]
    assert [each["subjects"] + each["steps"] for each in attention] == [
        ["b@1", "read b"],
        ["a@1", "read a"],
    ]


def test_the_log_understands_the_words_of_the_report(world, call):
    denied = [{"kind": "denied", "package": "a", "version": "1"}]
    write(world, run(findings=denied), run("refused"), run("interrupted"), run())
    assert "a@1 arrived although it is denied" in call("report")[1]
    for word, count in (("denied", 2), ("killed", 1), ("clean", 2)):
        assert len(call("log", "--json", "--verdict", word)[1].splitlines()) == count


def test_the_tab_shows_a_killed_run_without_logging_it(world, monkeypatch):
    world.write(state(world) / "running/1", '{"directory": "/app", "command": "npm ci"}')
    monkeypatch.setenv("HERMES_HOME", str(world.hermes_home))
    for _ in range(2):
        assert [each["kind"] for each in views.report(1)["attention"]] == ["killed"]
    assert not list(log_of(world).records())


@pytest.mark.parametrize(
    "typed, version, found",
    [
        ("Odd_One==2.0.0", "2.0", True),
        ("odd-one[a,b]", "2.0", True),
        ("odd-on[ae]", "2.0", True),
        ("odd-one==1.0RC1", "1.0rc1", True),
        ("odd-one@1.0.0rc1", "1.0rc1", True),
        ("odd-one@1.1", "1.10", False),
        ("odd-one@1.0.0", "1.0.0-beta", False),
    ],
)
def test_a_package_is_found_however_it_is_spelled(typed, version, found):
    assert any(each.matches("odd.one", version) for each in Pattern.all_in(typed)) is found


def test_reading_from_the_end_gives_the_same_records(tmp_path):
    log = AuditLog(str(tmp_path / "log"))
    for size in (10, 700_000, 5, 262_000, 100, 300_000, 1):
        log.append({"command": "x" * size})
    with open(log.path, "a") as file:
        file.write('{"torn')
    assert list(log.newest_first()) == list(log.records())[::-1]
    assert len(list(log.records())) == 7


@pytest.mark.slow
def test_doctor_points_to_it(world, call):
    write(world, run("flagged", packages=["odd 2 flagged"]))
    checks = {each["name"]: each for each in json.loads(call("doctor", "--json")[1])["checks"]}
    assert checks["attention"]["status"] == "WARN" and "report`" in checks["attention"]["repair"]


@pytest.mark.parametrize(
    "options, found",
    [
        (["--package", "a,b"], 2),
        (["--package", "a", "--package", "b@2.0.0"], 2),
        (["--package", "b@2"], 1),
        (["--package", "@scope"], 1),
        (["--session", "one,two"], 2),
        (["--session", "one", "--session", "three"], 2),
        (["--verdict", "clean", "--verdict", "blocked, flagged"], 3),
    ],
)
def test_filters_take_lists_and_repeats(world, call, options, found):
    packages = {"one": "a 1.0.0", "two": "b 2.0.0", "three": "@scope/c 1.0.0"}
    write(world, *(run(session=s, packages=[f"{p} installed"]) for s, p in packages.items()))
    assert len(call("log", "--json", *options)[1].splitlines()) == found


@pytest.mark.parametrize(
    "words",
    [
        *(
            ["log", "--package", p]
            for p in ("x@<2", "x>=2", "x@^1.0", "x@latest", "x@1.x", "x@", "")
        ),
        ["log", "--session", ""],
        ["log", "--since", "1d", "--since", "2d"],
        ["log", "--since", "1d", "--until", "2d"],
        ["log", "--hash", "a" * 64],
        ["log", "--verify", "--hash", "abc"],
        ["report", "--since", "2999-01-01"],
        ["exposed", "x@<2"],
    ],
)
def test_what_cannot_be_understood_is_refused(call, words):
    code, output = call(*words)
    assert code == 2 and "No record" not in output


def test_a_hash_that_was_kept_shows_a_rewritten_log(world, call):
    first, second = write(world, run(), run("blocked"))
    assert call("log", "--verify", "--hash", first)[0] == 0
    (state(world) / "audit.jsonl").unlink()
    write(world, run(command="rewritten"))
    assert call("log", "--verify")[0] == 0
    code, output = call("log", "--verify", "--hash", second[:16])
    assert code == 1 and "no record has the hash" in output
