"""`recheck` and `exposed`, after real installs."""

import json
import re
import shutil
from pathlib import Path

import pytest

from hermes_sfw.firewall.ask import CONTROL
from hermes_sfw.history.ledger import Entry, Ledger, Status
from hermes_sfw.managers.model import Release
from hermes_sfw.profile import Profile
from tests.cli.front import cli, log_of, state


@pytest.fixture(autouse=True)
def control(world):
    world.sfw.add("npm", *CONTROL.package[:2], verdict="malicious")


def answer(world, *words):
    done = cli(world, *words, "--json")
    return done.returncode, json.loads(done.stdout)


def attention(world):
    entries = answer(world, "report")[1]["attention"]
    return [(each["kind"], Path(each["directory"]).name, each["subjects"]) for each in entries]


def names(packages):
    return sorted((each["ecosystem"], each["name"]) for each in packages)


def test_a_package_that_turns_out_to_be_malware(use, world):
    driver = use("npm")
    world.activate(world.venv())
    for command in ("npm install standin-snoop standin-good", "pip install standin-snoop"):
        assert driver.run(command).verdict == "clean"
    world.sfw.markers.joinpath("standin-snoop").unlink()
    assert [path for path in driver.caches.glob("apart/*/*/data/**/*") if path.is_file()]
    starts = len(world.sfw.commands)
    done = cli(world, "recheck")
    assert (done.returncode, done.stdout) == (
        0,
        "Checked 3 package(s). None is blocked or flagged.\n",
    )
    assert "Asking sfw: 0 of 3" in done.stderr and len(world.sfw.commands) == starts + 1

    sent = world.root / "sent"
    world.write(
        world.bin / "hermes", f'#!/bin/sh\necho "$@" > {sent}.new; mv {sent}.new {sent}', True
    )
    world.env["HERMES_SFW_ALERT_TARGET"] = "telegram"
    world.sfw.set_verdict("standin-snoop", "malicious")
    code, report = answer(world, "recheck")
    assert (code, names(report["blocked"])) == (
        1,
        [("npm", "standin-snoop"), ("pypi", "standin-snoop")],
    )
    assert not world.sfw.ran("standin-snoop")
    assert [path.name for path in (state(world) / "locks").iterdir()] == ["standin-snoop"]
    assert not [path for path in driver.caches.glob("**/data/**/*") if path.is_file()]
    world.run(f"until [ -e {sent} ]; do sleep .05; done", timeout=30)
    assert (
        "blocked standin-snoop" in sent.read_text()
        and log_of(world).verify().head in sent.read_text()
    )

    assert driver.run("npm ci").verdict == "blocked"
    assert [each["new"] for each in answer(world, "recheck")[1]["blocked"]] == [False, False]
    assert "exposed standin-snoop@1.0.0" in cli(world, "report").stdout


@pytest.mark.parametrize(
    "fault", ["api_error", "managers_only", "bare_403", "no control", "no sfw"]
)
def test_an_outage_is_never_an_all_clear(use, world, fault):
    use("npm").add("standin-good")
    if fault == "no control":
        world.sfw.set_verdict(CONTROL.package.name, "fine")
    elif fault == "no sfw":
        world.env["HERMES_SFW_SFW_BIN"] = "/absent/sfw"
    else:
        world.sfw.configure(fault=fault)
    code, report = answer(world, "recheck")
    assert (code, report["trusted"], report["removed"], report["checked"]) == (2, False, [], 0)
    assert "firewall_error" in [kind for kind, *_ in attention(world)]


def test_a_removed_version_is_a_warning_and_a_private_name_is_not_sent(use, world):
    driver = use("npm")
    world.write(".npmrc", "@standin:registry=https://mirror.example/\n")
    driver.add("standin-good @standin/scoped")
    world.sfw.configure(
        packages=[p for p in world.sfw.settings.packages if p.name != "standin-good"]
    )
    seen = len(world.sfw.requests)
    code, report = answer(world, "recheck")
    assert (code, names(report["removed"]), report["skipped"]) == (0, [("npm", "standin-good")], 1)
    assert not [each for each in world.sfw.requests[seen:] if "scoped" in each["path"]]
    assert attention(world)[0] == ("removed", "project", ["standin-good@1.0.0"])


