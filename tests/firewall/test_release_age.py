"""The wait for young releases and new names, under default settings."""

import json
import re
import time

import pytest

from hermes_sfw.cli import slash
from tests.cli.front import cli
from tests.install.test_accounting import DEPENDS
from tests.support.driver import EACH, only, reasons

HOUR = 3600
WITH_A_LOCK = only("npm", "pnpm10", "pnpm12", "yarn1", "yarn4", "bun", "uv-project")


def publish(world, ecosystem, name="tool", hours_ago=30):
    """1.1.0 is over a day old, since some managers hold back younger releases by themselves."""
    world.sfw.add(ecosystem, name, "1.0.0", program=True)
    world.sfw.add(ecosystem, name, "1.1.0", program=True, published=time.time() - hours_ago * HOUR)


def fetched(world, name="tool"):
    served = (each["path"] for each in world.sfw.requests if each["status"] in (200, 206))
    archives = (path for path in served if not path.endswith(("json", ".metadata")))
    return {found[1] for path in archives if (found := re.search(rf"/{name}[-/](1\.\d\.0)", path))}


def pin(driver, version):
    return "tool" + ("==" if driver.ecosystem == "pypi" else "@") + version


def chat(world, monkeypatch, text):
    with monkeypatch.context() as patch:
        world.apply(patch)
        return slash.answer(text)


@pytest.mark.parametrize(("manager", "way"), EACH)
def test_an_older_release_is_picked_and_nothing_is_said(use, world, manager, way):
    driver = use(manager, way)
    publish(world, driver.ecosystem)
    result = driver.add("tool")
    assert (result.verdict, result.success, fetched(world)) == ("clean", True, {"1.0.0"})
    assert not reasons(result, "release_age") and len(world.sfw.commands) == 1
    for lock in world.project.glob("*lock*"):
        assert not re.search("127.0.0.1|exclude-newer|hermes", lock.read_text())


@pytest.mark.parametrize(("manager", "way"), EACH)
def test_a_young_pin_is_held_until_the_user_allows_it(use, world, monkeypatch, manager, way):
    driver = use(manager, way)
    publish(world, driver.ecosystem)
    result = driver.add(pin(driver, "1.1.0"))
    assert (result.verdict, result.success, fetched(world)) == ("refused", False, set())
    ends = time.strftime("%Y-%m-%d", time.gmtime(time.time() + 18 * HOUR + 30))
    for part in ("old enough is 1.0.0", ends, "`/sfw allow tool@1.1.0`"):
        assert part in result.advice and reasons(result, "release_age")

    assert "Allowed tool@1.1.0" in chat(world, monkeypatch, "allow tool@1.1.0")
    assert driver.add(pin(driver, "1.1.0")).success and fetched(world) == {"1.1.0"}


@pytest.mark.parametrize(("manager", "way"), [each for each in EACH if each[0] != "pipx"])
def test_a_range_that_only_a_young_version_meets_gets_our_advice(use, world, manager, way):
    driver = use(manager, way)
    publish(world, driver.ecosystem)
    world.sfw.add(driver.ecosystem, "tool", "2.0.0", published=time.time() - 25 * HOUR)
    spec = "'tool<2,>=1.0.5'" if driver.ecosystem == "pypi" else "tool@^1.0.5"
    command = f"cargo add {spec}" if manager == "cargo" else f"{driver.adding} {spec}"
    if manager == "cargo":
        world.write("Cargo.toml", DEPENDS.format("tool").replace('"1"', '"1.0.5"'))
        command = "cargo fetch"
    assert "/sfw allow tool@1.1.0" in driver.run(command).advice


@pytest.mark.parametrize(("manager", "way"), only("npm", "pnpm10", "yarn1", "bun", "pip", "uv"))
def test_a_version_that_does_not_exist_is_not_blamed_on_the_age(use, world, manager, way):
    driver = use(manager, way)
    publish(world, driver.ecosystem)
    beyond = "'tool>=3'" if driver.ecosystem == "pypi" else "tool@^3.0.0"
    for spec in (pin(driver, "1.0.7"), beyond):
        result = driver.add(spec)
        assert (result.verdict, result.success) == ("clean", False), spec


@pytest.mark.parametrize(("manager", "way"), WITH_A_LOCK)
def test_a_lock_file_with_a_young_version_installs_with_a_finding(use, world, manager, way):
    driver = use(manager, way)
    publish(world, driver.ecosystem)
    driver.unprotected(f"{driver.adding} tool")
    driver.forget()
    world.run("rm -rf .venv/lib/*/site-packages/tool* ~/.local/share/pnpm/store")
    result = driver.run("uv sync" if manager == "uv-project" else f"{driver.program} install")
    assert (result.verdict, result.success) == ("clean", True)
    assert "only 30 hour(s) old" in reasons(result, "release_age")
    assert driver.add("standin-good").success and fetched(world) == {"1.1.0"}


