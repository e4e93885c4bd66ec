"""`report`, and the log's filters, on logs that are written for the purpose."""

import json
import shutil
import time

import pytest

from hermes_sfw.dashboard import views
from hermes_sfw.history.ledger import Ledger
from hermes_sfw.history.log import TIME_FORMAT, AuditLog
from hermes_sfw.history.query import Pattern
from hermes_sfw.profile import Profile
from tests.cli.front import log_of, state
from tests.support import tools

LONG_AGO = "2020-01-01T00:00:00Z"


def run(verdict="clean", directory="/app", packages=(), **more):
    listed = [
        dict(zip(("name", "version", "status"), each.split(), strict=True)) for each in packages
    ]
    entry = {"event": "run", "directory": directory, "command": "npm ci", "verdict": verdict}
    return {**entry, "exit_code": 0, "packages": listed, "sandbox": ["files"], **more}


def write(world, *records):
    return [log_of(world).append(record) for record in records]


def rows(call, *options):
    attention = json.loads(call("report", "--json", *options)[1])["attention"]
    return [(each["kind"], each["state"], *each["subjects"]) for each in attention]


def install(world, name, project="."):
    """Put a package into a project, and give that project's path."""
    manifest = json.dumps({"name": name, "version": "1"})
    return str(world.write(f"{project}/node_modules/{name}/package.json", manifest).parents[2])


def test_when_all_is_well_it_says_so_and_on_what_grounds(world, call):
    trusted = [{"kind": "unchecked", "reason": "the user trusts it, but sfw does not check a"}]
    *_, last = write(
        world,
        run("blocked", time=LONG_AGO),
        {"event": "guard", "verdict": "deny", "directory": "/other"},
        *[run(packages=["a 1 installed", "b 1 installed"])] * 3,
        run("unchecked", findings=trusted, exit_code=1),
    )
    assert call("report")[1].splitlines() == [
        "All is well: nothing that was checked needs your attention.",
        "No project has been scanned yet. Run `hermes-sfw scan` in each of yours.",
        "In the last 24 hours:",
        "  /app: 2 package(s) in 4 run(s), 1 failed",
        "  Commands: 1 refused by a rule, 1 not checked by sfw.",
        f"The log's last hash: {last}",
    ]
    assert "blocked, stopped in /app" in call("report", "--since", "2019-12-31")[1]


def test_a_problem_is_one_row_for_as_long_as_it_is_true(world, call):
    project = install(world, "odd")
    write(
        world, *[run("flagged", project, ["odd 1 installed", "odd 1 flagged"], time=LONG_AGO)] * 9
    )
    write(world, run("blocked", "/a", ["evil 1 blocked"], steps=["web_extract blog.example"]))
    assert rows(call) == [("flagged", "installed", "odd@1"), ("blocked", "stopped", "evil@1")]
    assert "      after: web_extract blog.example" in call("report")[1].splitlines()
    shutil.rmtree(world.project / "node_modules")
    assert rows(call, "--since", "2019-12-31") == [("blocked", "stopped", "evil@1")]


def test_what_the_user_has_decided_is_settled(world, call):
    write(world, run("flagged", install(world, "odd"), ["odd 1 installed", "odd 1 flagged"]))
    world.env["HERMES_SFW_DENY_PACKAGES"] = "odd"
    world.write(state(world) / "allowed/odd@1", "")
    assert rows(call) == [("denied", "installed", "odd@1")]
    world.env["HERMES_SFW_DENY_PACKAGES"] = "other"
    assert rows(call) == []


def test_a_removed_release_is_settled_once_a_local_build_replaces_it(world, call):
    info = ".venv/lib/python3.11/site-packages/odd-1.0.dist-info"
    world.write(".venv/pyvenv.cfg", "")
    world.write(f"{info}/METADATA", "")
    world.write("requirements.txt", "odd==1.0\n")
    removed = [{"kind": "removed", "package": "odd", "version": "1.0"}]
    write(world, run(directory=str(world.project), event="recheck", findings=removed))
    assert rows(call) == [("removed", "installed", "odd@1.0")]
    world.write(f"{info}/direct_url.json", json.dumps({"url": "file:///src/odd"}))
    assert rows(call) == []


