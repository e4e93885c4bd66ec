"""No secrets for install scripts."""

import json
from urllib.parse import urlsplit

import pytest

from hermes_sfw.managers.facts import Variable
from tests.standin.registry import PRIVATE_TOKEN
from tests.support.driver import only

SECRETS = ("GITHUB_TOKEN", "AWS_SECRET_ACCESS_KEY", "DB_PASSWORD", "SSH_AUTH_SOCK", "NPM_TOKEN")
PRIVATE = "https://private.example"


@pytest.mark.parametrize(("manager", "way"), only("npm", "yarn1", "pip", "uv-project", "cargo"))
def test_an_install_script_sees_no_secret(use, world, manager, way):
    driver = use(manager, way)
    world.sfw.add("cargo", "standin-snoop", script=True, program=True)
    world.env |= dict.fromkeys((*SECRETS, "MY_LICENCE_KEY", "EDITOR"), "value")
    assert driver.add("standin-snoop", pass_env="MY_*").success
    seen = world.sfw.environment_of("standin-snoop").keys()
    assert seen >= {"MY_LICENCE_KEY", "EDITOR"} and seen.isdisjoint(SECRETS)


@pytest.mark.parametrize(("manager", "runner"), [("npm", "npx -y"), ("uv", "uvx")])
def test_the_users_program_keeps_its_secrets(use, world, manager, runner):
    driver = use(manager, "routed")
    world.env["GITHUB_TOKEN"] = "value"
    assert driver.run(f"{runner} standin-tool").success
    assert world.sfw.environment_of("standin-tool")["GITHUB_TOKEN"] == "value"
    assert "GITHUB_TOKEN" not in world.sfw.calls[-1]["env"]


@pytest.mark.parametrize(
    ("manager", "way", "path", "text"),
    [
        ("npm", "tool", ".npmrc", "registry=%s\n//private.example/:_authToken=${MY_TOKEN}\n"),
        (
            "yarn4",
            "tool",
            ".yarnrc.yml",
            "npmRegistryServer: %s\nnpmAlwaysAuth: true\nnpmAuthToken: ${MY_TOKEN}",
        ),
        (
            "bun",
            "routed",
            "bunfig.toml",
            '[install]\nregistry = { url = "%s", token = "$MY_TOKEN" }',
        ),
        ("uv", "tool", "uv.toml", '[[index]]\nname = "my"\nurl = "%s/simple"\n'),
    ],
)
def test_a_private_registry_gets_its_token(use, world, manager, way, path, text):
    driver = use(manager, way)
    world.write(path, text % PRIVATE)
    world.env |= {"MY_TOKEN": PRIVATE_TOKEN, "UV_INDEX_MY_PASSWORD": PRIVATE_TOKEN}
    world.env["UV_INDEX_MY_USERNAME"] = "standin"
    if manager != "uv":
        advice = driver.add("standin-good", trusted_sources="private.example").advice
        assert "MY_TOKEN" in advice and "pass_env" in advice
    assert driver.add("standin-good", pass_env="MY_TOKEN").success
    world.write(path, text.replace("MY_TOKEN", "NPM_TOKEN") % PRIVATE)
    world.env["NPM_TOKEN"] = PRIVATE_TOKEN
    assert driver.add("standin-leaf", trusted_sources="private.example").success


@pytest.mark.parametrize(
    ("path", "text", "released"),
    [
        (".npmrc", "init-author-name=${AWS_SECRET_ACCESS_KEY}", ""),
        (".npmrc", "init-author-name=${NPM_TOKEN}", ""),
        (".npmrc", "//PUBLIC/:_authToken=${AWS_SECRET_ACCESS_KEY}", ""),
        (".npmrc", "//other.example/:_authToken=${NPM_TOKEN}", ""),
        (".npmrc", "//PUBLIC/:_authToken=${NPM_TOKEN}\n//x.example/:_authToken=${NPM_TOKEN}", ""),
        (".npmrc", "//PUBLIC/:_authToken=${NPM_TOKEN}\nuser-agent=${NPM_TOKEN}", ""),
        (".npmrc", "//PUBLIC/:_authToken=${NPM_TOKEN}\n@a:registry=https://x.example", "NPM_TOKEN"),
        (
            ".npmrc",
            '//PUBLIC/:_authToken=${NPM_TOKEN}\n//x.example/:_authToken="\\u0024{NPM_TOKEN}"',
            "",
        ),
        (".npmrc", "token=${SSH_AUTH_SOCK}", ""),
        ("../home/.npmrc", "//other.example/:_authToken=${GITHUB_TOKEN}", "GITHUB_TOKEN"),
    ],
)
def test_a_project_cannot_choose_a_variable(use, world, path, text, released):
    driver = use("npm")
    world.write(path, text.replace("PUBLIC", urlsplit(driver.default_registry()).hostname))
    world.env |= dict.fromkeys(SECRETS, "value")
    world.write("package.json", '{"scripts": {"dependencies": "env > seen"}}')
    assert driver.add("standin-snoop").success
    seen = {line.partition("=")[0] for line in (world.project / "seen").read_text().splitlines()}
    assert seen.intersection(SECRETS) == set(released.split())
    assert not world.sfw.environment_of("standin-snoop").keys() & SECRETS


