"""A listed mirror is checked by name and version, and private names stay on the machine."""

import json

import pytest

from hermes_sfw.firewall.ask import CONTROL
from tests.cli.front import cli
from tests.firewall.test_release_age import fetched, publish
from tests.standin.registry import PLAIN_MIRROR, PRIVATE_HOST, PRIVATE_TOKEN
from tests.support.driver import only, reasons

MIRROR = "mirror.example"
LISTED = {"mirrors": MIRROR}
MANAGERS = only("npm", "pnpm12", "yarn1", "yarn4", "bun", "pip", "uv-project", "cargo")


def install_from(world, host):
    """Have every manager take the host for its registry."""
    url = f"https://{host}/Our%20Feed"
    world.write(world.home / ".npmrc", f"registry={url}/\n")
    world.env |= {"YARN_NPM_REGISTRY_SERVER": url, "YARN_REGISTRY": url}
    world.env |= {"PIP_INDEX_URL": f"{url}/simple", "UV_DEFAULT_INDEX": f"{url}/simple"}
    replace = f'[source.crates-io]\nreplace-with = "m"\n[source.m]\nregistry = "sparse+{url}/"\n'
    world.write(world.home / ".cargo/config.toml", replace)


def from_mirror(use, world, manager, way="tool", host=MIRROR):
    driver = use(manager, way)
    install_from(world, host)
    if manager == "yarn4":
        del world.env["YARN_REGISTRY"]
    return driver


def asked_in_public(world):
    return " ".join(r["path"] for r in world.sfw.requests if not r["host"].endswith(".example"))


@pytest.mark.parametrize(("manager", "way"), MANAGERS)
def test_it_can_be_clean_or_blocked_and_the_age_holds(use, world, manager, way):
    driver = from_mirror(use, world, manager, way)
    publish(world, driver.ecosystem)
    result = driver.add("tool", unchecked="block", **LISTED)
    assert (result.verdict, result.success, fetched(world)) == ("clean", True, {"1.0.0"})
    assert [each["source"] for each in driver.records[-1]["packages"]] == [MIRROR]

    world.sfw.add(driver.ecosystem, "outer", needs=["standin-malicious"], program=True)
    assert driver.add("outer", **LISTED).blocked == ["standin-malicious"]
    served = (r["path"] for r in world.sfw.requests if r["host"] == MIRROR)
    assert not [path for path in served if "malicious" in path and "1.0.0" in path]
    assert len(world.sfw.commands) == 2


def test_the_age_holds_where_the_mirror_gives_no_times(use, world):
    driver = from_mirror(use, world, "pip", host=PLAIN_MIRROR)
    publish(world, "pypi")
    assert driver.add("tool", mirrors=PLAIN_MIRROR).verdict == "clean"
    assert fetched(world) == {"1.0.0"}


def test_a_mirror_may_keep_its_archives_elsewhere(use, world):
    driver = from_mirror(use, world, "npm")
    world.sfw.configure(detour="file_store")
    assert driver.add("standin-good", **LISTED).verdict == "clean"
    assert "store.example" in {each["host"] for each in world.sfw.requests}


def test_a_mirror_gets_its_login_and_the_public_registry_does_not(use, world):
    driver = from_mirror(use, world, "npm", host=PRIVATE_HOST)
    world.write(".npmrc", f"//{PRIVATE_HOST}/:_authToken=${{NPM_TOKEN}}\n")
    world.env["NPM_TOKEN"] = PRIVATE_TOKEN
    assert driver.add("standin-good", mirrors=PRIVATE_HOST).verdict == "clean"
    with_a_login = {each["host"] for each in world.sfw.requests if each["has_login"]}
    assert with_a_login == {PRIVATE_HOST}


def test_a_mirror_on_this_machine_in_plain_http(use, world):
    driver, mirror = use("npm"), world.open_proxy()
    world.write(".npmrc", f"registry={mirror.url}/\n")
    assert driver.add("standin-good", mirrors="127.0.0.1").verdict == "clean"
    assert driver.add("standin-carrier", mirrors="127.0.0.1").blocked == ["standin-malicious"]


