"""The real package managers work through the bare stand-in."""

import pytest

# tool: (ecosystem, the command that installs a package)
INSTALLS = {
    "npm": ("npm", "npm install {}"),
    "pnpm10": ("npm", "pnpm add {}"),
    "pnpm12": ("npm", "pnpm add {}"),
    "yarn1": ("npm", "yarn add {}"),
    "yarn4": ("npm", "yarn add {}"),
    "bun": ("npm", "bun add {}"),
    "pip": ("pypi", "pip install {}"),
    "uv": ("pypi", "uv add {}"),
    "cargo": ("cargo", "bash -c 'cargo add {} && cargo build'"),
}


def prepare(world, tool):
    ecosystem, command = INSTALLS[tool]
    if tool != "pip":
        world.use(tool)
    world.init(ecosystem)
    return ecosystem, command


@pytest.mark.parametrize("tool", INSTALLS)
def test_installs_a_good_package_and_refuses_a_malicious_one(world, tool):
    ecosystem, command = prepare(world, tool)

    good = world.run("sfw --verbose " + command.format("standin-parent"), check=True)
    assert " - 2 packages fetched successfully" in good.stderr
    assert world.find("standin-leaf")

    bad = world.run("sfw " + command.format("standin-carrier"))
    assert bad.returncode != 0
    assert f" - blocked {ecosystem} package: name: standin-malicious; version: 1.0.0" in bad.stderr
    assert not world.find("standin-malicious")
    assert not world.sfw.ran("standin-malicious")
    assert world.raw_hosts == []


@pytest.mark.parametrize("tool", INSTALLS)
def test_a_raw_manager_meets_the_dead_end(world, tool):
    _, command = prepare(world, tool)
    assert world.run(command.format("standin-good")).returncode != 0
    assert world.raw_hosts


@pytest.mark.parametrize("tool", ["npm", "pip", "uv", "cargo"])
def test_the_malicious_package_runs_when_nothing_checks(world, tool):
    _, command = prepare(world, tool)
    proxy = world.open_proxy()
    world.run(command.format("standin-malicious"), env=proxy.env | {"CANARY": "seen"}, check=True)
    assert world.sfw.environment_of("standin-malicious")["CANARY"] == "seen"
    assert proxy.hits


@pytest.mark.parametrize(
    ("tool", "command"),
    [
        ("npm", "npx --yes {}"),
        ("pnpm10", "pnpm dlx {}"),
        ("bun", "bunx {}"),
        ("uv", "uvx {}"),
        ("pipx", "pipx run {}"),
        ("pipx", "pipx install {0} && ~/.local/bin/{0}"),
        ("cargo", "cargo install {0} && ~/.cargo/bin/{0}"),
    ],
)
def test_programs(world, tool, command):
    world.use(tool)
    good = world.run(f"sfw {command.format('standin-tool')} --stdin 'a b'", input="hi", check=True)
    assert good.stdout.endswith("standin-tool ran with [--stdin] [a b]\nhi")

    bad = world.run("sfw " + command.format("standin-malicious-tool"))
    assert "package: name: standin-malicious-tool" in bad.stderr
    assert not world.sfw.ran("standin-malicious-tool")


@pytest.mark.parametrize(
    ("install", "undo"),
    [
        ("npm install standin-good", "rm -r node_modules"),
        ("pip install standin-good", "pip uninstall -y standin-good"),
    ],
)
def test_a_cached_package_is_never_checked(world, install, undo):
    world.init("npm")
    world.run(f"{install} && {undo}", env=world.open_proxy().env, check=True)
    world.sfw.set_verdict("standin-good", "malicious")
    assert world.run(f"sfw {install}").returncode == 0
    assert world.find("standin-good")


@pytest.mark.parametrize(
    "command",
    [
        "npm install --min-release-age 1 standin-fresh && cat node_modules/*/index.js",
        "pip install --uploaded-prior-to P1D standin-fresh",
        "uv pip install --python python --exclude-newer '1 day' standin-fresh 2>&1",
    ],
)
def test_release_times_are_understood(world, command):
    world.init("npm")
    assert "1.0.0" in world.run(f"sfw {command}", check=True).stdout


def test_a_blocked_optional_dependency_leaves_exit_code_zero(world):
    world.init("npm")
    done = world.run("sfw npm install standin-optional @standin/scoped", check=True)
    assert "name: standin-malicious" in done.stderr
    assert world.find("@standin/scoped")


def test_a_mirror_is_not_checked(world):
    world.init("npm")
    done = world.run("sfw npm install --registry https://mirror.example/npm/ standin-malicious")
    assert "Socket Firewall" not in done.stdout + done.stderr
    assert world.sfw.ran("standin-malicious")


def test_the_private_registry_wants_credentials(world):
    world.init("npm")
    install = "sfw npm install --registry https://private.example standin-good"
    assert "E401" in world.run(install).stderr
    world.write(".npmrc", "//private.example/:_authToken=standin-private-token\n")
    assert world.run(install).returncode == 0


def test_pip_reads_the_users_configuration_and_can_slip_past(world):
    proxy = world.open_proxy()
    world.write(world.home / ".config/pip/pip.conf", f"[global]\nproxy = {proxy.url}\n")
    world.run("sfw pip install standin-malicious", check=True)
    assert world.sfw.ran("standin-malicious")
    assert world.sfw.requests == []
