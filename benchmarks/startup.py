#!/usr/bin/env python3
"""The plugin must load in under 50 ms, and add under 200 ms to a command with nothing to download.

Loading is timed inside real Hermes. Registering any slash command makes Hermes import its command
table, which is timed apart: a chat imports it anyway, but `hermes -z` pays for it because of us.

Each command runs in turn as it is and as routed, in a world without sfw. The figures are medians.
Run this with the Python in .tools that has the test tools.
"""

import os
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

REPO = Path(__file__).resolve().parent.parent
sys.path[:0] = [str(REPO), str(REPO / "src")]

import pytest  # noqa: E402

from tests.hermes.host import Host  # noqa: E402
from tests.support import network  # noqa: E402
from tests.support.hermes import Hermes  # noqa: E402
from tests.support.world import World  # noqa: E402

LOAD_TARGET = 50
LOADS, ROUNDS = 7, 15
# Each with the milliseconds that `exec` may add. The last is a task that installs nothing.
COMMANDS = {
    "npx standin-tool": 200,
    "cargo build -q": 200,
    "uv run standin-tool": 200,
    "sh a.sh": 100,
}
# Hermes's own command line, with a clock around the loading of each plugin.
TIMED_HERMES = """
import os, sys, time
from hermes_cli.plugins import PluginManager, get_plugin_manager

load = PluginManager._load_plugin

def timed(self, manifest):
    if manifest.name != "hermes-sfw":
        return load(self, manifest)
    start = time.perf_counter()
    import hermes_cli.commands
    middle = time.perf_counter()
    load(self, manifest)
    end = time.perf_counter()
    assert "sfw" in self._plugin_commands
    print((middle - start) * 1000, (end - middle) * 1000, flush=True)
    os._exit(0)

PluginManager._load_plugin = timed
import hermes_cli.main
get_plugin_manager().discover_and_load()
sys.exit("the plugin was not loaded")
"""


def load_times(world):
    """The first load compiles the source."""
    hermes = Hermes(world)
    for bytecode in list(hermes.home.rglob("__pycache__")):
        shutil.rmtree(bytecode)
    runs = [world.run([hermes.python, "-c", TIMED_HERMES], check=True) for _ in range(LOADS + 1)]
    tables, (first, *later) = zip(*(map(float, run.stdout.split()) for run in runs), strict=True)
    return first, statistics.median(later), statistics.median(tables)


def exec_times(world, host):
    world.write("a.sh", "# It only mentions npm.\n")
    for ecosystem in ("npm", "pypi", "cargo"):
        world.init(ecosystem)
    for command in ("npm install standin-tool", "uv add standin-tool", "cargo add standin-good"):
        host.terminal(command, check=True)
    host.terminal(" && ".join(COMMANDS), check=True)
    world.remove("sfw")
    for command in COMMANDS:
        routed = host.call("terminal", {"command": command}, dict)["command"]
        if routed == command:
            sys.exit(f"`{command}` was not routed")
        rounds = [(timed(world, command), timed(world, routed)) for _ in range(ROUNDS)]
        own = statistics.median(raw for raw, _ in rounds)
        yield command, own, statistics.median(ours - raw for raw, ours in rounds)


def timed(world, command):
    start = time.perf_counter()
    world.run(command, check=True)
    return (time.perf_counter() - start) * 1000


def main():
    network.isolate()
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        with World(os.path.join(folder, "load")) as world:
            first, load, table = load_times(world)
        print(f"{'plugin load':22}{load:6.1f} ms (first time {first:.1f}); target {LOAD_TARGET}")
        print(f"{'Hermes command table':22}{table:6.1f} ms, on top of that where there is no chat")
        missed = load >= LOAD_TARGET
        with World(os.path.join(folder, "exec")) as world:
            for command, own, added in exec_times(world, Host(world, patch)):
                print(f"{command:22}{added:+6.0f} ms (alone {own:.0f}); target {COMMANDS[command]}")
                missed |= added >= COMMANDS[command]
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
