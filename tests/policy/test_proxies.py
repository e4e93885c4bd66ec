"""No way around the proxy."""

from urllib.parse import urlsplit

import pytest

from hermes_sfw.managers.facts import NoProxy, OtherProxy
from tests.support.driver import EACH, only

MALWARE = "standin-malicious-tool"
PROXY_NAMES = """https_proxy all_proxy ALL_PROXY npm_config_https_proxy NPM_CONFIG_PROXY
    pnpm_config_https_proxy PIP_PROXY YARN_PROXY CARGO_HTTP_PROXY""".split()


@pytest.mark.parametrize(("manager", "way"), EACH)
def test_inherited_variables_do_not_get_past(use, world, manager, way):
    driver, side_door = use(manager, way), world.open_proxy()
    world.env |= dict.fromkeys(PROXY_NAMES, side_door.url)
    world.env |= dict.fromkeys(("NO_PROXY", "no_proxy", "npm_config_noproxy"), "*")
    world.env |= {"SFW_SILENT": "true"}
    assert driver.add(MALWARE).verdict == "blocked"
    assert side_door.hits == []


@pytest.mark.parametrize(
    ("manager", "variable"),
    [("npm", "npm_config_https_proxy"), ("pip", "https_proxy"), ("pip", "PIP_PROXY")],
)
def test_a_variable_that_gets_past_the_bare_stand_in(use, world, manager, variable):
    driver, side_door = use(manager, "routed"), world.open_proxy()
    world.env[variable] = side_door.url
    assert driver.add(MALWARE).verdict == "blocked"
    assert driver.bare(MALWARE).returncode == 0
    assert side_door.hits


@pytest.mark.parametrize(
    ("manager", "way", "path", "text", "named"),
    [
        ("npm", "tool", ".npmrc", "https-proxy={}\n", "https-proxy"),
        ("npm", "routed", "../home/.npmrc", '; work\r\n"proxy" = "{}"\r\n', "proxy"),
        ("pnpm10", "tool", "pnpm-workspace.yaml", "httpsProxy: {}\n", "httpsProxy"),
        ("pnpm12", "tool", "pnpm-workspace.yaml", "httpsProxy:\n  {}\n", "httpsProxy"),
        ("yarn1", "tool", ".yarnrc", '--add.https-proxy "{}"\n', "https-proxy"),
        (
            "yarn4",
            "tool",
            ".yarnrc.yml",
            'networkSettings:\n  "*":\n    httpsProxy: {}\n',
            "httpsProxy",
        ),
        ("bun", "routed", ".env", "https_proxy={}\n", "https_proxy"),
        ("pip", "tool", "../home/.config/pip/pip.conf", "[install]\rproxy: {}\r", "proxy"),
        ("uv", "tool", "uv.toml", 'https-proxy = "{}"\n', "https-proxy"),
    ],
)
def test_a_file_that_gets_past_the_bare_stand_in(use, world, manager, way, path, text, named):
    driver, side_door = use(manager, way), world.open_proxy()
    file = world.write(path, text.format(side_door.url))
    result = driver.add(MALWARE)
    assert (result.verdict, side_door.hits) == ("refused", [])
    assert f"`{named}`" in result.error and file.name in result.error
    driver.bare(MALWARE)
    assert side_door.hits


def test_a_proxy_in_cargos_file_is_overridden(use, world):
    driver, side_door = use("cargo"), world.open_proxy()
    world.write(".cargo/config.toml", f'[http]\nproxy = "{side_door.url}"\n')
    assert (driver.add(MALWARE).verdict, side_door.hits) == ("blocked", [])


@pytest.mark.fast
def test_proxy_options_are_refused(use, world, way):
    driver, url = use("npm", way), world.open_proxy().url
    for command in (
        f"npm --https-p={url} install x",
        "npm install x --noproxy '*'",
        f"pnpm add x --config.https-proxy={url}",
        f"pip install --prox {url} x",
        f"cargo --config 'http.proxy=\"{url}\"' fetch",
    ):
        result = driver.run(command)
        assert result.verdict == "refused" and "prox" in result.error, command
    assert world.sfw.commands == []


@pytest.mark.parametrize(
    ("command", "path", "text"),
    [
        ("pnpm install", "pnpm-workspace.yaml", "catalog:\n  http-proxy: ^1\n  proxy: ^2\n"),
        ("pnpm install", "pnpm-workspace.yaml", "overrides: {https-proxy-agent: ^7, proxy: ^1}\n"),
        ("npm install", ".npmrc", "//proxy.example/:_authToken=x\n# proxy=http://old.example\n"),
        ("npm install", ".npmrc", "noproxy=localhost,127.0.0.1\nproxy=null\nhttps-proxy=\n"),
        ("bun install", ".env", "HTTPS_PROXY=http://app.example\nAPI_PROXY=x\n"),
        ("uv sync", "uv.toml", '[exclude-newer-package]\nmitmproxy = "2020-01-01"\n'),
    ],
)
def test_the_word_proxy_alone_is_no_alarm(use, world, command, path, text):
    driver = use("npm")
    world.write(path, text)
    assert driver.facts(command, OtherProxy | NoProxy) == []


@pytest.mark.parametrize(("manager", "way"), only("npm", "pip"))
def test_loopback_stays_direct(use, world, manager, way):
    local = world.open_proxy()
    option = f"--registry {local.url}" if manager == "npm" else f"-i {local.url}/simple"
    result = use(manager, way).add(f"standin-good {option}")
    assert (result.verdict, result.success, world.sfw.requests) == ("unchecked", True, [])


def test_sfw_gets_the_users_settings_short_of_what_hides_a_block(use, world, way):
    driver = use("npm", way)
    public = urlsplit(driver.default_registry()).hostname
    world.env |= {"SFW_TELEMETRY_DISABLED": "true", "SFW_SILENT": "true"}
    world.env["SFW_CUSTOM_REGISTRIES"] = f"npm:npm.corp.example/all,bypass:{public}"
    assert driver.add(MALWARE).verdict == "blocked"
    seen = world.sfw.calls[-1]["env"]
    assert seen["SFW_CUSTOM_REGISTRIES"] == "npm:npm.corp.example/all"
    assert "SFW_TELEMETRY_DISABLED" in seen and "SFW_SILENT" not in seen