def test_a_fault_of_sfws_is_open_until_it_works_again(world, call):
    write(world, run("firewall_error", time=LONG_AGO))
    assert [kind for kind, *_ in rows(call)] == ["firewall_error"]
    write(world, run())
    assert rows(call) == []


@pytest.mark.parametrize(
    "name, value, cause",
    [
        ("SFW_BIN", "/absent", "sfw was not found"),
        ("SFW_BIN", "/bin/false", "a broken shim"),
        ("GUARD", "off", "the guard is off"),
        ("TIMEOUT", "soon", "soon"),
    ],
)
def test_without_protection_nothing_is_well(world, call, name, value, cause):
    world.env[f"HERMES_SFW_{name}"] = value
    text, report = call("report")[1], json.loads(call("report", "--json")[1])
    assert text.startswith("You are NOT protected") and cause in text
    assert not (report["all_well"] or report["protected"] or views.report(1)["all_well"])


@pytest.mark.parametrize("old, new", [('"clean"', '"CLEAN"'), ('{"v"', '["v"')])
def test_damage_is_noticed_in_a_part_that_was_read_before(world, call, old, new):
    write(world, run(time=LONG_AGO), run())
    assert rows(call) == [] and (state(world) / "digest.json").exists()
    log = state(world) / "audit.jsonl"
    log.write_text(log.read_text().replace(old, new, 1))
    assert [kind for kind, *_ in rows(call)] == ["damaged"]


def test_what_8dba003_wrote_opens_whole(world, call):
    shutil.copytree(tools.REPO / "tests/data/state-8dba003", state(world))
    before = (state(world) / "audit.jsonl").read_bytes()
    assert "holds for 5 record(s)" in call("log", "--verify")[1]
    (past,) = json.loads(call("exposed", "--json", "standin-leaf")[1])["past"]
    assert (past["directory"], past["contained"], past["verdict"]) == ("/srv/shop", True, "blocked")
    manifest = json.dumps({"name": "standin-leaf", "version": "1.0.0"})
    write(
        world, run(directory=str(world.write("node_modules/x/package.json", manifest).parents[2]))
    )
    assert rows(call) == [("blocked", "installed", "standin-leaf@1.0.0")]
    assert len(Ledger(Profile.current()).doubts()) == 2
    assert (state(world) / "audit.jsonl").read_bytes().startswith(before)


def test_the_log_fits_a_screen_unless_more_is_asked_for(world, call):
    write(world, *[run(packages=[f"p{number} 1 installed" for number in range(389)])] * 30)
    text = call("log")[1]
    assert len(text.splitlines()) <= 24 and len(text) < 2400 and "--all shows more" in text
    assert call("log", "--all")[1].count("p388") == len(call("log", "--json")[1].splitlines()) == 30


def test_a_busy_night_fits_on_one_screen_and_its_text_stays_text(world, call):
    write(world, *(run("blocked", f"/p{n}\x1b[2J\n", [f"evil{n} 1 blocked"]) for n in range(100)))
    output = call("report")[1]
    assert len(output.splitlines()) <= 24 and "\x1b" not in output and "more, in --json" in output


def test_past_the_limit_only_the_counts_are_cut_short(world, call, monkeypatch):
    monkeypatch.setattr("hermes_sfw.cli.report.MAX_RECORDS", 10)
    earlier = time.strftime(TIME_FORMAT, time.gmtime(time.time() - 3600))
    write(world, run("flagged", "/early", ["odd 2 flagged"], time=earlier), *[run()] * 30)
    report = json.loads(call("report", "--json")[1])
    assert [each["directory"] for each in report["attention"]] == ["/early"]
    assert report["counted_since"] != report["since"] and report["projects"][0]["runs"] == 10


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
    for word, count in (("denied", 2), ("killed", 1), ("clean", 2)):
        assert len(call("log", "--json", "--verdict", word)[1].splitlines()) == count


def test_the_tab_shows_a_killed_run_without_logging_it(world, monkeypatch):
    world.write(state(world) / "running/1", json.dumps({"place": str(world.project)}))
    world.apply(monkeypatch)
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
