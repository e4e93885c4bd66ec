"""The tool with each real manager, behind the stand-in."""

import pytest

BOTH = ["standin-leaf", "standin-parent"]
# The tool, its ecosystem, how it adds a package, and its flag for silence.
MANAGERS = {
    "npm": ("npm", "npm", "npm install", "--silent"),
    "pnpm10": ("pnpm10", "npm", "pnpm add", "--silent"),
    "pnpm12": ("pnpm12", "npm", "pnpm add", "--silent"),
    "yarn1": ("yarn1", "npm", "yarn add", "--silent"),
    "yarn4": ("yarn4", "npm", "yarn add", ""),
    "yarn4-pnp": ("yarn4", "npm", "yarn add", ""),
    "pip": (None, "pypi", "pip install", "-qq"),
    "uv": ("uv", "pypi", "uv add", "-q"),
    "uv-pip": ("uv", "pypi", "uv pip install", "-q"),
    "cargo": ("cargo", "cargo", "cargo install", "-q"),
}


def prepare(world, name):
    tool, ecosystem, add, quiet = MANAGERS[name]
    world.use(*filter(None, [tool]))
    world.init(ecosystem)
    if ecosystem == "pypi":
        world.activate(world.venv())
    if name == "yarn4-pnp":
        world.env["YARN_NODE_LINKER"] = "pnp"
    if name == "cargo":  # it installs programs only
        world.sfw.add("cargo", "standin-parent", needs=["standin-leaf"], program=True)
        world.sfw.add("cargo", "standin-carrier", needs=["standin-malicious"], program=True)
    return f"{add} {quiet}"


@pytest.mark.parametrize("name", MANAGERS)
def test_good_packages_are_named_and_bad_ones_never_arrive(world, run, name):
    add = prepare(world, name)
    good = run(f"{add} standin-parent")
    assert (good.success, good.verdict, good.installed) == (True, "clean", BOTH), good
    assert name in ("yarn4-pnp", "cargo") or world.find("standin-leaf")

    # The transitive one first: a block locks the name, and the direct one would then be refused.
    for package, culprit in (("carrier", "malicious"), ("malicious-tool", "malicious-tool")):
        bad, culprit = run(f"{add} standin-{package}"), f"standin-{culprit}"
        assert (bad.success, bad.verdict, bad.blocked) == (False, "blocked", [culprit]), bad
        assert not {culprit, *BOTH} & set(bad.installed)
        assert not world.find(culprit)
        assert not list(world.root.rglob(f"{culprit}-npm-*.zip"))
        assert not world.sfw.ran(culprit)
    assert world.raw_hosts == []


@pytest.mark.parametrize(
    ("tool", "command"),
    [
        ("npm", "npm install -g --silent"),
        ("npm", "npm install --location=global"),
        ("npm", "npm install --prefix elsewhere"),
        ("pnpm10", "pnpm add -g --silent"),
        ("pnpm12", "pnpm add -g --silent"),
        ("uv", "uv tool install -q"),
        ("uv", "uv pip install -q --target elsewhere"),
        ("uv", "python -m pip install -q --target elsewhere"),
        ("uv", "pip download -q"),
        ("uv", "pip wheel -q"),
    ],
)
def test_names_are_found_outside_the_project_too(world, run, tool, command):
    world.use(tool)
    pnpm = world.home / "pnpm"
    world.env |= {"PNPM_HOME": str(pnpm), "PATH": f"{world.env['PATH']}:{pnpm}:{pnpm}/bin"}
    world.sfw.add("pypi", "standin-parent", needs=["standin-leaf"], program=True)
    result = run(f"{command} standin-parent")
    assert (result.success, result.installed) == (True, BOTH), result


def test_only_what_this_run_installed_is_named(world, run):
    world.init("npm")
    assert run("npm install @standin/scoped").installed == ["@standin/scoped"]
    assert run("npm install standin-parent").installed == BOTH
    assert run("npm install").installed == []
    assert run("npm uninstall @standin/scoped").installed == []
    assert run("npm ci").installed == BOTH


def test_cargo_fetch_names_what_it_downloads(world, run):
    world.use("cargo")
    world.init("cargo")
    assert run("cargo add standin-parent").success
    assert run("cargo fetch -q").installed == BOTH


def test_pip_uninstall_needs_no_answer(world, run):
    run("pip install standin-good")
    result = run("pip uninstall standin-good")
    assert (result.success, result.installed, world.find("standin-good")) == (True, [], [])


def test_a_blocked_optional_dependency_is_a_block(world, run):
    world.init("npm")
    result = run("npm install standin-optional")
    assert (result.exit_code, result.success, result.verdict) == (0, False, "blocked")
    assert (result.blocked, result.installed) == (["standin-malicious"], [])
    assert not world.find("standin-optional")


@pytest.mark.parametrize(
    ("fault", "verdict", "success", "advice"),
    [
        ("api_error", "firewall_error", False, "Tell the user"),
        ("crash", "firewall_error", False, "VPN"),
        ("bare_403", "clean", False, ""),
        ("parse_failure", "clean", True, ""),
        ("untrusted_ca", "firewall_error", False, "Never turn verification off"),
    ],
)
def test_faults_in_mid_install(world, run, fault, verdict, success, advice):
    world.init("npm")
    world.sfw.configure(fault=fault)
    world.env["SFW_SILENT"] = "true"
    result = run("npm install standin-good")
    assert (result.verdict, result.success) == (verdict, success), result
    assert advice in (result.advice or "")