def test_cargo_keeps_its_lock_and_its_own_copy_of_the_index(use, world):
    driver = use("cargo", "routed")
    publish(world, "cargo")
    world.write("Cargo.toml", DEPENDS.format("tool"))
    assert driver.run("cargo build").success and fetched(world) == {"1.0.0"}
    (cached,) = world.home.glob(".cargo/registry/index/*/.cache/to/ol/tool")
    assert cached.read_bytes().count(b'"yanked": false') == 2

    driver.unprotected("cargo update")
    assert "1.1.0" in (world.project / "Cargo.lock").read_text()
    assert reasons(driver.run("cargo build"), "release_age")
    assert (
        driver.run("cargo update").success and "1.1.0" in (world.project / "Cargo.lock").read_text()
    )
    (world.project / "Cargo.lock").unlink()
    assert driver.run("cargo fetch").success
    assert "1.1.0" not in (world.project / "Cargo.lock").read_text()


@pytest.mark.parametrize("manager", ["pip", "uv"])
def test_requirements_install_a_young_version_only_if_they_pin_all(use, world, manager):
    driver = use(manager)
    publish(world, "pypi")
    world.write("loose.txt", "tool==1.1.0\nstandin-good\n")
    assert driver.add("-r loose.txt").verdict == "refused"
    world.write("all.txt", "-r pins.txt\n")
    world.write("pins.txt", "tool==1.1.0  # via app\n")
    result = driver.add("-r all.txt")
    assert result.success and reasons(result, "release_age")


@pytest.mark.parametrize(
    "manager, command",
    [
        ("npm", "npm install -g tool"),
        ("pip", "pip install --force-reinstall tool"),
        ("uv", "uv pip install --upgrade tool"),
        ("uv", "uv tool install --force --upgrade tool"),
        ("cargo", "cargo install tool"),
    ],
)
def test_what_is_installed_is_not_downgraded(use, world, manager, command):
    driver = use(manager, "routed")
    publish(world, driver.ecosystem)
    driver.unprotected(command)
    assert driver.run(command).success and "1.0.0" not in fetched(world)


@pytest.mark.parametrize(("manager", "way"), [each for each in EACH if each[0] != "pipx"])
def test_a_cached_index_does_not_get_around_it(use, world, manager, way):
    driver = use(manager, way)
    publish(world, driver.ecosystem)
    driver.unprotected(f"{driver.adding} tool")
    driver.start_again()
    assert driver.add("tool", min_release_age=0).success
    driver.start_again()
    world.run("rm -rf ~/.cargo/bin ~/.cargo/.crates*")
    assert driver.add("tool").success
    assert {each["version"] for each in driver.records[-1]["packages"]} == {"1.0.0"}


@pytest.mark.parametrize(
    ("manager", "path", "text"),
    [
        ("npm", ".npmrc", "min-release-age=7\n"),
        ("pnpm12", "pnpm-workspace.yaml", "minimumReleaseAge: 10080\n"),
        ("yarn4", ".yarnrc.yml", "npmMinimalAgeGate: 7d\n"),
        ("uv", "uv.toml", 'exclude-newer = "7 days"\n'),
    ],
)
def test_a_projects_longer_wait_holds(use, world, manager, path, text):
    driver = use(manager)
    publish(world, driver.ecosystem, hours_ago=72)
    world.sfw.add(driver.ecosystem, "tool", "1.2.0", published=time.time())
    world.write(path, text)
    assert driver.add("tool").success and fetched(world) == {"1.0.0"}


@pytest.mark.parametrize(("manager", "way"), [each for each in EACH if each[0] != "pipx"])
def test_an_excluded_package_need_not_wait_but_its_dependencies_do(use, world, manager, way):
    driver = use(manager, way)
    publish(world, driver.ecosystem, "inner")
    young = time.time() - 30 * HOUR
    world.sfw.add(driver.ecosystem, "tool", "1.1.0", needs=["inner"], program=True, published=young)
    assert driver.add("tool", min_release_age_exclude="other, to*").success
    assert (fetched(world), fetched(world, "inner")) == ({"1.1.0"}, {"1.0.0"})


def test_it_holds_in_a_task_and_a_lock_file_in_a_subfolder_still_installs(use, world):
    driver = use("npm", "routed")
    for ecosystem in ("npm", "pypi"):
        publish(world, ecosystem)
    publish(world, "npm", "locked")
    world.init("npm", "web")
    driver.unprotected("cd web && npm install locked && rm -r node_modules")
    world.activate(world.venv())
    world.write("Makefile", "all:\n\tnpm install tool\n\tpip install tool\n\tcd web && npm ci\n")
    assert driver.run("make").success
    assert (fetched(world), fetched(world, "locked")) == ({"1.0.0"}, {"1.1.0"})


def test_an_archives_address_is_no_way_around_it(use, world):
    driver = use("npm")
    publish(world, "npm")
    result = driver.add(f"{driver.default_registry()}tool/-/tool-1.1.0.tgz")
    assert (result.verdict, fetched(world)) == ("refused", set())


def test_a_client_that_reads_only_html_gets_no_young_file(use, world):
    driver = use("pip", "routed")
    publish(world, "pypi")
    page = driver.script(f"curl -sS {driver.default_registry()}/tool/").stdout
    assert "tool-1.0.0" in page and "1.1.0" not in page


