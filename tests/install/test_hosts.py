"""The relay sees a source that no reader of ours knows."""

import json
import shutil

import pytest

from hermes_sfw.firewall import trust
from hermes_sfw.managers.facts import NoProxy
from tests.standin.firewall import TUNNELLED_HOST
from tests.support.driver import reasons

BAD = "standin-malicious-tool"
M = "https://mirror.example/"
CORP = f'[source.crates-io]\nreplace-with = "corp"\n[registries.corp]\nindex = "sparse+{M}"\n'
URL = f"{M}{BAD}/-/{BAD}-1.0.0.tgz"
WHEEL = f"{M}packages/standin_malicious_tool-1.0.0-py3-none-any.whl"
AUTH_INI = "../home/.config/pnpm/auth.ini"
# A manager, the files that lead it to the mirror, and a command.
SET_UPS = [
    ("pnpm12", {AUTH_INI: f"registry={M}\n"}, f"pnpm add {BAD}"),
    (
        "pnpm12",
        {"pnpm-workspace.yaml": f"namedRegistries:\n  work: {M}\n"},
        f"pnpm add {BAD}@work:1.0.0",
    ),
    (
        "pnpm10",
        {
            "pnpm-workspace.yaml": f"catalog:\n  {BAD}: {URL}\n",
            "package.json": json.dumps({"dependencies": {BAD: "catalog:"}}),
        },
        "pnpm install",
    ),
    ("cargo", {"../home/.cargo/config.toml": CORP}, f"cargo install {BAD}"),
    ("pip", {"r.txt": f"# note \\\n--index-url {M}simple\n{BAD}\n"}, "pip install -r r.txt"),
    ("uv", {"o.txt": f"{BAD} @ {WHEEL}\n"}, f"env UV_OVERRIDE=o.txt uv pip install {BAD}"),
    (
        "npm",
        {"../home/.npmrc": f"registry={M}\n", ".npmrc": "Registry={public}\n"},
        f"npx -y {BAD}",
    ),
]


def from_mirror(world):
    return [
        request["path"] for request in world.sfw.requests if request["host"] == "mirror.example"
    ]


def to_the_public(world):
    requests = world.sfw.requests
    return [each["path"] for each in requests if not each["host"].endswith(".example")]


def assert_caught(driver, command):
    """Nothing comes from the mirror under `block`. Without it, the mirror is named."""
    refused = driver.run(command, unchecked="block")
    assert refused.verdict in ("refused", "unchecked") and not refused.success
    assert "`trusted_sources`" in refused.error and from_mirror(driver.world) == []
    result = driver.run(command)
    assert result.verdict == "unchecked" and "mirror.example" in reasons(result, "unchecked")
    assert from_mirror(driver.world)


@pytest.mark.parametrize("manager, files, command", SET_UPS, ids=[each[2] for each in SET_UPS])
def test_a_mirror_in_any_spelling(use, world, manager, files, command):
    driver = use(manager, "routed")
    for path, text in files.items():
        if "{public}" in text:
            text = text.format(public=driver.default_registry())
        world.write(path, text)
    assert_caught(driver, command)
    assert not [path for path in to_the_public(world) if "malicious" in path]


@pytest.mark.parametrize(
    "manager, install, upgrade",
    [
        (
            "uv",
            f"uv tool install standin-tool --default-index {M}simple",
            "uv tool upgrade standin-tool",
        ),
        ("pipx", f"pipx install standin-tool --index-url {M}simple", "pipx upgrade standin-tool"),
    ],
)
def test_a_mirror_that_a_tool_remembers(use, world, manager, install, upgrade):
    driver = use(manager, "routed")
    driver.unprotected(install)
    world.sfw.add("pypi", "standin-tool", "2.0.0", verdict="malicious", program=True)
    assert_caught(driver, upgrade)


def test_a_mirror_in_a_binary_lock_file(use, world):
    driver = use("bun", "routed")
    world.write("bunfig.toml", "[install]\nsaveTextLockfile = false\n")
    driver.unprotected(f"bun add {BAD} --registry {M}")
    driver.forget()
    assert (world.project / "bun.lockb").exists()
    assert_caught(driver, "bun install --frozen-lockfile")


def test_a_proxy_in_a_file_that_we_do_not_read_is_outranked(use, world):
    driver, side_door = use("pnpm12"), world.open_proxy()
    world.write(AUTH_INI, f"https-proxy={side_door.url}\n")
    assert (driver.add(BAD).verdict, side_door.hits) == ("blocked", [])


def downloader(world, url, options="-sS"):
    """A package whose install script downloads something."""
    code = f"require('child_process').execSync('curl {options} -o binary {url}')"
    world.sfw.add("npm", "with-binary", script=True, files={"script.js": code})


