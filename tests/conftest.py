"""The fixtures and markers of all tests. CONTRIBUTING.md says what makes a test `slow`."""

import gc
import os
import re
import shlex
import shutil
import signal

import pytest

import hermes_sfw
from tests.standin.authority import Authority
from tests.support import network, tools
from tests.support.driver import Driver
from tests.support.hermes import Hermes
from tests.support.world import World

IN_CI = bool(os.environ.get("CI"))
ISOLATED = pytest.StashKey[bool]()

# Folders and files whose tests are `slow` unless marked `fast`. Elsewhere, mark the `slow` ones.
SLOW = (
    "tests/managers/test_npm_table.py",
    "tests/guard/test_harmless_verbs.py",
    "tests/hermes/test_hidden_downloads.py",
    "tests/hermes/test_routed_commands.py",
    "tests/hermes/test_routed_runners.py",
    "tests/history/test_after_installs.py",
    "tests/packaging/",
    "tests/install/test_canaries.py",
    "tests/install/test_installs.py",
    "tests/sandbox/",
    "tests/standin/test_managers.py",
    "tests/tasks/",
)
# The short end-to-end set, which CI runs on every Python.
SMOKE = {
    "tests/cli/test_log.py": ["test_runs_and_refusals_are_recorded"],
    "tests/hermes/test_routed_commands.py": ["test_the_directory_and_the_venv_are_the_shells_own"],
    "tests/hermes/test_routed_runners.py": ["test_install_scripts_of_the_fetch_see_no_secret"],
    "tests/hermes/test_tool.py": ["test_a_redirect_gives_a_call_that_works"],
    "tests/hermes/test_ways_in.py": ["test_background_commands"],
    "tests/install/test_installs.py": [
        "test_good_packages_are_named_and_bad_ones_never_arrive[npm]",
        "test_good_packages_are_named_and_bad_ones_never_arrive[pip]",
        "test_good_packages_are_named_and_bad_ones_never_arrive[uv]",
    ],
}
# The programs of each tool that has more than the one that it is named after.
PROGRAMS = {
    "npm": ("npm", "npx"),
    "bun": ("bun", "bunx"),
    "uv": ("uv", "uvx"),
    "cargo": ("cargo", "rustc"),
}


def pytest_configure(config):
    gc.set_threshold(50_000)  # by default, it keeps searching all that pytest has collected
    # A shell starts a background job with Ctrl-C ignored, and every child would inherit that.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)
    if signal.getsignal(signal.SIGHUP) is signal.SIG_IGN:  # as under nohup
        signal.signal(signal.SIGHUP, lambda *_: None)
    expression = config.getoption("markexpr")
    live = "live" in expression and "not live" not in expression
    config.stash[ISOLATED] = not live and network.isolate()
    if tools.IS_FORK and not config.stash[ISOLATED]:
        raise pytest.UsageError("the fork runs only without a network, which takes root on Linux")
    if stale := list(_stale_entries()):
        raise pytest.UsageError(f"tests/conftest.py lists what is gone: {', '.join(stale)}")


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Many tests wait, so one more worker keeps the cores busy."""
    cores = yield
    return cores if "PYTEST_XDIST_AUTO_NUM_WORKERS" in os.environ else cores + 1


def _stale_entries():
    yield from (path for path in (*SLOW, *SMOKE) if not (tools.REPO / path).exists())
    for path, names in SMOKE.items():
        file = tools.REPO / path
        words = set(re.findall(r"\w+", file.read_text())) if file.exists() else set()
        yield from (name for name in names if not words.issuperset(re.findall(r"\w+", name)))


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if {"hermes", "bare_hermes"} & set(item.fixturenames):
            item.add_marker("hermes")
        path = item.nodeid.partition("::")[0]
        if item.name in SMOKE.get(path, ()):
            item.add_marker("smoke")
        has_a_driver = "use" in item.fixturenames
        is_end_to_end = any(map(item.get_closest_marker, ("hermes", "fork", "live", "smoke")))
        is_listed = (has_a_driver or path.startswith(SLOW)) and not item.get_closest_marker("fast")
        if is_end_to_end or is_listed or "sfw_launcher" in item.fixturenames:
            item.add_marker("slow")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    try:
        return (yield)
    except tools.MissingTool as missing:
        if IN_CI or not item.get_closest_marker("slow"):
            raise
        pytest.skip(str(missing))


class Decoys:
    """Programs that take the place of the real managers, and only note that they were started."""

    def __init__(self, folder):
        self.folder, self._log = folder, folder / "started"
        pip = folder / "pip-only/pip/__init__.py"
        pip.parent.mkdir(parents=True)
        pip.write_text(f"print('pip', file=open({str(self._log)!r}, 'a'), flush=True)\nexit(1)\n")

    def programs(self, tool):
        """Like `tools.programs`."""
        paths = [self.folder / name for name in PROGRAMS.get(tool, [tool.rstrip("0123456789")])]
        for path in paths:
            if not path.exists():
                note = f'echo {path.name} "$@" >>{shlex.quote(str(self._log))}'
                path.write_text(f"#!/bin/sh\n{note}\nexit 1\n")
                path.chmod(0o755)
        return paths

    def take_started(self):
        """The commands that were started since the last call."""
        started = self._log.read_text().splitlines() if self._log.exists() else []
        self._log.unlink(missing_ok=True)
        return started


@pytest.fixture(scope="session")
def decoys(tmp_path_factory):
    return Decoys(tmp_path_factory.mktemp("decoys"))


@pytest.fixture(autouse=True)
def real_tools_only_when_slow(request, decoys):
    """A test that is not `slow` gets decoys and no Hermes, and fails if it starts one of them."""
    with pytest.MonkeyPatch.context() as patch:
        if not request.node.get_closest_marker("slow"):
            patch.setattr(tools, "programs", decoys.programs)
            patch.setattr(tools, "DEV", decoys.folder)
            patch.setattr(tools, "HERMES", decoys.folder / "no-hermes")
        yield
    if started := decoys.take_started():
        pytest.fail(f"it starts `{started[0]}`, so it needs @pytest.mark.slow", pytrace=False)


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    authority = Authority(tmp_path_factory.mktemp("standin") / "authority")
    authority.create()
    return authority


@pytest.fixture
def world(request, tmp_path_factory, authority):
    """A throwaway machine. Its folder is kept if the test fails before its teardown."""
    failures = request.session.testsfailed
    with World(tmp_path_factory.mktemp("world"), authority) as world:
        yield world
    assert world.escapes == []
    if request.session.testsfailed == failures:
        shutil.rmtree(world.root, ignore_errors=True)
        world.root.mkdir(exist_ok=True)  # or the next world would get its name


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
        settings = {"relay": world.env.get("HERMES_SFW_RELAY"), **(config or {})}
        manager = hermes_sfw.SFWManager(hermes_sfw.SFWConfig(**settings))
        return manager.run_command(command, *arguments, **options)

    return run


@pytest.fixture(params=["tool", "routed"])
def way(request):
    return request.param


@pytest.fixture
def use(world, monkeypatch):
    """`use("pnpm12")` starts a project for that manager and returns its driver."""
    return lambda manager, way="tool": Driver(world, monkeypatch, manager, way)