def test_malware_needs_attention_in_each_project_for_as_long_as_it_is_there(use, world):
    use("npm")
    for project, package in (("a", "standin-good"), ("b", "standin-leaf")):
        world.init("npm", project)
        cli(world, "run", "--", f"npm install {package}", cwd=project)
        world.sfw.set_verdict(package, "malicious")
    both = [("blocked", "a", ["standin-good@1.0.0"]), ("blocked", "b", ["standin-leaf@1.0.0"])]
    assert cli(world, "recheck").returncode == 1 and sorted(attention(world)) == both

    shutil.rmtree(world.project / "b")
    log = Path(log_of(world).path)
    log.write_text(re.sub(r'"time":"\d+', '"time":"2020', log.read_text()))
    checks = {each["name"]: each for each in answer(world, "doctor")[1]["checks"]}
    assert checks["attention"]["detail"].endswith("blocked installed: standin-good@1.0.0")
    assert cli(world, "recheck").returncode == 1 and attention(world)[:-1] == both[:1]
    assert "if it was moved" in cli(world, "exposed", "standin-leaf").stdout


def test_an_unreadable_record_is_never_an_all_clear(use, world):
    use("npm").add("standin-good")
    log = Path(log_of(world).path)
    log.write_text("x" + log.read_text()[1:])
    assert [kind for kind, *_ in attention(world)] == ["damaged"]
    assert "Lines of the log cannot be read" in cli(world, "exposed", "standin-good").stdout
    code, report = answer(world, "recheck")
    assert code == 2 and "cannot be read" in report["error"]


def test_a_released_log_can_be_rechecked(world):
    package = {"name": "standin-suspect", "version": "1.0.0", "status": "installed"}
    log_of(world).append(
        {"event": "run", "command": "pip install a", "verdict": "clean", "packages": [package]}
    )
    code, report = answer(world, "recheck")
    assert (code, names(report["flagged"])) == (1, [("pypi", "standin-suspect")])


def test_exposed_answers_from_the_disk(use, world):
    driver = use("npm")
    for name in ("kept", "gone", "by-hand"):
        world.init("npm", name)
        cli(
            world,
            "run",
            "--",
            "npm install standin-parent" if name != "by-hand" else "npm install",
            cwd=name,
        )
    shutil.rmtree(world.project / "gone")
    driver.unprotected("cd by-hand && npm install standin-leaf")
    world.activate(world.venv(world.home / "envs/one"))
    driver.run("pip install standin-leaf", sandbox="off")

    code, found = answer(world, "exposed", "standin-leaf@1.0.0")
    present = {
        (each["directory"].rpartition("/")[2], each["ecosystem"], each["contained"])
        for each in found["present"]
    }
    assert (code, present) == (
        1,
        {("kept", "npm", True), ("by-hand", "npm", None), ("project", "pypi", False)},
    )
    assert [(each["directory"], each["name"], each["version"]) for each in found["past"]] == [
        (str(world.project / "gone"), "standin-leaf", "1.0.0")
    ]
    text = cli(world, "exposed", "standin-leaf").stdout
    assert 'deny_versions: ["standin-leaf@1.0.0"]' in text and "rotate them" in text
    assert "Its install was contained" in cli(world, "exposed", "standin-parent").stdout
    assert world.find("standin-leaf", "kept")
    assert answer(world, "exposed", "standin-leaf@2.0.0") == (
        0,
        {
            "present": [],
            "past": [],
            "projects": 4,
            "unreadable_lines": 0,
            "searched_in_part": [],
            "advice": [],
        },
    )


@pytest.mark.parametrize(
    "manager, install", [("npm", "npm i -g"), ("cargo", "cargo add"), ("pnpm10", "pnpm add")]
)
def test_exposed_knows_where_each_manager_puts_it(use, world, manager, install):
    use(manager).run(f"{install} standin-parent")
    assert [
        each["directory"] for each in answer(world, "exposed", "standin-leaf")[1]["present"]
    ] == [str(world.npm_prefix / "lib" if "-g" in install else world.project)]


