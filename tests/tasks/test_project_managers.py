"""Real poetry, pdm and pipenv, behind the stand-in."""

import pytest

from tests.hermes.host import verdict

BAD = "standin-malicious"
ADD = {"poetry": "poetry add", "pdm": "pdm add", "pipenv": "pipenv install"}
INSTALL = {"poetry": "poetry install", "pdm": "pdm install", "pipenv": "pipenv sync"}


@pytest.fixture(params=ADD)
def manager(request, world):
    world.use(request.param)
    project = world.init("pypi") / "pyproject.toml"
    project.write_text(project.read_text() + "[tool.poetry]\npackage-mode = false\n")
    world.env["POETRY_KEYRING_ENABLED"] = "false"
    return request.param


def test_good_packages_are_named_and_malware_never_arrives(world, host, manager):
    world.env["MY_TOKEN"] = "made-up"
    plugin = host()
    result = plugin.terminal(f"{ADD[manager]} standin-parent standin-snoop")
    assert verdict(result) == "clean", result
    assert {"standin-leaf", "standin-parent", "standin-snoop"} <= set(result["sfw"]["installed"])
    assert "MY_TOKEN" not in world.sfw.environment_of("standin-snoop")
    # The environment is where the manager looks for it without the plugin, and the cache is not.
    world.run(f"{manager} run python -c 'import standin_leaf'", check=True)
    assert not [
        path for path in (world.home / ".cache").rglob("*") if "snoop-1.0.0.tar" in path.name
    ]
    assert list(
        (world.hermes_home / f"plugin-data/hermes-sfw/.cache/{manager}-cache").rglob("data/*")
    )

    result = plugin.terminal(f"{ADD[manager]} standin-carrier")
    assert (verdict(result), result["sfw"]["blocked"]) == ("blocked", [BAD]), result
    assert (world.find(BAD), world.sfw.ran(BAD), world.raw_hosts) == ([], False, [])


def test_install_scripts_can_be_switched_off(world, host, manager):
    result = host(install_scripts=False).terminal(f"{ADD[manager]} standin-snoop")
    assert result["exit_code"] and not world.sfw.ran("standin-snoop")


def test_a_denied_name_in_the_lock_file_is_refused(world, host, manager):
    assert verdict(host().terminal(f"{ADD[manager]} standin-parent")) == "clean"
    result = host(deny_packages="standin-leaf").terminal(INSTALL[manager])
    assert verdict(result) == "refused"


def test_poetry_obeys_the_release_age(world, host):
    world.use("poetry")
    world.init("pypi")
    assert verdict(host(min_release_age="7d").terminal("poetry add standin-fresh")) == "clean"
    assert [path.name for path in world.find("standin-fresh")] == ["standin_fresh-1.0.0.dist-info"]
