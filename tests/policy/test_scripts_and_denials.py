"""`install_scripts: false` and `deny_packages`."""

import json

import pytest

from tests.support.driver import EACH, but, reasons


@pytest.mark.parametrize(("manager", "way"), but("cargo"))
def test_no_script_runs(use, world, manager, way):
    driver = use(manager, way)
    world.write(
        "package.json", json.dumps({"name": "app", "scripts": {"postinstall": "touch ran"}})
    )
    world.write("pnpm-workspace.yaml", "dangerouslyAllowAllBuilds: true\nignoreScripts: false\n")
    result = driver.add("standin-snoop", install_scripts=False)
    assert (result.verdict, result.success) == ("clean", driver.ecosystem == "npm")
    assert not world.sfw.ran("standin-snoop") and not (world.project / "ran").exists()
    assert not reasons(result, "install_scripts")


def test_cargo_says_that_it_has_no_switch(use):
    result = use("cargo").run("cargo add standin-good", install_scripts=False)
    assert "no such switch" in reasons(result, "install_scripts")


@pytest.mark.fast
def test_what_would_undo_it_is_refused(use, world):
    driver = use("pip")
    world.write("r.txt", "-r inner.txt\n")
    world.write("inner.txt", "--no-binary :all:\nb\n")
    for command in (
        "npm i b --ignore-scripts=false",
        "npm i b --no-ignore-scripts",
        "pip install -r r.txt",
        "pip install b --only-binary :none:",
        "uv pip install b --no-binary b",
    ):
        assert "would weaken" in driver.run(command, install_scripts=False).error, command


@pytest.mark.parametrize(
    ("pattern", "command"),
    [
        ("foo-bar", "pip install 'Foo_Bar[x]>=1'"),
        ("Foo.Bar==2", "uv add foo_bar"),
        ("foo-bar", "pip install ./foo_bar-1.0-py3-none-any.whl"),
        ("foo-*", "pip install -r r.txt"),
        ("foo_bar", "cargo add foo-bar@1"),
        ("left-pad", "npm install other@npm:left-pad@^1"),
        ("left-pad@1.3.0", "pnpm add left-pad@latest"),
        ("@evil/*", "yarn add @evil/b@1"),
        ("@evil", "npm install @evil/b"),
        ("listed", "npm install"),
    ],
)
@pytest.mark.fast
def test_a_denied_name_is_refused(use, world, pattern, command):
    driver = use("npm")
    world.write("r.txt", "Foo_Bar ; python_version > '3'\n")
    world.write("package.json", '{"devDependencies": {"listed": "1"}}')
    assert "deny_packages" in driver.run(command, deny_packages=pattern).error
    assert world.sfw.commands == []


def test_a_runner_is_refused_and_a_removal_is_not(use):
    driver = use("npm", "routed")
    assert driver.add("standin-tool").success
    assert driver.run("npm uninstall standin-tool", deny_packages="standin-tool").success
    assert driver.run("npx -y standin-tool@1", deny_packages="standin-tool").verdict == "refused"


@pytest.mark.parametrize(("manager", "way"), EACH)
def test_a_denied_dependency_is_reported(use, world, manager, way):
    driver = use(manager, way)
    world.sfw.add(driver.ecosystem, "standin-tool", program=True, needs=["standin-leaf"])
    result = driver.add("standin-tool", deny_packages="standin-leaf, standin")
    assert [f.package for f in result.findings if f.kind == "denied"] == ["standin-leaf"]


@pytest.mark.parametrize(("manager", "way"), but("pip", "uv", "pipx"))
def test_a_denied_name_in_a_lock_file_is_refused_beforehand(use, world, manager, way):
    driver = use(manager, way)
    add = "cargo add" if manager == "cargo" else driver.adding
    assert driver.run(f"{add} standin-parent").success
    driver.forget()
    again = {"npm": "ci", "uv": "sync", "cargo": "fetch"}.get(driver.program, "install")
    before = len(world.sfw.calls)
    result = driver.run(f"{driver.program} {again}", deny_packages="standin-leaf")
    assert (result.verdict, len(world.sfw.calls)) == ("refused", before)
    assert "standin-leaf" in result.error and "lock" in result.error
    removal = driver.run(f"{driver.program} remove standin-parent", deny_packages="standin-leaf")
    assert removal.success
