"""The relay reads each request: what it records, what it refuses, and how it fails."""

import json
import os
import random
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.cli.front import cli
from tests.firewall.test_mirrors import MIRROR, from_mirror
from tests.standin.registry import Registry
from tests.standin.server import Request
from tests.support.driver import CLI, EACH, only, reasons


def recorded(driver):
    packages = driver.records[-1]["packages"]
    came = (each for each in packages if each["status"] in ("installed", "downloaded"))
    return {(each["name"], each["version"], each["source"]) for each in came}


def test_a_nested_install_and_a_package_whose_script_fails_are_on_record(use, world):
    driver = use("npm")
    world.sfw.add("npm", "failing", script=True, fails=True)
    world.write("sub/package.json", json.dumps({"dependencies": {"standin-leaf": "1"}}))
    world.write("package.json", json.dumps({"scripts": {"postinstall": "cd sub && npm install"}}))
    assert driver.run("npm install").verdict == "clean"
    assert recorded(driver) == {("standin-leaf", "1.0.0", "public")}
    assert not driver.add("failing").success
    assert ("failing", "1.0.0", "public") in recorded(driver)
    assert "failing" in cli(world, "exposed", "failing").stdout.partition("\n")[2]


def test_malware_that_came_from_a_mirror_cannot_borrow_anothers_download(use, world):
    driver, trusted = use("bun", "routed"), {"trusted_sources": MIRROR}
    driver.add(f"standin-malicious-tool --registry https://{MIRROR}", **trusted)
    driver.start_again()
    world.sfw.add("npm", "failing", script=True, fails=True)
    world.sfw.add("npm", "outer", needs=["standin-malicious-tool"], optional=["failing"])
    assert driver.add("outer", **trusted).verdict == "blocked"


def test_a_blocked_release_does_not_arrive_when_sfw_fails_later(use, world):
    driver = use("npm")
    assert driver.add("standin-malicious").verdict == "blocked"
    world.sfw.configure(fault="api_error")
    assert driver.add("standin-carrier").blocked == ["standin-malicious"]
    assert not world.sfw.ran("standin-malicious")


@pytest.mark.parametrize(("manager", "way"), only("pnpm10", "pnpm12", "cargo"))
def test_questions_about_a_store_need_no_second_start_of_sfw(use, world, manager, way):
    driver = use(manager, way)
    driver.unprotected(f"{driver.adding} standin-tool")
    driver.forget()
    assert driver.add("standin-tool" + " --force" * (manager == "cargo")).verdict == "clean"
    assert len(world.sfw.commands) == 1


def test_many_installs_at_once_in_one_project_are_clean(use, world):
    driver = use("pnpm12", "routed")

    def add(number):
        world.run([*CLI, "exec", "--", "pnpm", "add", f"standin-bench-{number:02}"])

    with ThreadPoolExecutor(12) as pool:
        list(pool.map(add, range(12)))
    assert [
        (each["verdict"], each["findings"]) for each in driver.records if each["verdict"] != "clean"
    ] == []


@pytest.mark.parametrize(
    "folder, setting, verdict",
    [("x", "warn", "unchecked"), ("x", "block", "refused"), ("a/..", "warn", "refused")],
)
def test_a_request_that_we_cannot_name_is_never_clean(use, world, folder, setting, verdict):
    driver = use("npm", "routed")
    url = driver.default_registry() + folder + world.sfw.package("npm", "standin-good").path
    result = driver.script(f"curl -fsS --path-as-is -o a.tgz {url}", unchecked=setting)
    assert (result.verdict, (world.project / "a.tgz").exists()) == (verdict, verdict == "unchecked")


@pytest.mark.parametrize(
    "detour, said",
    [
        ("broken_index", "cannot be read"),
        ("badly_packed_index", "cannot be unpacked"),
        ("cut_off_index", "cut off"),
        ("oversized_index", "limit of 256 MB"),
        ("cut_off_archive", "cut off"),
    ],
)
@pytest.mark.parametrize("manager", ["npm", "uv"])
def test_a_broken_answer_gives_a_clear_error(use, world, manager, detour, said):
    driver = use(manager)
    world.sfw.configure(detour=detour)
    result = driver.add("standin-fresh")
    assert (result.verdict, result.success) == ("firewall_error", False)
    assert said in reasons(result, "relay_error") and "standin-fresh" in reasons(
        result, "relay_error"
    )
    assert not world.find("standin-fresh")


