"""Every package is accounted for: by this run, by the ledger, or by asking sfw."""

import json
import os
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from hermes_sfw.history.ledger import Ledger
from hermes_sfw.profile import Profile
from tests.support.driver import CLI, EACH, only, reasons

BAD = "standin-malicious-tool"
DEPENDS = '[package]\nname = "app"\nversion = "1.0.0"\nedition = "2021"\n[dependencies]\n{} = "1"\n'


def questions(world):
    """How many archives we have requested ourselves."""
    ours = (each["path"] for each in world.sfw.requests if not each["is_of_a_manager"])
    return sum(path.endswith((".tgz", ".whl", ".crate", "/download")) for path in ours)


def ledger(world):
    return Ledger(Profile.current(str(world.hermes_home)))


@pytest.mark.parametrize(("manager", "way"), [each for each in EACH if each[0] != "pipx"])
def test_a_fresh_install_needs_no_question_and_is_logged_with_its_source(use, world, manager, way):
    driver = use(manager, way)
    assert (driver.add("standin-tool").verdict, questions(world)) == ("clean", 0)
    (record,) = driver.records
    package = {"name": "standin-tool", "version": "1.0.0", "status": "installed"}
    assert record["packages"] == [{**package, "ecosystem": driver.ecosystem, "source": "public"}]


@pytest.mark.parametrize(("manager", "way"), only("pnpm10", "pnpm12", "npm", "pip", "uv"))
def test_malware_from_a_store_is_blocked_with_advice_to_remove_it(use, world, manager, way):
    driver = use(manager, way)
    driver.unprotected(f"{driver.adding} {BAD}")
    driver.forget()
    result = driver.add(BAD, isolated_cache=False)
    assert (result.verdict, result.success, result.blocked) == ("blocked", False, [BAD])
    assert "Remove it" in result.advice


@pytest.mark.parametrize("command", ["cargo fetch", "cargo build"])
def test_malware_in_cargos_home_is_not_built(use, world, command):
    driver = use("cargo", "routed")
    world.write("Cargo.toml", DEPENDS.format("standin-malicious"))
    driver.unprotected("cargo fetch")
    assert driver.run(command).verdict == "blocked"
    world.remove("sfw")
    assert "blocked as malware" in driver.run("cargo build").error
    assert not world.sfw.ran("standin-malicious")


@pytest.mark.parametrize("manager, command", [("pnpm10", "pnpm dlx"), ("bun", "bunx")])
def test_malware_that_a_runner_has_kept(use, world, manager, command):
    driver = use(manager, "routed")
    driver.unprotected(f"{command} {BAD}")
    assert driver.run(f"{command} {BAD}").verdict == "blocked"


def test_malware_in_the_users_cache_behind_a_program_that_we_cannot_read(use, world):
    driver = use("npm", "routed")
    driver.unprotected(f"npm install {BAD}")
    driver.forget()
    world.write("Makefile", "deps:\n\tnpm ci --silent\n")
    assert driver.run("make deps").verdict == "blocked"
    assert driver.run("make deps", isolated_cache=False).verdict == "blocked"


def test_sfw_is_asked_once_a_week_and_none_of_the_code_runs(use, world):
    driver = use("pip")
    command = "pip install --no-deps standin-good standin-leaf"
    driver.unprotected(command)
    for _ in range(2):
        driver.forget()
        result = driver.run(command, isolated_cache=False)
        assert (result.verdict, questions(world)) == ("clean", 2)
    assert len(world.sfw.commands) == 2


@pytest.mark.parametrize(
    "fault, verdict",
    [
        ("managers_only", "unchecked"),
        ("bare_403", "unchecked"),
        ("api_error", "firewall_error"),
        ("crash", "firewall_error"),
    ],
)
def test_without_a_usable_answer_it_is_not_clean_until_there_is_one(use, world, fault, verdict):
    driver = use("pnpm10")
    driver.unprotected(f"pnpm store add {BAD}")
    world.sfw.configure(fault=fault)
    result = driver.add(BAD)
    assert result.verdict == verdict
    assert verdict != "unchecked" or BAD in [each.package for each in result.findings]
    assert not driver.run("pnpm install", unchecked="block").success
    world.sfw.configure(fault=None)
    assert driver.run("pnpm install").verdict == "blocked"


