"""No unchecked cache."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.driver import CLI, only, reasons

MALWARE = "standin-malicious-tool"


def snapshot(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.suffix != ".lock")
    return {path: path.stat().st_mtime_ns for path in files}


def downloads(world):
    return sum(r["path"].endswith((".tgz", ".whl")) for r in world.sfw.requests)


@pytest.mark.parametrize(("manager", "way"), only("npm", "yarn1", "yarn4", "bun", "pip", "uv"))
def test_malware_in_the_users_cache_is_still_blocked(use, world, manager, way):
    driver = use(manager, way)
    driver.unprotected(f"{driver.adding} {MALWARE}")
    driver.forget()
    before = snapshot(world.home)
    assert driver.add(MALWARE).verdict == "blocked"
    assert snapshot(world.home) == before
    assert driver.bare(MALWARE).returncode == 0


def test_an_isolated_pip_leaves_the_users_cache_alone_and_can_build(use, world):
    driver = use("pip", CLI)
    world.sfw.add("pypi", "built", script=True)
    before = snapshot(world.home)
    result = driver.add("--isolated built")
    assert (result.verdict, result.installed) == ("clean", ["built"])
    assert snapshot(world.home) == before


@pytest.mark.parametrize(("manager", "way"), only("pnpm10", "pnpm12"))
def test_a_store_that_cannot_be_isolated_is_reported(use, manager, way):
    driver = use(manager, way)
    assert driver.add("standin-tool").findings == []
    driver.forget()
    again = driver.add("standin-tool")
    assert again.verdict == "clean" and reasons(again, "reused")


def test_without_isolation_the_users_cache_is_reported(use):
    driver = use("uv")
    driver.unprotected("uv pip install standin-good")
    driver.forget()
    assert "isolated_cache" in reasons(driver.add("standin-good", isolated_cache=False), "reused")


def test_yarns_cache_argument_in_a_file_is_unchecked(use, world):
    driver = use("yarn1")
    world.write(".yarnrc", f"--cache-folder {world.home}/mine\n")
    assert "/mine" in reasons(driver.add("standin-good"), "unchecked")
    assert world.find("standin-good", world.home / "mine")


def test_the_cache_is_used_until_a_run_spoils_it(use, world, way):
    driver = use("uv", way)

    def fetched_again():
        driver.run("uv pip uninstall standin-good")
        before = downloads(world)
        assert driver.add("standin-good").success
        return downloads(world) > before

    assert fetched_again()
    assert driver.add(MALWARE).verdict == "blocked"
    assert driver.add("x", deny_packages="x").verdict == "refused"
    assert not fetched_again()
    assert driver.add("standin-suspect").verdict == "flagged"
    driver.run("uv pip uninstall standin-suspect")
    assert fetched_again()
    assert driver.add("standin-leaf -i https://mirror.example/simple").verdict == "unchecked"
    assert fetched_again()


def test_what_an_api_failure_let_in_is_checked_next_time(use, world):
    driver = use("npm")
    world.sfw.configure(fault="api_error")
    assert driver.add(MALWARE).verdict == "firewall_error"
    world.sfw.configure(fault=None)
    shutil.rmtree(world.project / "node_modules")
    assert driver.run("npm ci").verdict == "blocked"


def test_concurrent_installs_share_one_cache(use, world):
    driver = use("npm")

    def install(name):
        world.init("npm", name)
        return world.run([*CLI, "exec", "--", "npm", "install", "standin-parent"], cwd=name)

    with ThreadPoolExecutor(3) as pool:
        assert [(r.returncode, r.stderr) for r in pool.map(install, "abc")] == [(0, "")] * 3
    assert len(list(driver.caches.glob("*/*/data"))) == 1


def retire_from_elsewhere(world, command):
    world.init("npm", "other")
    world.run("python3 -m venv --without-pip other/.venv", check=True)
    argv = [*CLI, "exec", "--", *command.split(), "standin-suspect"]
    assert "flagged" in world.run(argv, cwd="other", env={"VIRTUAL_ENV": None}).stderr


def test_a_pnp_project_outlives_the_cache_that_it_points_into(use, world):
    driver = use("yarn4")
    world.env["YARN_NODE_LINKER"] = "pnp"
    assert driver.add("standin-tool standin-suspect", flagged="warn").verdict == "flagged"
    assert world.run("yarn run standin-tool hello").returncode == 0


def test_buns_global_store_outlives_its_retirement(use, world):
    driver = use("bun", "routed")
    world.write("bunfig.toml", '[install]\nlinker = "isolated"\nglobalStore = true\n')
    assert driver.add("standin-parent").verdict == "clean"
    package = world.project / "node_modules/standin-parent/package.json"
    assert driver.caches in package.resolve().parents
    retire_from_elsewhere(world, "bun add")
    assert package.exists()


@pytest.mark.parametrize("command", ["uv sync --project ../app", "make"])
@pytest.mark.parametrize(
    "setting", ["UV_LINK_MODE=symlink", "UV_PREVIEW_FEATURES=centralized-project-envs"]
)
def test_a_uv_project_that_has_moved_outlives_its_cache(use, world, command, setting):
    world.use("uv")
    driver = use("npm", "routed")
    world.env.update([setting.split("=")])
    project = '[project]\nname = "app"\nversion = "1"\ndependencies = ["standin-good"]\n'
    app = world.write("../app/pyproject.toml", project).parent
    world.env["PLACE"] = str(app)
    world.write("Makefile", "all:\n\tcd $$PLACE && uv sync\n")
    assert driver.run(command).verdict == "clean"
    shutil.copytree(app, world.root / "moved", symlinks=True)
    shutil.rmtree(app)
    (module,) = world.root.glob("moved/.venv/lib/*/site-packages/standin_good*/METADATA")
    assert driver.caches in module.resolve().parents
    retire_from_elsewhere(world, "uv pip install")
    world.run([world.root / "moved/.venv/bin/python", "-c", "import standin_good"], check=True)


@pytest.mark.parametrize(("manager", "way"), only("npm", "bun", "uv"))
def test_a_cache_that_nothing_points_into_is_deleted(use, manager, way):
    driver = use(manager, way)
    assert driver.add("standin-suspect").verdict == "flagged"
    assert not list(driver.caches.glob("*/*/data"))


def test_a_cache_folder_that_cannot_be_made_still_isolates(use, world):
    driver = use("uv")
    driver.unprotected(f"uv pip install {MALWARE}")
    driver.forget()
    world.write(driver.caches, "a file in the way")
    assert driver.add(MALWARE).verdict == "blocked"
