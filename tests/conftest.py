import os

import pytest

from hermes_sfw import SFWConfig, SFWManager
from tests.support import network, tools
from tests.support.hermes import Hermes
from tests.support.world import World

IN_CI = bool(os.environ.get("CI"))
ISOLATED = pytest.StashKey[bool]()


def pytest_configure(config):
    expression = config.getoption("markexpr")
    live = "live" in expression and "not live" not in expression
    config.stash[ISOLATED] = not live and network.isolate()
    if tools.IS_FORK and not config.stash[ISOLATED]:
        raise pytest.UsageError("the fork runs only without a network, which takes root on Linux")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"hermes", "bare_hermes"} & set(item.fixturenames):
            item.add_marker("hermes")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call():
    try:
        return (yield)
    except tools.MissingTool as missing:
        if IN_CI:
            raise
        pytest.skip(str(missing))


@pytest.fixture
def world(tmp_path_factory):
    with World(tmp_path_factory.mktemp("world")) as world:
        yield world
    assert world.escapes == []


@pytest.fixture
def remote(tmp_path_factory):
    """A second world, for `hermes.use_ssh(remote)`."""
    with World(tmp_path_factory.mktemp("remote")) as world:
        yield world
    assert world.escapes == []


@pytest.fixture
def hermes(world):
    """Real Hermes, with this checkout enabled as a directory plugin."""
    return Hermes(world)


@pytest.fixture
def bare_hermes(world):
    """Real Hermes with no plugin."""
    return Hermes(world, with_plugin=False)


@pytest.fixture
def sfw_launcher(pytestconfig):
    """The real npm launcher, which would download its binary if it had a network."""
    if not pytestconfig.stash[ISOLATED]:
        pytest.skip("needs a network namespace, which takes root on Linux")
    return tools.SFW_LAUNCHER


@pytest.fixture
def run(world, monkeypatch):
    """Run a command with the library, in the world as it is at that moment."""

    def run(command="npm install a", *arguments, config=None, **options):
        world.apply(monkeypatch)
        return SFWManager(SFWConfig(**config or {})).run_command(command, *arguments, **options)

    return run
