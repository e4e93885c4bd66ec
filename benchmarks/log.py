"""Appending takes constant time, and reading 100,000 records takes constant memory."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[1] / "src"
sys.path.insert(0, str(SOURCE))

from hermes_sfw.history.log import AuditLog  # noqa: E402

SMALL, LARGE = 100, 100_000
MAX_RATIO = 1.5
MAX_GROWTH_MB = 2
ENTRY = {
    "event": "run",
    "session": "benchmark",
    "directory": "/home/user/app",
    "command": "npm install express",
    "verdict": "clean",
    "packages": [{"name": f"p{n}", "version": "1.0.0", "status": "installed"} for n in range(5)],
}
READS = (["--json"], [], ["--package", "p3", "--limit", "20"], ["--verify"])


def peak_mb(home, words):
    argv = [sys.executable, "-I", SOURCE / "hermes_sfw/__main__.py", "log", *words]
    child = subprocess.Popen(argv, env={"HERMES_HOME": home}, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"`log {' '.join(words)}` failed")
    return usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)


def append_microseconds(logs):
    times = [[] for _ in logs]
    for _ in range(300):
        for log, taken in zip(logs, times, strict=True):
            start = time.perf_counter()
            log.append(ENTRY)
            taken.append(time.perf_counter() - start)
    return [statistics.median(taken) * 1e6 for taken in times]


def main():
    with tempfile.TemporaryDirectory() as folder:
        homes = [f"{folder}/small", f"{folder}/large"]
        logs = [AuditLog(f"{home}/plugin-data/hermes-sfw/audit.jsonl") for home in homes]
        for log, count in zip(logs, (SMALL, LARGE), strict=True):
            for _ in range(count):
                log.append(ENTRY)
        print(f"{'records':36}{SMALL:>10,}{LARGE:>10,}  target")
        met = []
        for words in READS:
            small, large = (peak_mb(home, words) for home in homes)
            label = " ".join(["log", *words, "(MB)"])
            print(f"{label:36}{small:10.1f}{large:10.1f}  at most {MAX_GROWTH_MB} more")
            met.append(large - small <= MAX_GROWTH_MB)
        small, large = append_microseconds(logs)
        print(f"{'append, median (µs)':36}{small:10.0f}{large:10.0f}  at most {MAX_RATIO} times")
        met.append(large <= small * MAX_RATIO)
    print("met" if all(met) else "MISSED")
    return not all(met)


if __name__ == "__main__":
    sys.exit(main())
