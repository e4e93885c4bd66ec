"""Wait out fresh releases. standin-fresh 1.1.0 is an hour old, and 1.0.0 years."""

import json
import time

import pytest

from tests.protections.driver import only, reasons

GATED = only("npm", "pnpm10", "pnpm12", "yarn4", "bun", "pip", "uv")


def publish(world, ecosystem, hours_ago):
    """Older than a day, since some managers hold back younger releases by themselves."""
    world.sfw.add(ecosystem, "standin-fresh", "1.1.0", published=time.time() - hours_ago * 3600)


def fetched(world):
    paths = [r["path"] for r in world.sfw.requests if r["path"].endswith((".tgz", ".whl"))]
    return {
        version for version in ("1.0.0", "1.1.0") if any(f"fresh-{version}" in p for p in paths)
    }


@pytest.mark.parametrize(("manager", "way"), GATED)
def test_an_older_release_is_picked(use, world, manager, way):
    driver = use(manager, way)
    publish(world, driver.ecosystem, 30)
    said = reasons(driver.add("standin-fresh", min_release_age=48), "release_age")
    assert fetched(world) == {"1.0.0"}
    assert said.startswith("cutoff 2") and f", enforced by {driver.program} " in said


@pytest.mark.parametrize(("manager", "way"), only("yarn1", "uv-project", "cargo"))
def test_the_result_says_where_it_is_not_enforced(use, world, manager, way):
    driver = use(manager, way)
    assert "not enforced" in reasons(driver.add("standin-tool", min_release_age=48), "release_age")
    if manager == "uv-project":
        assert "exclude-newer" not in (world.project / "uv.lock").read_text()


@pytest.mark.parametrize(("manager", "way"), only("npm", "pnpm10", "pnpm12", "yarn4", "bun"))
def test_a_lock_file_with_a_young_version_installs(use, world, manager, way):
    driver = use(manager, way)
    publish(world, "npm", 30)
    driver.unprotected(f"{driver.adding} standin-fresh@1.1.0")
    driver.forget()
    assert driver.run(f"{driver.program} install", min_release_age=48).success
    added = driver.add("standin-good", min_release_age=48)
    if manager == "pnpm12":  # it holds the whole lock file to the age
        assert not added.success and "min_release_age" in added.advice
    else:
        assert added.success


@pytest.mark.parametrize("manager", ["pip", "uv"])
def test_pinned_requirements_install_and_a_new_pin_gets_advice(use, world, manager):
    driver = use(manager)
    assert "min_release_age" in driver.add("standin-fresh==1.1.0", min_release_age=48).advice
    world.write("all.txt", "-r pins.txt\n")
    world.write("pins.txt", "standin-fresh==1.1.0  # via app\n")
    assert driver.add("-r all.txt", min_release_age=48).success


@pytest.mark.parametrize(
    ("manager", "path", "text", "ours"),
    [
        ("npm", ".npmrc", "min-release-age=7\n", 25),
        ("pnpm12", ".npmrc", "minimum-release-age=10080\n", 25),
        ("yarn4", ".yarnrc.yml", "npmMinimalAgeGate: 7d\n", 25),
        ("pip", ".venv/pip.conf", "[install]\nuploaded-prior-to = P7D\n", 25),
        ("uv", "uv.toml", 'exclude-newer = "7 days"\n', 25),
        ("npm", ".npmrc", "min-release-age=1\n", 48),
        ("pnpm10", "pnpm-workspace.yaml", "minimumReleaseAge: 5\n", 48),
        ("pnpm12", "pnpm-workspace.yaml", "minimumReleaseAge: 5\n", 48),
    ],
)
def test_the_stricter_of_two_settings_holds(use, world, manager, path, text, ours):
    driver = use(manager)
    publish(world, driver.ecosystem, 30)
    world.write(path, text)
    assert driver.add("standin-fresh", min_release_age=ours).success
    assert fetched(world) == {"1.0.0"}


def test_a_downgrade_is_reported(use, world, way):
    driver = use("npm", way)
    world.write("package.json", json.dumps({"dependencies": {"standin-fresh": "^1.0.0"}}))
    driver.unprotected("npm install")
    assert reasons(driver.run("npm update", min_release_age=48), "downgrade") == "it was 1.1.0"


def test_a_private_scope_leaves_the_public_packages_gated(use, world):
    driver = use("npm")
    world.write(".npmrc", "@standin:registry=https://mirror.example\n")
    assert driver.add("standin-fresh @standin/scoped", min_release_age=48).success
    assert fetched(world) == {"1.0.0"}


def test_a_uv_tool_remembers_a_span_and_not_a_date(use, world):
    assert use("uv").run("uv tool install standin-tool", min_release_age=48).success
    assert "exclude-newer-span" in next(world.home.rglob("uv-receipt.toml")).read_text()


def test_an_option_cannot_weaken_it(use):
    driver = use("pip")
    for command in ("npm i b --min-release-age 0", "pip install b --uploaded-prior-to 2999-01-01"):
        assert "would weaken" in driver.run(command, min_release_age=48).error


def test_a_pinned_pnpm_is_not_fetched_outside_the_firewall(use, world):
    driver = use("pnpm10")
    world.write("package.json", json.dumps({"packageManager": "pnpm@9.1.0"}))
    said = reasons(driver.add("standin-good", min_release_age=48), "release_age")
    assert "pnpm 9.1.0 has no such switch" in said
    assert world.raw_hosts == []