def test_exposed_advises_denying_only_the_bad_version(use, world):
    use("npm")
    for number in range(2, 5):
        world.sfw.add("npm", "many", f"{number}.0.0")
    for number in range(2, 5):
        world.init("npm", f"p{number}")
        cli(world, "run", f"npm install many@{number}", cwd=f"p{number}")
    assert "deny_" not in cli(world, "exposed", "many").stdout
    Ledger(Profile.current(str(world.hermes_home))).add(
        {Release("npm", "many", "3.0.0"): Entry(Status.BLOCKED)}
    )
    advice = " ".join(answer(world, "exposed", "many")[1]["advice"])
    assert 'deny_versions: ["many@3.0.0"]' in advice and "/p3 && npm uninstall many`" in advice
    assert "p2" not in advice


def test_a_mirror_is_a_problem_until_it_is_trusted_or_its_packages_are_gone(use, world):
    driver = use("npm")
    world.write(".npmrc", "@standin:registry=https://mirror.example/\n")
    assert driver.add("@standin/scoped standin-suspect", flagged="warn").verdict == "flagged"
    assert cli(world, "log", "--json", "--verdict", "unchecked").stdout.count("\n") == 1
    assert [kind for kind, *_ in attention(world)] == ["flagged", "unchecked"]
    world.env["HERMES_SFW_TRUSTED_SOURCES"] = "mirror.example"
    assert [kind for kind, *_ in attention(world)] == ["flagged"]
    del world.env["HERMES_SFW_TRUSTED_SOURCES"]
    driver.unprotected("npm uninstall @standin/scoped standin-suspect")
    assert attention(world) == []


def test_a_removed_record_is_never_an_all_clear(use, world):
    driver = use("npm")
    for name in ("standin-good", "standin-tool", "standin-leaf"):
        driver.add(name)
    log = Path(log_of(world).path)
    first, _, last = log.read_text().splitlines(keepends=True)
    log.write_text(first + last)
    assert [kind for kind, *_ in attention(world)] == ["damaged"]
    assert answer(world, "recheck")[0] == 2
    log.write_text(last)  # the start of a log may be cut off
    assert (attention(world), answer(world, "recheck")[0]) == ([], 0)


def test_a_recheck_from_cron_finds_the_managers_and_alerts_just_after_another(use, world):
    use("cargo").add("standin-tool")
    world.sfw.set_verdict("standin-tool", "malicious")
    (world.home / ".cargo/bin").mkdir(parents=True, exist_ok=True)
    (world.bin / "cargo").rename(world.home / ".cargo/bin/cargo")
    sent = world.root / "sent"
    world.write(world.bin / "hermes", f"#!/bin/sh\ntouch {sent}", True)
    world.write(state(world) / "last-alert", "sent\n")
    done = cli(world, "recheck", env={"HERMES_SFW_ALERT_TARGET": "telegram"})
    assert done.returncode == 1 and "newly blocked: standin-tool" in done.stdout
    assert world.run(f"until [ -e {sent} ]; do sleep .05; done", timeout=30).returncode == 0


@pytest.mark.fast
def test_exposed_gives_no_all_clear_that_it_cannot_back(world):
    done = cli(world, "exposed", "a@0.9.0,1.0.0")
    assert done.returncode == 2 and "'1.0.0' is a version" in done.stderr
    Path(log_of(world).path).mkdir(parents=True)
    assert cli(world, "exposed", "a").returncode == 2


def test_a_blank_line_or_a_second_log_joined_on_is_no_damage(use, world):
    driver, log = use("npm"), Path(log_of(world).path)
    driver.add("standin-good")
    log.write_text(log.read_text() + "\n")
    driver.add("standin-tool")
    log.write_text(log.read_text() * 2)
    assert (attention(world), answer(world, "recheck")[0]) == ([], 0)


def test_since_leaves_old_damage_out(use, world):
    use("npm").add("standin-good")
    log = Path(log_of(world).path)
    log.write_text('junk\n{"time": "2020-01-01T00:00:00Z"}\n' + log.read_text())
    done = cli(world, "recheck")
    assert done.returncode == 2 and "`--since` a later time" in done.stdout
    assert cli(world, "recheck", "--since", "1d").returncode == 0
    assert cli(world, "exposed", "something-else").returncode == 2
