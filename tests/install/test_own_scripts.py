"""A manager that the project's own install script starts is a part of that install."""

import json
import shutil

import pytest

from tests.cli.front import cli
from tests.firewall.test_release_age import fetched, publish
from tests.support.driver import reasons

BAD = "standin-malicious-tool"


@pytest.fixture
def nest(world):
    def write(script, *needs, event="postinstall"):
        world.write("package.json", json.dumps({"name": "app", "scripts": {event: script}}))
        world.write("web/package.json", json.dumps({"dependencies": dict.fromkeys(needs, "1")}))

    return write


@pytest.mark.parametrize("manager", ["pnpm10", "yarn1"])
def test_it_takes_nothing_from_the_users_cache_and_needs_none(world, use, nest, manager):
    driver = use(manager)
    nest("npx -y standin-tool", event="preinstall")
    result = driver.run(f"{driver.program} install")
    assert (result.verdict, result.success) == ("clean", True), result
    assert not (world.home / ".npm/_cacache").exists()

    driver.unprotected(f"npx -y {BAD}")
    shutil.rmtree(world.sfw.markers), world.sfw.markers.mkdir()
    nest(f"npx -y {BAD}")
    assert driver.run(f"{driver.program} install --force").blocked == [BAD]
    assert not world.sfw.ran(BAD)


@pytest.mark.parametrize("inner, rounds", [("npm", 1), ("pnpm", 2)])
def test_its_packages_are_named_also_from_a_store(world, use, nest, inner, rounds):
    driver = use("npm")
    nest(f"cd web && {inner} install", "standin-parent")
    for _ in range(rounds):
        result = driver.run("npm install")
        assert (result.verdict, result.installed) == ("clean", ["standin-leaf", "standin-parent"])
        shutil.rmtree(world.project / "web/node_modules")


def test_a_suspect_never_reaches_the_script(world, use, nest):
    driver = use("npm")
    nest("cd web && npm install && touch ../ran", "standin-suspect")
    assert driver.run("npm install").verdict == "flagged"
    assert not world.find("standin-suspect", "web") and not (world.project / "ran").exists()


def test_a_suspect_from_a_store_is_removed_and_the_advice_says_what_stays(world, use, nest):
    driver = use("npm")
    nest("cd web && pnpm install", "standin-suspect", "standin-good")
    driver.unprotected("cd web && pnpm install && rm -r node_modules")
    result = driver.run("npm install")
    assert (result.verdict, result.installed) == ("flagged", ["standin-good"])
    assert not (world.project / "web/node_modules/standin-suspect").exists()
    assert "as it was before" not in result.advice
    assert f"cd {world.project}/web && pnpm remove standin-suspect" in result.advice


def test_a_young_version_that_it_pins_installs(world, use, nest):
    driver = use("npm")
    world.activate(world.venv())
    publish(world, "pypi")
    world.write("requirements.txt", "tool==1.1.0\n")
    nest("pip install -r requirements.txt")
    result = driver.run("npm install")
    assert (result.verdict, result.installed, fetched(world)) == ("clean", ["tool"], {"1.1.0"})
    assert "was let in" in reasons(result, "release_age")


@pytest.mark.parametrize("case", ["a copy", "a local folder", "a private registry"])
def test_no_private_name_is_sent(world, use, nest, case):
    driver, own = use("npm"), json.dumps({"name": "corp-lib", "version": "1.0.0"})
    if case == "a copy":
        nest("cp -r src dist")
        world.write("src/node_modules/corp-lib/package.json", own)
    elif case == "a local folder":
        nest("cd web && yarn install")
        world.write("lib/package.json", own)
        world.write("web/package.json", json.dumps({"dependencies": {"corp-lib": "file:../lib"}}))
    else:
        world.sfw.add("npm", "corp-lib")
        nest("cd web && pnpm install", "corp-lib")
        world.write("web/.npmrc", "registry=https://mirror.example/\n")
        driver.unprotected("cd web && pnpm install && rm -r node_modules")
    seen = len(world.sfw.requests)
    result = driver.run("npm install")
    assert result.success and result.verdict == ("unchecked" if "registry" in case else "clean")
    sent = (each for each in world.sfw.requests[seen:] if each["host"] != "mirror.example")
    assert not [each for each in sent if "corp-lib" in each["path"]]


def test_later_bad_news_is_filed_under_the_project_below_alone(world, use, nest):
    driver = use("npm")
    nest("cd web && npm install", "standin-parent")
    assert driver.run("npm install").success
    world.sfw.set_verdict("standin-leaf", "malicious")
    cli(world, "recheck")
    rows = json.loads(cli(world, "report", "--json").stdout)["attention"]
    places = [each["directory"] for each in rows if each["kind"] == "blocked"]
    assert places == [str(world.project / "web")]
