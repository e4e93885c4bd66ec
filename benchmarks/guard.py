"""The guard's accuracy, decision time and growth with length.

    python benchmarks/guard.py CORPUS_FOLDER [--other SITE_PACKAGES]

CORPUS_FOLDER holds real-commands.jsonl and shell-shapes.jsonl. SITE_PACKAGES is a folder in which
PyPI's hermes-sfw 0.2.16, an unrelated plugin, is installed; it is called as a black box. No
command is run.
"""

import argparse
import importlib.metadata
import importlib.util
import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

REPO = Path(__file__).resolve().parents[1]
ROUNDS = 30
SIZES = (2**17, 2**20)


class Host:
    """Takes a plugin's registrations, as Hermes does."""

    def __init__(self, register):
        self.hooks = {}
        register(self)

    def register_hook(self, name, callback):
        """Keep the first of each name: it decides, and our later one only looks for changes."""
        self.hooks.setdefault(name, callback)

    def __getattr__(self, name):
        return lambda *arguments, **keywords: None

    def ask(self, command):
        return self.hooks["pre_tool_call"](tool_name="terminal", args={"command": command})


def load(name, path):
    """Ours gets another name, since both packages are called hermes_sfw."""
    spec = importlib.util.spec_from_file_location(name, path)
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def other_plugin(folder):
    sys.path.append(folder)
    (package,) = importlib.metadata.distributions(name="hermes-sfw", path=[folder])
    (entry,) = package.entry_points.select(group="hermes_agent.plugins")
    plugin = entry.load()
    return package.version, Host(getattr(plugin, "register", plugin))


def decide(text):
    from ours.config import SFWConfig
    from ours.guard import decision

    situation = decision.Situation(os.getcwd())
    return decision.decide(text, situation, lambda: decision.Rules(SFWConfig()))


def runs_an_unknown_verb(text):
    """A script that cannot be seen yet is unlisted too, but has no verb and is no excuse alone."""
    ops = [op for site in decide(text).sites for op in site.ops]
    return any(op.verb for op in ops) and all(op.is_unlisted for op in ops)


def timed(function, argument):
    """In CPU seconds of this thread, so that a busy machine matters less."""
    start = time.thread_time()
    function(argument)
    return time.thread_time() - start


def report(what, figure, target, met):
    print(f"{'ok  ' if met else 'MISS'} {what}: {figure} (target: {target})")
    return met


def accuracy(name, rows, ours):
    wanted = [row["command"] for row in rows if row["label"] in ("install", "runner")]
    guarded = sum(ours.ask(command) is not None for command in wanted)
    yield report(f"{name}, guarded", f"{guarded} of {len(wanted)}", "all", guarded == len(wanted))
    idle = [row["command"] for row in rows if row["label"] == "none"]
    disturbed = [command for command in idle if ours.ask(command) or decide(command).notes]
    needless = [command for command in disturbed if not runs_an_unknown_verb(command)]
    figure = f"{len(disturbed)} of {len(idle)}"
    yield report(f"{name}, disturbed", figure, "only for an unknown verb", not needless)
    installs = [row["command"] for row in rows if row["label"] == "install"]
    denied = sum(decide(command).action == "deny" for command in installs)
    figure = f"{denied} of {len(installs)}"
    yield report(f"{name}, installs denied", figure, "2%", denied <= 0.02 * len(installs))


def speed(commands, ours, other):
    hosts = [ours, *other[1:]]
    times = [[] for _ in hosts]
    for _ in range(ROUNDS):
        for host, samples in zip(hosts, times, strict=True):
            for command in commands:
                samples.append(timed(host.ask, command))
    # Each command's median over the rounds, which drops the rounds that were interrupted.
    ours, *theirs = (
        [1e6 * statistics.median(samples[i :: len(commands)]) for i in range(len(commands))]
        for samples in times
    )
    mean, slowest = statistics.mean(ours), statistics.quantiles(ours, n=100)[98]
    yield report("99th percentile", f"{slowest:.0f} µs", "under 1000 µs", slowest < 1000)
    if not theirs:
        print(f"     mean: {mean:.1f} µs; give --other to compare it")
        return
    base = statistics.mean(theirs[0])
    figure = f"{mean:.1f} µs, {mean / base:.2f} of the {base:.1f} µs of version {other[0]}"
    yield report("mean", figure, "below 1.00", mean < base)


def growth():
    shapes = load("shapes", REPO / "tests/guard/shapes.py").SHAPES
    linear = SIZES[1] / SIZES[0]
    for name, shape in shapes.items():
        short, long = (timed(decide, shape(size)) for size in SIZES)
        figure = f"{short * 1000:.0f} ms at 128 KB, {long * 1000:.0f} ms at 1 MB"
        met = long <= 3 * linear * max(short, 0.005)
        yield report(name, figure, f"at most {3 * linear:.0f} times; quadratic is 64", met)
    past = max(timed(decide, shape(SIZES[1] + 1000)) for shape in shapes.values())
    yield report("past 1 MB", f"{past * 1000:.0f} ms at worst", "under 500 ms", past < 0.5)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=lambda path: Path(path).resolve())
    parser.add_argument("--other", type=os.path.abspath, metavar="SITE_PACKAGES")
    parser.add_argument("--quick", action="store_true", help="leave out growth with length")
    options = parser.parse_args()
    corpus = {
        name: list(map(json.loads, (options.corpus / f"{name}.jsonl").read_text().splitlines()))
        for name in ("real-commands", "shell-shapes")
    }
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryDirectory() as empty:
        os.environ["HERMES_HOME"] = home
        os.chdir(empty)
        ours = Host(load("ours", REPO / "src/hermes_sfw/__init__.py").register)
        print(f"     first call, with its imports: {timed(ours.ask, 'ls') * 1000:.0f} ms")
        other = other_plugin(options.other) if options.other else ()
        met = [result for name, rows in corpus.items() for result in accuracy(name, rows, ours)]
        idle = [row["command"] for row in corpus["real-commands"] if row["label"] == "none"]
        met += speed(idle, ours, other)
        met += () if options.quick else growth()
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
