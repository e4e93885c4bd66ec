"""Each registry is asked in its own terms: spelling, removal, quarantine, redirects and limits."""

import json

import pytest

from hermes_sfw.firewall.ask import CONTROL
from hermes_sfw.history.ledger import Entry, Ledger, Release, Status
from hermes_sfw.profile import Profile
from tests.cli.front import cli
from tests.install.test_accounting import DEPENDS


@pytest.fixture(autouse=True)
def control(world):
    world.sfw.add("npm", *CONTROL.package[:2], verdict="malicious")


def recheck(world):
    done = cli(world, "recheck", "--json")
    report = json.loads(done.stdout)
    named = {key: [each["name"] for each in report[key]] for key in ("blocked", "removed")}
    return done.returncode, named["blocked"], named["removed"]


def fetch_crate(use, world, name, version="1.0.0"):
    world.sfw.add("cargo", name, version)
    driver = use("cargo")
    world.write("Cargo.toml", DEPENDS.format(name))
    assert driver.run("cargo fetch").verdict == "clean"


@pytest.mark.parametrize("name", ["evil_crate", "Evil-Crate"])
def test_a_crate_in_cargos_home_is_asked_about_as_it_is_spelled(use, world, name):
    world.sfw.add("cargo", name, verdict="malicious", script=True)
    driver = use("cargo", "routed")
    world.write("Cargo.toml", DEPENDS.format(name))
    driver.unprotected("cargo fetch")
    result = driver.run("cargo build")
    assert (result.verdict, result.blocked, world.sfw.ran(name)) == ("blocked", [name], False)
    assert f"{name}@1.0.0 is on this machine" in result.advice


def test_npms_names_differ_by_case(use, world):
    world.sfw.add("npm", "JSONStream", verdict="malicious")
    world.sfw.add("npm", "jsonstream")
    driver = use("pnpm12")
    driver.unprotected("pnpm store add JSONStream")
    assert driver.add("jsonstream").verdict == "clean"
    assert driver.add("JSONStream").blocked == ["JSONStream"]
    assert driver.add("standin-good").verdict == "clean"


def test_a_block_that_the_ledger_holds_in_lower_case_is_not_lost(use, world):
    world.sfw.add("npm", "JSONStream", verdict="malicious")
    driver = use("npm")
    driver.unprotected("npm install JSONStream")
    ledger = Ledger(Profile.current(str(world.hermes_home)))
    ledger.add({Release("npm", "jsonstream", "1.0.0"): Entry(Status.BLOCKED)})
    assert driver.add("standin-good").blocked == ["JSONStream"]


@pytest.mark.parametrize(
    "name, version", [("serde_json", "1.0.0"), ("Cc", "1.0.0"), ("zip", "1.0.0+zstd.1.5")]
)
def test_a_crate_passes_until_it_is_deleted(use, world, name, version):
    fetch_crate(use, world, name, version)
    assert recheck(world) == (0, [], [])
    world.sfw.configure(packages=[p for p in world.sfw.settings.packages if p.name != name])
    assert recheck(world) == (0, [], [name])


def test_a_refusal_of_sfw_does_not_pass_for_a_deleted_crate(use, world):
    fetch_crate(use, world, "serde_json")
    world.sfw.configure(fault="bare_403")
    assert recheck(world) == (2, [], [])


def test_a_quarantined_project_is_blocked(use, world):
    driver = use("pip")
    assert driver.add("standin-good standin-leaf").verdict == "clean"
    world.sfw.set_verdict("standin-good", "quarantined")
    assert recheck(world) == (1, ["standin-good"], [])
    result = driver.add("standin-tool")
    assert result.verdict == "blocked" and "quarantine" in result.findings[0].reason


@pytest.mark.parametrize(
    "detour, code",
    [
        *((each, 1) for each in ("busy", "busy_until", "busy_unsaid", "moved")),
        *((each, 2) for each in ("busy_for_hours", "moved_away", "moved_in_a_circle")),
    ],
)
def test_a_rate_limit_is_waited_for_and_a_redirect_followed_within_the_registry(
    use, world, detour, code
):
    assert use("pip").add("standin-good standin-leaf").verdict == "clean"
    world.sfw.set_verdict("standin-leaf", "malicious")
    world.sfw.configure(detour=detour)
    assert recheck(world) == (code, ["standin-leaf"] if code == 1 else [], [])
    assert "elsewhere.example" not in {each["host"] for each in world.sfw.requests}