@pytest.mark.parametrize(("manager", "way"), only("npm", "uv", "pnpm12"))
def test_bad_news_stays_until_the_package_is_gone(use, world, manager, way):
    driver = use(manager, way)
    verdicts = [driver.add("standin-suspect", flagged="warn").verdict]
    verdicts += [driver.add(name).verdict for name in ("standin-suspect", "standin-good")]
    assert verdicts == ["flagged"] * 3
    remove = "uv pip uninstall" if manager == "uv" else f"{driver.program} remove"
    assert driver.run(f"{remove} standin-suspect").success
    assert driver.add("standin-leaf").verdict == "clean"


def test_the_user_can_have_a_flag_forgotten(use, world):
    driver = use("npm")
    assert driver.add("standin-suspect").verdict == "flagged"
    assert ledger(world).forget("standin-suspect")
    assert driver.add("standin-good").verdict == "clean"


@pytest.mark.parametrize("name, verdict", [(BAD, "blocked"), ("standin-good", "clean")])
def test_a_retry_after_a_firewall_error_asks_about_what_is_on_disk(use, world, name, verdict):
    driver = use("npm")
    world.sfw.configure(fault="api_error")
    assert [driver.add(name).verdict for _ in range(2)] == ["firewall_error"] * 2
    world.sfw.configure(fault=None)
    assert driver.add(name).verdict == verdict


def test_what_a_killed_run_left_is_asked_about(use, world):
    driver = use("npm")
    world.write("package.json", json.dumps({"scripts": {"postinstall": "touch ready; sleep 600"}}))
    world.run("npm pkg set dependencies.standin-suspect=1", check=True)
    world.env["HERMES_SFW_FLAGGED"] = "warn"  # or the script would not start
    argv = [*CLI, "exec", "--", "npm", "install"]
    job = subprocess.Popen(argv, cwd=world.project, env=world.env, start_new_session=True)
    while not (world.project / "ready").exists() and job.poll() is None:
        time.sleep(0.02)
    os.killpg(job.pid, signal.SIGKILL)
    job.wait()
    world.run("npm pkg delete scripts", check=True)
    assert driver.run("npm install").verdict == "flagged"
    assert [record["verdict"] for record in driver.records] == ["interrupted", "flagged"]


def test_a_suspect_spoils_only_the_installs_that_hold_it(use, world):
    driver = use("uv")
    names = ["standin-suspect", "standin-parent", "standin-good"] * 3

    def install(number):
        command = ["uv", "pip", "install", "--target", f"t{number}", names[number]]
        return world.run([*CLI, "exec", "--", *command]).returncode

    with ThreadPoolExecutor(len(names)) as pool:
        assert list(map(bool, pool.map(install, range(len(names))))) == [True, False, False] * 3
    assert not world.find("standin-suspect", ".")
    verdicts = {(record["command"].split()[-1], record["verdict"]) for record in driver.records}
    assert verdicts == set(zip(names[:3], ["flagged", "clean", "clean"], strict=True))


def test_a_private_name_is_never_sent_to_the_public_registry(use, world):
    driver = use("pnpm10")
    world.write(".npmrc", "@standin:registry=https://mirror.example/\n")
    driver.unprotected("pnpm add @standin/scoped standin-good")
    driver.forget()
    assert (driver.run("pnpm install").verdict, questions(world)) == ("unchecked", 1)
    sources = {each["name"]: each["source"] for each in driver.records[-1]["packages"]}
    assert sources == {"@standin/scoped": "mirror.example", "standin-good": "public"}
    # The ledger still knows when no file says so any more.
    (world.project / ".npmrc").unlink()
    shutil.rmtree(world.project / "node_modules")
    assert "mirror.example" in reasons(driver.run("pnpm install --frozen-lockfile"), "unchecked")
    assert not [each for each in world.sfw.requests if "scoped" in each["path"]]


def test_the_projects_own_packages_are_not_asked_about(use, world):
    driver = use("npm")
    world.write("package.json", json.dumps({"workspaces": ["member"]}))
    world.write("member/package.json", json.dumps({"name": "ours", "version": "1.0.0"}))
    assert (driver.add("standin-good").verdict, questions(world)) == ("clean", 0)
    sources = {each["name"]: each["source"] for each in driver.records[-1]["packages"]}
    assert sources == {"ours": "local", "standin-good": "public"}