@pytest.mark.parametrize(("manager", "way"), EACH)
def test_a_new_name_waits_if_the_command_adds_it(use, world, monkeypatch, manager, way):
    driver = use(manager, way)
    world.sfw.add(driver.ecosystem, "tool", program=True, published=time.time() - 240 * HOUR)
    result = driver.add("tool")
    assert (result.verdict, fetched(world)) == ("refused", set())
    assert "only 10 day(s)" in reasons(result, "new_name") and "/sfw allow tool" in result.advice
    if manager in ("npm", "pip"):
        world.sfw.add(driver.ecosystem, "outer", needs=["tool"])
        assert driver.add("outer").success
    else:
        chat(world, monkeypatch, "allow tool@1.0.0")
        assert driver.add("tool").success


@pytest.mark.parametrize(("manager", "way"), EACH)
def test_a_name_that_does_not_exist_gets_advice_not_to_guess(use, manager, way):
    result = use(manager, way).add("reqeusts")
    assert "no package called reqeusts. Do not guess" in result.advice
    assert "doctor" not in result.advice


@pytest.mark.fast
def test_only_the_user_allows_and_can_take_it_back(world, monkeypatch):
    assert cli(world, "allow", "a@1.0.0").returncode == 1
    assert "cannot be allowed" in chat(world, monkeypatch, "allow @s/b a@^1")
    assert "Allowed now: nothing" in chat(world, monkeypatch, "allow")
    chat(world, monkeypatch, "allow @s/b a==1.0")
    assert "@s/b, a@1.0. To take one back" in chat(world, monkeypatch, "allow")
    assert "Took back a@1.0" in chat(world, monkeypatch, "allow —remove a")
    logged = [json.loads(line) for line in cli(world, "log", "--json").stdout.splitlines()]
    assert "/sfw allow a@1.0" in [each["command"] for each in logged]
    assert "All is well" in cli(world, "report").stdout


def test_what_one_projects_lock_lets_in_does_not_reach_another(use, world):
    driver = use("pnpm12", "routed")
    publish(world, "npm")
    driver.unprotected("pnpm add tool")
    assert driver.run("pnpm update").success
    driver.start_again()
    assert driver.add("tool").success
    assert {each["version"] for each in driver.records[-1]["packages"]} == {"1.0.0"}


def test_a_new_name_waits_although_it_has_come_as_a_dependency(use, world):
    driver = use("uv")
    world.sfw.add("pypi", "tool", published=time.time() - 240 * HOUR)
    world.sfw.add("pypi", "outer", needs=["tool"])
    assert driver.add("outer").success
    driver.start_again()
    assert driver.add("tool").verdict == "refused"


def test_a_pinned_optional_part_is_allowed_with_its_package_or_else_named(use, world, monkeypatch):
    driver, young = use("npm"), time.time() - HOUR
    publish(world, "npm", "native")
    world.sfw.add("npm", "tool", "1.1.0", published=young, optional=["native==1.1.0"])
    result = driver.add("tool", min_release_age_exclude="tool")
    assert result.success and "`/sfw allow tool@1.1.0`" in reasons(result, "release_age")
    driver.start_again()
    chat(world, monkeypatch, "allow tool@1.1.0")
    assert driver.add("tool").installed == ["native", "tool"]


def test_a_name_that_another_index_has_is_not_said_not_to_exist(use, world):
    world.sfw.add("pypi", "inner", script=True, fails=True, hosts=["mirror.example"])
    result = use("pip").add("inner --extra-index-url https://mirror.example/simple")
    assert not result.success and "no package called" not in result.advice


@pytest.mark.parametrize(
    "manager, adding",
    [
        ("npm", "tool --lockfile-version 1"),
        ("bun", "tool"),
        ("yarn1", "t@npm:tool@1.1.0"),
        ("yarn4", "t@npm:tool@1.1.0"),
    ],
)
def test_old_lock_files_and_aliases_install_too(use, world, manager, adding):
    driver = use(manager, "routed" if manager == "bun" else "tool")
    publish(world, "npm")
    world.write("bunfig.toml", "[install]\nsaveTextLockfile = false\n")
    driver.unprotected(f"{driver.adding} {adding}")
    driver.forget()
    assert driver.run(f"{driver.program} install").success


def test_compiling_again_keeps_a_young_pin(use, world):
    driver = use("uv")
    publish(world, "pypi")
    world.write("requirements.in", "tool\n")
    compiled = world.write("requirements.txt", "tool==1.1.0\n")
    assert driver.run("uv pip compile requirements.in -o requirements.txt").success
    assert "tool==1.1.0" in compiled.read_text()


def test_the_advice_for_a_new_name_has_the_version_that_was_asked_for(use, world):
    for version in ("1.0.0", "2.0.0"):
        world.sfw.add("npm", "tool", version, published=time.time() - HOUR)
    assert "`/sfw allow tool@1.0.0`" in use("npm").add("tool@1.0.0").advice