@pytest.mark.parametrize("name", ["requirements.txt", "sub/etc/npmrc"])
def test_a_requirements_file_cannot_choose_a_variable(use, world, name):
    driver = use("pip")
    world.write("empty.txt", "")
    world.write(world.home / ".bashrc", "export COPY=${DB_PASSWORD}\n")
    include = f"--pre -c {world.home}/.bashrc -r {world.project}/empty.txt"
    world.write(name, f"standin-snoop\nx ; os_name == '${{DB_PASSWORD}}'\n{include}\n")
    world.env["DB_PASSWORD"] = "value"
    assert driver.add(f"-r {name}").success
    assert "DB_PASSWORD" not in world.sfw.environment_of("standin-snoop")


def test_a_withheld_variable_does_not_send_pnpm_to_the_public_registry(use, world):
    driver = use("pnpm10")
    world.write(
        ".npmrc", f"@standin:registry={PRIVATE}\n//private.example/:_authToken=${{MY_TOKEN}}"
    )
    world.env["MY_TOKEN"] = PRIVATE_TOKEN
    assert "MY_TOKEN" in driver.add("@standin/scoped").advice
    assert {each["host"] for each in world.sfw.requests} == {"private.example"}


@pytest.mark.parametrize("trusted", ["", "git.example"])
def test_a_git_dependency_gets_logins_only_on_a_trusted_host(use, world, trusted):
    driver = use("npm")
    for name in (".netrc", ".config/gh/hosts.yml"):
        world.write(world.home / name, "machine git.example login me password made-up\n")
    world.env |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "http.extraHeader"}
    world.env["GIT_CONFIG_VALUE_0"] = "Authorization: Bearer made-up"
    manifest = {
        "optionalDependencies": {"x": "git+https://git.example/x.git"},
        "scripts": {"postinstall": "(env; cat ~/.netrc ~/.config/gh/*) > seen; true"},
    }
    world.write("package.json", json.dumps(manifest))
    assert driver.run("npm install", trusted_sources=trusted).success
    assert (world.project / "seen").read_text().count("made-up") == (3 if trusted else 0)


def test_a_failed_login_names_what_was_withheld(use, world, way):
    world.env["CORP_TOKEN"] = "value"
    result = use("npm", way).add(f"standin-good --registry {PRIVATE}")
    assert "CORP_TOKEN" in result.advice and "pass_env" in result.advice


@pytest.mark.fast
def test_what_the_configuration_needs_is_kept(use, world):
    driver = use("pip")
    world.write("r.txt", "-i https://me:${MY_TOKEN}@private.example/simple\n")
    world.env |= {"PIP_INDEX_URL": "https://me:x@private.example", "CARGO_REGISTRIES_MY_TOKEN": "x"}
    for command, name in (
        ("pip install -r r.txt", "MY_TOKEN"),
        ("pip install b", "PIP_INDEX_URL"),
        ("cargo fetch", "CARGO_REGISTRIES_MY_TOKEN"),
        ("npm install git+ssh://git@git.example/b.git", "SSH_AUTH_SOCK"),
        ("uv add git+ssh://git@git.example/b.git", "SSH_AUTH_SOCK"),
        ("pip install git+https://git.example/b.git", "GIT_CONFIG_*"),
    ):
        assert name in driver.facts(command, Variable), command