def test_a_download_by_an_install_script(use, world):
    driver = use("npm", "routed")
    downloader(world, f"{M}binary")
    assert not driver.run("npm install with-binary").success and from_mirror(world) == []
    result = driver.run("npm install with-binary", trusted_sources="mirror.example")
    assert (result.verdict, result.success) == ("unchecked", True)
    record = driver.records[-1]
    assert "mirror.example" in record["hosts"]
    assert {"kind": "contacted", "reason": "mirror.example"}.items() <= record["findings"][
        -1
    ].items()


@pytest.mark.parametrize("path, source", [(".npmrc", "mirror.example"), (AUTH_INI, "unknown")])
def test_a_trusted_mirror_is_never_refused(use, world, path, source):
    driver = use("pnpm12")
    world.write(path, f"registry={M}\n")
    result = driver.add("standin-good", unchecked="block", trusted_sources="mirror.*")
    assert (result.verdict, result.success) == ("unchecked", True)
    assert driver.records[-1]["packages"][0]["source"] == source


def test_a_trusted_mirror_keeps_its_cache(use, world):
    driver = use("npm")
    world.write(".npmrc", f"registry={M}\n")
    for _ in range(2):
        shutil.rmtree(world.project / "node_modules", ignore_errors=True)
        assert driver.add("standin-good", trusted_sources="mirror.example").installed
    assert sum(path.endswith(".tgz") for path in from_mirror(world)) == 1


def test_a_scripts_own_traffic_is_left_alone(use, world):
    driver, local = use("npm"), world.open_proxy()
    world.env |= local.env
    # By this name the server is not in NO_PROXY, so the request goes to the relay.
    plain = local.url.replace("127.0.0.1", "0.0.0.0")
    text = f"npm i standin-good && curl -sS https://api.example/ && curl -fsS {plain}/standin-good"
    result = driver.script(text, unchecked="block")
    assert (result.verdict, result.success, len(local.hits)) == ("clean", True, 2)


def test_a_known_source_is_refused_in_a_script_that_we_cannot_read(use, world):
    driver = use("npm")
    world.write(".npmrc", f"registry={M}\n")
    world.write("deps.py", f"import os; os.execvp('np' + chr(109), ['x', 'install', '{BAD}'])")
    assert driver.script("true", unchecked="block").verdict is None
    result = driver.script("python deps.py", unchecked="block")
    assert (result.verdict, from_mirror(world)) == ("refused", [])


def test_an_unknown_mirror_in_a_script_is_not_clean(use, world):
    driver = use("pnpm12")
    world.write(AUTH_INI, f"registry={M}\n")
    result = driver.script(f"pnpm add {BAD}")
    assert (result.verdict, to_the_public(world)) == ("unchecked", [])
    assert "mirror.example" in reasons(result, "unchecked")


@pytest.mark.parametrize("root_is_in", ["the system", "a variable", "neither"])
def test_a_host_that_sfw_only_tunnels_is_verified(use, world, monkeypatch, root_is_in):
    driver, root = use("npm"), str(world.sfw.outside_root())
    if root_is_in == "the system":
        monkeypatch.setattr(trust, "_SYSTEM_ROOTS", [root])
    elif root_is_in == "a variable":
        world.env["SSL_CERT_FILE"] = root
    downloader(world, f"https://{TUNNELLED_HOST}/standin-good", "--fail")
    result = driver.add("with-binary", trusted_sources=TUNNELLED_HOST)
    assert result.success == (root_is_in != "neither")


@pytest.mark.parametrize("text", ["noproxy=.corp.example\n", "proxy=false\n"])
def test_a_harmless_proxy_setting_is_not_refused(use, world, text):
    driver = use("npm")
    world.write(".npmrc", text)
    assert driver.add(BAD).verdict == "blocked"
    world.write(".npmrc", "noproxy=*\n")
    assert driver.facts("npm install a", NoProxy) == ["noproxy"]


def test_a_registry_that_the_manager_ignores_is_no_alarm(use, world):
    world.env["npm_config_registry"] = M
    assert use("pnpm12").add("standin-good", unchecked="block").verdict == "clean"


def test_with_the_relay_off_sfw_starts_the_manager_and_the_ledger_still_works(use, world):
    driver = use("pnpm10")
    assert driver.add("standin-good", relay=False).verdict == "clean"
    assert driver.records[-1]["hosts"] == []
    driver.unprotected(f"pnpm store add {BAD}")
    assert driver.add(BAD, relay=False).verdict == "blocked"


@pytest.mark.parametrize(
    "manager, variable",
    [("yarn4", "YARN_TS_ENABLE_AUTO_TYPES"), ("uv-project", "UV_MALWARE_CHECK")],
)
def test_a_managers_own_look_up_is_no_source(use, world, manager, variable):
    driver = use(manager)
    world.env[variable] = "1"
    assert driver.add("standin-good").verdict == "clean"
    assert any(each["method"] == "POST" or "indexes" in each["path"] for each in world.sfw.requests)
