"""`flagged: block`, `deny_versions` and `deny_packages`, with the real managers."""

import pytest

from hermes_sfw import SFWConfig
from hermes_sfw.policy.rules import denying_version
from tests.cli.front import state
from tests.support.driver import only, reasons

DENIED = {"deny_versions": "standin-fresh@1.0.0"}


def test_with_flagged_block_a_suspect_fails_is_locked_and_does_not_run(use, world):
    driver = use("npm", "routed")
    world.sfw.set_verdict("standin-tool", "suspected")
    for _ in range(2):
        result = driver.run("npx -y standin-tool", flagged="block")
        assert (result.verdict, result.success, world.sfw.ran("standin-tool")) == (
            "flagged",
            False,
            False,
        )
    assert (state(world) / "locks/standin-tool").exists()


@pytest.mark.parametrize(
    ("manager", "way"), only("npm", "pnpm10", "yarn1", "yarn4", "bun", "uv-project")
)
def test_a_denied_version_is_refused_by_name_and_in_a_lock_file(use, world, manager, way):
    driver = use(manager, way)
    world.sfw.add(driver.ecosystem, "standin-fresh", "1.1.0")
    world.sfw.add(driver.ecosystem, "pins", needs=["standin-fresh"])
    exact = "standin-fresh==" if driver.ecosystem == "pypi" else "standin-fresh@"
    assert driver.add(f"{exact}1.0.0", **DENIED).verdict == "refused"
    assert driver.add("pins").success
    again = "uv sync" if driver.ecosystem == "pypi" else f"{driver.program} install"
    assert driver.run(again, **DENIED).success
    assert "deny_versions" in driver.run(again, deny_versions="standin-fresh@1.1.0").error
    assert driver.run(f"{driver.program} remove pins", deny_versions="standin-fresh@1.1.0").success


@pytest.mark.parametrize(("manager", "way"), only("npm", "pnpm10", "yarn4", "bun", "pip", "cargo"))
@pytest.mark.parametrize("denied", [{"deny_versions": "Inner==1.0"}, {"deny_packages": "inn*"}])
def test_a_denied_dependency_never_arrives_even_from_a_cache(use, world, manager, way, denied):
    driver = use(manager, way)
    world.sfw.add(driver.ecosystem, "inner", script=True)
    world.sfw.add(driver.ecosystem, "outer", needs=["inner"], program=True)
    if manager != "cargo":
        assert driver.add("outer").success
        driver.start_again()
    result = driver.add("outer", **denied)
    assert (result.verdict, result.success, world.sfw.ran("inner")) == ("refused", False, False)
    assert next(iter(denied)) in reasons(result, "denied") and not world.find("inner")


@pytest.mark.parametrize("entry", ["a", "a@^1.0.0", "a@1.x", "a@latest", "a>=1", "a@*"])
@pytest.mark.fast
def test_only_an_exact_version_can_be_denied(entry):
    assert "exact" in SFWConfig(deny_versions=entry).problems[0]


@pytest.mark.fast
def test_the_complaint_names_the_entry_that_is_wrong():
    entries = [*(f"package-{number}@1.0.0" for number in range(20)), "b@latest"]
    assert "which 'b@latest' is not" in SFWConfig(deny_versions=entries).problems[0]
    assert "name@version pairs" in SFWConfig(deny_versions={"a": "1.2.3"}).problems[0]


@pytest.mark.parametrize(
    "entry, denied",
    [
        ("a@1", "1.0.0 1.1.0 1.1.5"),
        ("a@1.1", "1.1.0 1.1.5"),
        ("a==1.1", "1.1.0"),
        ("a@1.0.0", "1.0.0"),
    ],
)
@pytest.mark.fast
def test_a_short_version_covers_what_it_does_in_npm(entry, denied):
    config, versions = SFWConfig(deny_versions=entry), "1.0.0 1.1.0 1.1.5 11.0.0".split()
    assert [each for each in versions if denying_version(config, "a", each)] == denied.split()


@pytest.mark.parametrize(
    "setting, value", [("deny_versions", "a@1.0.0, >2.0.0"), ("min_release_age_exclude", "a@1.1.0")]
)
@pytest.mark.fast
def test_an_entry_that_would_do_nothing_is_a_problem(setting, value):
    assert setting in SFWConfig(**{setting: value}).problems[0]