@pytest.mark.parametrize("way_to_say", ["setting", "scope"])
def test_a_private_name_never_leaves_the_machine(use, world, way_to_say):
    driver = from_mirror(use, world, "pnpm10")
    world.sfw.add("npm", *CONTROL.package[:2], verdict="malicious")
    world.sfw.add("npm", "outer", needs=["@standin/scoped"])
    world.env["HERMES_SFW_MIRRORS"] = MIRROR
    settings = dict(LISTED)
    if way_to_say == "scope":
        world.write(".npmrc", f"@standin:registry=https://{MIRROR}/ours/\n")
    else:
        settings["private_packages"] = "@standin"
    for _ in ("from the mirror", "from the store"):
        result = driver.add("outer", **settings)
        assert (result.verdict, result.success, result.advice) == ("unchecked", True, None)
        driver.forget()
    world.sfw.set_verdict("outer", "malicious")
    report = json.loads(cli(world, "recheck", "--json").stdout)
    assert [each["name"] for each in report["blocked"]] == ["outer"]
    assert "scoped" not in asked_in_public(world)


def test_what_only_the_mirror_has_is_unchecked_or_refused(use, world):
    driver = from_mirror(use, world, "npm")
    world.sfw.add("npm", "internal", hosts=[MIRROR])
    assert driver.add("internal", unchecked="block", **LISTED).verdict == "refused"
    result = driver.add("internal", **LISTED)
    assert result.success and "does not have it" in reasons(result, "unchecked")


@pytest.mark.parametrize("fault", ["api_error", "managers_only", "bare_403", "crash"])
def test_without_an_answer_it_is_never_clean(use, world, fault):
    driver = from_mirror(use, world, "npm")
    world.sfw.configure(fault=fault)
    result = driver.add("standin-malicious", **LISTED)
    assert result.verdict != "clean" or not world.find("standin-malicious")


@pytest.mark.parametrize("manager", ["npm", "pip", "cargo"])
def test_an_unlisted_mirror_gets_the_line_to_add_even_if_it_is_trusted(use, world, manager):
    driver = from_mirror(use, world, manager)
    advice = driver.add("standin-tool", trusted_sources=MIRROR).advice
    assert "Nothing is checked" in advice and f"`mirrors: [{MIRROR}]`" in advice

    def checks(**env):
        done = cli(world, "doctor", "--json", env=env)
        return [each for each in json.loads(done.stdout)["checks"] if each["name"] == "mirror"]

    failed = checks(HERMES_SFW_TRUSTED_SOURCES=MIRROR)[0]
    assert failed["status"] == "FAIL" and f"`mirrors: [{MIRROR}]`" in failed["repair"]
    assert {each["status"] for each in checks(HERMES_SFW_MIRRORS=MIRROR)} == {"PASS"}


@pytest.mark.parametrize(
    "manager, command, path, text",
    [
        ("npm", "make", "web/.npmrc", "@standin:registry=URL/\n"),
        ("bun", "bun add @standin/scoped", "bunfig.toml", '[install.scopes]\nstandin = "URL/"\n'),
        (
            "uv-project",
            "uv sync",
            "pyproject.toml",
            '[project]\nname = "app"\nversion = "1"\ndependencies = ["scoped"]\n[tool.uv]\n'
            'sources.scoped.index = "a"\n'
            'index = [{name = "a", url = "URL/simple", explicit = true}]',
        ),
    ],
)
def test_what_has_a_registry_of_its_own_stays_private(use, world, manager, command, path, text):
    driver = use(manager, "routed")
    world.sfw.add("pypi", "scoped")
    world.init("npm", "web")
    world.write("Makefile", "all:\n\tcd web && npm install @standin/scoped\n")
    world.write(path, text.replace("URL", f"https://{MIRROR}/ours"))
    assert driver.run(command, **LISTED).success and "scoped" not in asked_in_public(world)
