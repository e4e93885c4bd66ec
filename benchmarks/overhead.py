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


def measure(ecosystem, command, rounds):
    """Each way's seconds in each round. A first round fills the caches, and the order rotates."""
    with tempfile.TemporaryDirectory() as root, World(root) as world:
        if ecosystem == "pypi":
            world.activate(world.venv())
        ways = [("bare", partial(world.run, ["sfw", *command.split()], check=True))]
        ways += [(name, partial(ours, config, command)) for name, config in SETTINGS.items()]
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
    return {name: seconds[1:] for name, seconds in times.items()}


def main(rounds=9):
    network.isolate()
    missed = False
    for title, (ecosystem, command) in INSTALLS.items():
        times = measure(ecosystem, command, rounds)
        bare_times = times.pop("bare")
        bare = statistics.median(bare_times)
        target = max(bare / 10, 0.200)
        print(f"{title}: bare stand-in {bare * 1000:.0f} ms; target +{target * 1000:.0f} ms")
        for name, seconds in times.items():
            # The machine's speed drifts, so each time is compared with the bare one of its round.
            added = statistics.median(map(operator.sub, seconds, bare_times))
            missed |= added > target
            print(f"  {name}: {added * 1000:+.0f} ms{' MISS' if added > target else ''}")
    return int(missed)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
