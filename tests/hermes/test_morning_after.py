"""What real Hermes adds to the morning's report, and how little the model is told."""

import json

from hermes_sfw.firewall.ask import CONTROL
from tests.cli.front import chat, log_of
from tests.standin.catalogue import BENCHMARK
from tests.support.hermes import sfw, terminal


def test_a_block_records_what_led_to_it_and_the_commands_work_in_chat(world, hermes):
    world.init("npm")
    world.sfw.add("npm", *CONTROL.package[:2], verdict="malicious")
    guide = world.write("docs/setup/guide.md", "the contents")
    hermes.run(
        *(terminal(f"echo {number}") for number in range(3)),
        ("read_file", {"path": str(guide)}),
        terminal("echo https://user:secret@blog.example/post?key=1"),
        sfw("npm install standin-good"),
        sfw("npm install standin-carrier"),
        terminal("npm install standin-malicious; true"),
    )
    records = [record for record in log_of(world).records() if record["event"] == "run"]
    led = ["terminal", "read_file docs/setup/guide.md", "terminal blog.example", "sfw"]
    assert [record.get("steps") for record in records] == [None, ["terminal", *led], [*led, "sfw"]]

    report, recheck, exposed = chat(hermes, "report", "recheck --json", "exposed standin-good")
    assert " > read_file docs/setup/guide.md > terminal blog.example > " in report
    assert "`/sfw exposed standin-malicious@1.0.0`" in report
    assert json.loads(recheck)["trusted"] and exposed.startswith("On disk now:")


def test_the_key_of_a_clean_install_is_short(world, hermes):
    hermes.settings(min_release_age="2d")
    world.sfw.add("npm", "the-one-asked-for", needs=list(BENCHMARK))
    world.write("package.json", json.dumps({"dependencies": {"the-one-asked-for": "1.0.0"}}))
    long = (
        f"npm install --no-audit --no-fund --loglevel=error {' '.join(BENCHMARK[5:])} standin-good"
    )
    first, second = hermes.run(terminal("npm install; true"), terminal(f"{long}; true")).results
    assert (first["sfw"]["installed"][0], first["sfw"]["installed_total"]) == (
        "the-one-asked-for",
        21,
    )
    assert second["sfw"]["installed"] == ["standin-good"]
    assert max(len(json.dumps(each["sfw"])) for each in (first, second)) < 300


def test_doctor_asks_the_backend_that_is_in_use(world, hermes, remote):
    def sfw_check():
        checks = json.loads(hermes.cli("sfw", "doctor", "--json").stdout)["checks"]
        return next((each["status"], each["detail"]) for each in checks if each["name"] == "sfw")

    hermes.use_ssh(remote)
    status, detail = sfw_check()
    assert status == "PASS" and str(remote.bin) in detail
    remote.remove("sfw")
    assert sfw_check()[0] == "FAIL"


def test_the_tool_is_brief_and_loses_no_warning_or_error(world, hermes):
    world.init("npm")
    world.activate(world.venv())
    world.sfw.add("npm", "wanted", needs=list(BENCHMARK))
    first, again, many, quiet, verbose, failed = hermes.run(
        terminal("npm install wanted"),
        terminal("npm install wanted"),
        sfw("npm install wanted"),
        sfw("pip install standin-good"),
        ("sfw", {"action": "run", "command": "pip install standin-tool", "verbose": True}),
        sfw("pip install standin-carrier"),
    ).results
    assert "tool_call: " in first["error"] and first["error"].startswith(again["error"])
    assert (many["installed"][0], many["installed_total"]) == ("wanted", 21)
    assert "Successfully installed" in quiet["stdout"] and "Collecting" not in quiet["stdout"]
    assert "Collecting" in verbose["stdout"] and "Collecting" in failed["stdout"]
    assert failed["verdict"] == "blocked" and "403" in failed["stderr"] and failed["advice"]
