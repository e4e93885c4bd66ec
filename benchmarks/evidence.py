"""What the relay and the ledger cost: a large download, many questions, and large projects.

Usage: python benchmarks/evidence.py
"""

import itertools
import json
import os
import shutil
import statistics
import sys
import tempfile
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

REPO = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(REPO), str(REPO / "src")]

from hermes_sfw import SFWConfig, SFWManager  # noqa: E402
from tests.standin.catalogue import Package  # noqa: E402
from tests.support import canned, network  # noqa: E402
from tests.support.world import World  # noqa: E402

DOWNLOAD_MB, DOWNLOADS_PER_ORDER, STORED, ROUNDS = 200, 4, 1000, 5


@contextmanager
def new_world():
    with tempfile.TemporaryDirectory() as root, World(root) as world:
        os.environ.clear()
        os.environ.update(world.env)
        os.chdir(world.project)
        yield world
        os.chdir(REPO)


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def install(command, verdicts=("clean",), **settings):
    result = SFWManager(SFWConfig(**settings)).run_command(command)
    if not (result.success and result.verdict in verdicts):
        sys.exit(f"{command}: {result}")


def large_download():
    """`pip download` of one wheel, with no cache, with and without the plugin in every order."""
    with new_world() as world:
        world.sfw.add("pypi", "standin-large", padding=DOWNLOAD_MB * 1_000_000)
        command = "pip download --no-cache-dir --progress-bar off --dest got standin-large"
        ways = {
            "bare": lambda: world.run(f"sfw {command}", check=True),
            "relayed": lambda: install(command, sandbox="off"),
            "contained": lambda: install(command),
        }
        rounds = []
        for order in list(itertools.permutations(ways)) * DOWNLOADS_PER_ORDER:
            times = {}
            for name in order:
                shutil.rmtree("got", ignore_errors=True)
                times[name] = seconds(ways[name])
            rounds.append(times)
    bare = statistics.median(times["bare"] for times in rounds)
    print(f"{DOWNLOAD_MB} MB, {len(rounds)} rounds: bare {bare:.2f} s")
    medians = []
    for name in ("relayed", "contained"):
        # The machine's speed drifts, so each time is compared with the bare one of its own round.
        added = [times[name] / times["bare"] - 1 for times in rounds]
        low, median, high = statistics.quantiles(added)
        print(f"  {name}: {median:+.1%} (the middle half: {low:+.1%} to {high:+.1%})")
        medians.append(median)
    return max(medians) <= 0.1


def many_questions():
    """Packages that the user's own pnpm put into its store."""
    with new_world() as world:
        names = [f"standin-stored-{number}" for number in range(STORED)]
        world.sfw.configure(packages=[Package("npm", name) for name in names])
        world.write("package.json", json.dumps({"dependencies": dict.fromkeys(names, "1.0.0")}))
        world.run("pnpm install", env=world.open_proxy().env, check=True, timeout=600)
        rounds = []
        for way in [
            lambda: world.run("sfw pnpm install", check=True),
            *[lambda: install("pnpm install")] * 2,
        ]:
            shutil.rmtree("node_modules")
            before = len(world.sfw.requests)
            rounds.append((seconds(way), len(world.sfw.requests) - before))
    (bare, own), (first, asked), (second, asked_again) = rounds
    print(f"{STORED} stored packages: bare {bare:.1f} s; first time {first:.1f} s with", end=" ")
    print(f"{asked - own} questions; second time {second:.1f} s with {asked_again - own}")
    return first - bare < 15 and asked - own == STORED and asked_again == own


def workspaces(world, count):
    world.write("package.json", '{"workspaces": ["packages/*"]}')
    for number in range(count):
        siblings = {f"w{other}": f"file:../w{other}" for other in range(max(number - 5, 0), number)}
        manifest = {"name": f"w{number}", "dependencies": siblings}
        world.write(f"packages/w{number}/package.json", json.dumps(manifest))


def lock_entries(world, count):
    entries = {
        f"node_modules/p{n}": {
            "version": "1.0.0",
            "resolved": f"https://registry.example/p{n}/-/p{n}-1.0.0.tgz",
        }
        for n in range(count)
    }
    world.write("package.json", json.dumps({"dependencies": {f"p{n}": "1" for n in range(count)}}))
    world.write("package-lock.json", json.dumps({"packages": entries}, indent=2))


def scaling(make, count):
    """Our own time alone: sfw and npm are shell scripts that do nothing."""
    times = []
    for size in (count, 10 * count):
        with new_world() as world:
            canned.with_relay(world)
            make(world, size)
            verdicts = ("clean", "unchecked")  # since nothing arrives
            way = partial(install, "npm install", verdicts, deny_packages="evil")
            runs = [seconds(way) for _ in range(ROUNDS)]
            times.append(statistics.median(runs))
    small, large = times
    both = f"{count} take {small:.2f} s, {10 * count} take {large:.2f} s"
    print(f"{make.__name__}: {both} ({large / small:.1f}x)")
    return large <= 12 * small


def main():
    network.isolate()
    met = [
        large_download(),
        many_questions(),
        scaling(workspaces, 300),
        scaling(lock_entries, 2000),
    ]
    return int(not all(met))


if __name__ == "__main__":
    sys.exit(main())