def test_no_key_is_on_disk_and_no_trust_store_changes(use, world):
    driver = use("npm")
    search = f"grep -rls 'PRIVATE KEY' {world.tmp} {world.hermes_home} > found; true"
    world.write(
        "package.json",
        json.dumps({"scripts": {"postinstall": search}, "dependencies": {"standin-good": "1"}}),
    )
    assert driver.run("npm install", sandbox="off").installed == ["standin-good"]
    assert not [
        each for each in (world.project / "found").read_text().split() if "/_logs/" not in each
    ]
    assert not list(world.home.rglob("*.crt"))


def test_without_openssl_nothing_is_downloaded_and_doctor_says_so(use, world):
    driver = use("npm")
    for program in ("env", "sh", "bash"):
        world.link(type(world.bin)(shutil.which(program)))
    world.env["PATH"] = os.pathsep.join([str(world.bin), str(world.python.parent)])
    result = driver.add("standin-good")
    assert result.verdict == "refused" and "apt install openssl" in result.error
    checks = json.loads(cli(world, "doctor", "--json").stdout)["checks"]
    assert [each["status"] for each in checks if "openssl" in each["detail"]] == ["FAIL"]
    assert driver.add("standin-good", relay=False).verdict == "clean"


def test_without_the_relay_every_package_is_asked_about_and_there_is_no_age(use, world):
    driver = use("npm")
    result = driver.add("standin-fresh", relay=False)
    assert (result.verdict, len(world.sfw.commands)) == ("clean", 2)
    assert recorded(driver) == {("standin-fresh", "1.1.0", "public")}
    assert "no release age" in cli(world, "doctor", env={"HERMES_SFW_RELAY": "false"}).stdout


SOURCES = ("public", "public", "listed", "unlisted")
CACHES = ("cold", "ours", "the user's")
FAULTS = (None, None, "api_error", "managers_only", "bare_403", "crash", "miscount")


@pytest.mark.parametrize("seed", range(int(os.environ.get("RELAY_SEEDS", 12))))
def test_the_stand_ins_own_record_agrees_with_ours(use, world, seed):
    choose = random.Random(seed).choice
    (manager, way), source, cache, fault = map(choose, (EACH, SOURCES, CACHES, FAULTS))
    is_malware = choose((False, False, True))
    driver = use(manager, way) if source == "public" else from_mirror(use, world, manager, way)
    settings = {"mirrors": MIRROR} if source == "listed" else {}
    world.sfw.add(driver.ecosystem, "inner")
    world.sfw.add(driver.ecosystem, "inner", "1.1.0", published=time.time() - 30 * 3600)
    world.sfw.add(driver.ecosystem, "outer", needs=["inner"], program=True)
    if cache == "the user's":
        driver.unprotected(f"{driver.adding} outer")
    elif cache == "ours":
        assert driver.add("outer", **settings).success
    driver.start_again()
    world.run("rm -rf ~/.cargo/bin ~/.cargo/.crates* ~/.local/share/pipx/venvs ~/.local/bin")
    if is_malware and cache != "ours":  # a pass holds for a week
        world.sfw.set_verdict("inner", "malicious")
    world.sfw.configure(fault=fault)
    before = len(world.sfw.requests)
    result = driver.add("outer", **settings)

    requests = world.sfw.requests[before:]
    registry = Registry(world.sfw.settings.packages, None)
    archives = [(r, registry.download(Request("GET", "", r["path"], {}, b""))) for r in requests]
    archives = [(r, p) for r, p in archives if p and r["status"] == 200 and r["method"] == "GET"]
    served = {(p.name, p.version) for r, p in archives if r["is_of_a_manager"]}
    ever_checked = {r["path"] for r in world.sfw.requests if r["was_checked"]}
    came = {each[:2] for each in recorded(driver)}
    case = (manager, source, cache, fault, is_malware, result)
    if source == "unlisted":
        assert result.verdict != "clean", case
        return
    assert served <= came and (cache != "cold" or served == came), case
    assert ("inner", "1.1.0") not in served | came, case
    if result.verdict == "clean":
        packages = (p for p in registry.packages if p.ecosystem == driver.ecosystem)
        assert {p.path for p in packages if (p.name, p.version) in came} <= ever_checked, case
    if not fault:
        assert result.verdict == ("blocked" if is_malware and cache != "ours" else "clean"), case
    assert len(world.sfw.commands) == 1 + (cache == "ours"), case
