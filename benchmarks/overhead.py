"""What the protections add to an install: the tool against the bare stand-in firewall.

Usage: python benchmarks/overhead.py [ROUNDS]
"""

import operator
import os
import shutil
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

REPO = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(REPO), str(REPO / "src")]

from hermes_sfw import SFWConfig, SFWManager  # noqa: E402
from tests.standin.catalogue import BENCHMARK  # noqa: E402
from tests.support import network  # noqa: E402
from tests.support.world import World  # noqa: E402

INSTALLS = {
    "npm, 20 packages": ("npm", f"npm install {' '.join(BENCHMARK)}"),
    "pip, 3 packages": ("pypi", "pip install standin-parent standin-good"),
}
SETTINGS = {
    "defaults": SFWConfig(),
    "every protection": SFWConfig(
        unchecked="block", min_release_age=48, install_scripts=False, deny_packages="evil-*"
    ),
}


def reset(world, ecosystem):
    """An empty project; the caches stay warm."""
    shutil.rmtree(world.project)
    world.init(ecosystem)
    if ecosystem == "pypi":
        world.venv()


def ours(config, command):
    result = SFWManager(config).run_command(command)
    if not (result.success and result.verdict == "clean" and result.installed):
        sys.exit(f"{command}: {result}")


def measure(ecosystem, command, config, rounds):
    """The seconds of each round, bare and ours, in turns. A first round fills the caches.

    Each setting has a machine of its own, since a change of the waits or denials empties our cache.
    """
    with tempfile.TemporaryDirectory() as root, World(root) as world:
        if ecosystem == "pypi":
            world.activate(world.venv())
        ways = [("bare", partial(world.run, ["sfw", *command.split()], check=True))]
        ways.append(("ours", partial(ours, config, command)))
        times = {name: [] for name, _ in ways}
        os.environ.clear()
        os.environ.update(world.env)
        for _ in range(rounds + 1):
            for name, run in ways:
                reset(world, ecosystem)
                os.chdir(world.project)
                start = time.perf_counter()
                run()
                times[name].append(time.perf_counter() - start)
            ways.append(ways.pop(0))
        os.chdir(REPO)
    return times["bare"][1:], times["ours"][1:]


def main(rounds=9):
    network.isolate()
    missed = False
    for title, (ecosystem, command) in INSTALLS.items():
        for name, config in SETTINGS.items():
            bare, guarded = measure(ecosystem, command, config, rounds)
            target = max(statistics.median(bare) / 10, 0.200)
            # The machine's speed drifts, so each time is compared with the bare one of its round.
            added = statistics.median(map(operator.sub, guarded, bare))
            missed |= added > target
            print(
                f"{title}, {name}: bare stand-in {statistics.median(bare) * 1000:.0f} ms;"
                f" {added * 1000:+.0f} ms{' MISS' * (added > target)}; target +{target * 1000:.0f}"
            )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
