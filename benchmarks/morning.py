"""`report` and `log --limit 20` on a million records, and `recheck` of 1,000 packages.

Usage: python benchmarks/morning.py
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REPO = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(REPO), str(REPO / "src")]

from hermes_sfw.firewall.ask import CONTROL  # noqa: E402
from hermes_sfw.history.log import TIME_FORMAT  # noqa: E402
from tests.standin.catalogue import Package  # noqa: E402
from tests.support import network  # noqa: E402
from tests.support.world import World  # noqa: E402

CLI = [sys.executable, "-I", str(REPO / "src/hermes_sfw/__main__.py")]
RECORDS = 1_000_000


def write_log(home, count, days, names):
    """The chain is not verified here, so the hashes are made up."""
    path = Path(home, "plugin-data/hermes-sfw/audit.jsonl")
    path.parent.mkdir(parents=True)
    common = {"version": "1.0.0", "status": "installed", "ecosystem": "npm", "source": "public"}
    now = time.time()
    with path.open("w") as file:
        for number in range(count):
            when = time.gmtime(now - days * 86_400 * (1 - number / count))
            record = {"v": 1, "time": time.strftime(TIME_FORMAT, when), "event": "run"}
            record |= {"directory": f"/p{number % 20}", "command": "npm ci", "verdict": "clean"}
            record |= {"exit_code": 0, "packages": [{"name": n, **common} for n in names(number)]}
            record |= {"sandbox": ["files"], "findings": [], "prev": "0" * 64, "hash": "0" * 64}
            file.write(json.dumps(record, separators=(",", ":")) + "\n")
    return path.stat().st_size


def measure(words, env):
    """Seconds and peak megabytes: the middle one of three runs."""
    runs = []
    for _ in range(3):
        start = time.perf_counter()
        quiet = subprocess.DEVNULL
        child = subprocess.Popen([*CLI, *words], env=env, stdout=quiet, stderr=quiet)
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            sys.exit(f"`{' '.join(words)}` failed")
        runs.append((time.perf_counter() - start, usage.ru_maxrss / 1024))
    return sorted(runs)[1]


def main():
    network.isolate()
    results = []
    for count, days in ((1000, 0.9), (RECORDS, 365), (RECORDS, 0.9)):
        with tempfile.TemporaryDirectory() as home:
            size = write_log(home, count, days, lambda number: ["a", "b"])
            for words in (["report"], ["log", "--limit", "20"]):
                what = f"{' '.join(words)}, {count:,} records over {days} days ({size >> 20} MB)"
                results.append((what, *measure(words, {"HERMES_HOME": home}), 1))
    with tempfile.TemporaryDirectory() as root, World(root) as world:
        packages = [Package("npm", f"p{number}") for number in range(1000)]
        control = Package("npm", *CONTROL.package[:2], verdict="malicious")
        world.sfw.configure(packages=[*packages, control])
        write_log(world.hermes_home, 1000, 30, lambda number: [f"p{number}"])
        results.append(("recheck, 1,000 packages", *measure(["recheck"], world.env), 15))
    for what, seconds, megabytes, target in results:
        print(
            f"{'ok  ' if seconds < target else 'MISS'} {what}: {seconds:.2f} s, {megabytes:.0f} MB"
        )
    return int(any(seconds >= target for _, seconds, _, target in results))


if __name__ == "__main__":
    sys.exit(main())
