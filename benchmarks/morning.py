"""`report`, `exposed` and `log` on a million records; `scan` and `recheck` of 1,000 packages.

Usage: python benchmarks/morning.py
"""

import hashlib
import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import chain
from pathlib import Path

REPO = Path(__file__).resolve().parents[1]
sys.path[:0] = [str(REPO), str(REPO / "src")]

from hermes_sfw.firewall.ask import CONTROL  # noqa: E402
from hermes_sfw.history.ledger import Entry, Ledger, Status  # noqa: E402
from hermes_sfw.history.log import TIME_FORMAT  # noqa: E402
from hermes_sfw.managers.model import Release  # noqa: E402
from hermes_sfw.profile import Profile  # noqa: E402
from tests.standin.catalogue import Package  # noqa: E402
from tests.support import network  # noqa: E402
from tests.support.world import World  # noqa: E402

CLI = [sys.executable, "-I", str(REPO / "src/hermes_sfw/__main__.py")]
RECORDS = 1_000_000


def write_log(home, count, days, projects):
    """Each record installs two of 1,000 packages in one of the projects."""
    path = Path(home, "plugin-data/hermes-sfw/audit.jsonl")
    path.parent.mkdir(parents=True, exist_ok=True)
    common = {"version": "1.0.0", "status": "installed", "ecosystem": "npm", "source": "public"}
    now, previous = time.time(), "0" * 64
    with path.open("w") as file:
        for number in range(count):
            when = time.gmtime(now - days * 86_400 * (1 - number / count))
            names = [f"p{(number // len(projects) * 2 + step) % 1000}" for step in (0, 1)]
            record = {"v": 1, "time": time.strftime(TIME_FORMAT, when), "event": "run"}
            record |= {"directory": str(projects[number % len(projects)]), "command": "npm ci"}
            record |= {"verdict": "clean", "packages": [{"name": n, **common} for n in names]}
            record |= {"exit_code": 0, "sandbox": ["files"], "findings": [], "prev": previous}
            body = json.dumps(record, separators=(",", ":"))
            previous = hashlib.sha256(body.encode()).hexdigest()
            file.write(f'{body[:-1]},"hash":"{previous}"}}\n')
    return path.stat().st_size


def write_project(world, name, count):
    """So many packages, installed and locked."""
    locked = {}
    for number in range(count):
        entry = locked[f"node_modules/p{number}"] = {"name": f"p{number}", "version": "1.0.0"}
        world.write(f"{name}/node_modules/p{number}/package.json", json.dumps(entry))
    return world.write(f"{name}/package-lock.json", json.dumps({"packages": locked})).parent


def once(words, world, exit_code=0):
    """Seconds and peak megabytes."""
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    child = subprocess.Popen([*CLI, *words], env=world.env, stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(child.pid, 0)
    if os.waitstatus_to_exitcode(status) != exit_code:
        sys.exit(f"`{' '.join(words)}` failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def measure(words, world, exit_code=0):
    """The middle one of three runs."""
    return sorted(once(words, world, exit_code) for _ in range(3))[1]


def questions():
    with tempfile.TemporaryDirectory() as root, World(root) as world:
        packages = [Package("npm", f"p{number}") for number in range(1000)]
        control = Package("npm", *CONTROL.package[:2], verdict="malicious")
        world.sfw.configure(packages=[*packages, control])
        scan = ["scan", str(write_project(world, "app", 1000))]
        yield "a first scan, 1,000 packages", *once(scan, world), 15
        before = len(world.sfw.requests)
        again = once(scan, world)
        yield f"the next, with {len(world.sfw.requests) - before} requests", *again, 2
        yield "recheck, 1,000 packages", *measure(["recheck"], world), 15


def answers(days):
    """One release is known to be bad, so that the report has to look into every project."""
    with tempfile.TemporaryDirectory() as root, World(root) as world:
        projects = [write_project(world, f"app{number}", 400) for number in range(20)]
        size = write_log(world.hermes_home, RECORDS, days, projects)
        ledger = Ledger(Profile.current(str(world.hermes_home)))
        ledger.add({Release("npm", "p7", "2.0.0"): Entry(Status.BLOCKED)})
        what = f"{RECORDS:,} records over {days} days ({size >> 20} MB)"
        yield f"the first report, which sums up {what}", *once(["report"], world), 2
        for words, exit_code in ((["report"], 0), (["exposed", "p7"], 1), (["log"], 0)):
            yield f"{' '.join(words)}, {what}", *measure(words, world, exit_code), 2


def main():
    network.isolate()
    misses = 0
    for what, seconds, megabytes, target in chain(questions(), answers(365), answers(0.9)):
        misses += seconds >= target
        word = "ok  " if seconds < target else "MISS"
        print(f"{word} {what}: {seconds:.2f} s, {megabytes:.0f} MB", flush=True)
    return int(bool(misses))


if __name__ == "__main__":
    sys.exit(main())