def test_a_ledger_that_cannot_be_read_is_never_clean(use, world):
    driver = use("uv")
    world.write(ledger(world).path, "not a database, but long enough to be read")
    assert "ledger.sqlite" in reasons(driver.add("standin-good"), "unchecked")


def test_a_silenced_cargo_install_from_a_used_home_is_unchecked(use):
    driver = use("cargo")
    driver.unprotected(f"cargo install {BAD}")
    assert "silenced" in reasons(driver.add(f"{BAD} -q --force --offline"), "unchecked")
    assert driver.add(f"{BAD} -q --force").blocked == [BAD]


@pytest.mark.parametrize(
    "manager, command", [("cargo", "cargo install"), ("pnpm10", "pnpm store add")]
)
def test_a_retry_that_does_nothing_repeats_the_flag(use, world, manager, command):
    driver = use(manager, "routed")
    world.sfw.set_verdict("standin-tool", "suspected")
    assert [driver.run(f"{command} standin-tool").verdict for _ in range(2)] == ["flagged"] * 2


def test_a_mirrors_package_does_not_borrow_the_pass_of_its_name(use, world):
    driver = use("pnpm12", "routed")
    assert driver.add("standin-good").verdict == "clean"
    driver.forget()
    (world.project / "pnpm-lock.yaml").unlink()
    world.write(world.home / ".config/pnpm/auth.ini", "registry=https://mirror.example/\n")
    assert driver.script("pnpm add standin-good --store-dir ./store").verdict == "unchecked"


def test_a_package_cannot_vouch_for_another_by_listing_it_as_bundled(use, world):
    driver = use("pnpm10")
    manifest = {"name": "bundler", "version": "1.0.0", "bundleDependencies": [BAD]}
    world.sfw.add("npm", "bundler", files={"package.json": json.dumps(manifest)})
    driver.unprotected(f"pnpm store add {BAD}")
    assert driver.add(f"bundler {BAD}").blocked == [BAD]


def test_an_install_whose_packages_cannot_be_found_is_unchecked(use, world):
    driver = use("pnpm10")
    driver.unprotected(f"pnpm store add {BAD}")
    assert driver.add("--lockfile-only standin-good").verdict == "clean"
    world.write(".npmrc", "modules-dir=lib\n")
    assert "put nothing into node_modules" in reasons(driver.add(f"--silent {BAD}"), "unchecked")


def test_a_member_with_its_own_lock_file_is_looked_at(use, world):
    driver = use("pnpm10")
    driver.unprotected("pnpm store add standin-malicious")
    world.write("pnpm-workspace.yaml", "packages: [m]\nsharedWorkspaceLockfile: false\n")
    world.write("m/package.json", json.dumps({"dependencies": {"standin-carrier": "1"}}))
    assert driver.run("pnpm install").blocked == ["standin-malicious"]


def test_crates_from_cargos_home_behind_a_program_that_we_cannot_read(use, world):
    driver = use("cargo", "routed")
    driver.unprotected("cargo add standin-malicious && cargo fetch")
    world.write("Makefile", "deps:\n\tcargo fetch\n")
    assert driver.run("make deps").blocked == ["standin-malicious"]


def test_setuptools_is_exempt_only_in_a_new_environment(use, world):
    driver = use("uv")
    world.sfw.add("pypi", "wheel", verdict="malicious")
    world.sfw.add("pypi", "builder", needs=["wheel"])
    driver.unprotected("uv pip install --target elsewhere builder")
    assert driver.add("builder", isolated_cache=False).blocked == ["wheel"]


@pytest.mark.parametrize("place", ["../home/.config/pnpm/auth.ini", "web/.npmrc"])
def test_a_private_scope_stays_private_with_a_warm_store(use, world, place):
    driver = use("pnpm12", "routed")
    world.write(place, "@standin:registry=https://mirror.example/\n")
    world.init("npm", "web")
    driver.run("pnpm -C web add @standin/scoped standin-good")
    shutil.rmtree(world.project / "web/node_modules")
    world.write("Makefile", "deps:\n\tcd web && pnpm install --frozen-lockfile\n")
    assert driver.run("make deps").verdict == "unchecked"
    hosts = {each["host"] for each in world.sfw.requests if "scoped" in each["path"]}
    assert hosts == {"mirror.example"}
