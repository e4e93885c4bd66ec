"""What it costs to look for new packages after a command that changed nothing.

Usage: python benchmarks/sentry.py
"""

import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "src"))

from hermes_sfw.tasks.sentry import a_manager_has_downloaded, changed_folders

TARGET = 0.002


def main():
    with tempfile.TemporaryDirectory() as root:
        folders = [f"node_modules/package-{n}" for n in range(1500)]
        folders += [f"node_modules/@scope-{n}/a" for n in range(50)]
        folders += [f".venv/lib/python3.11/site-packages/p{n}-1.dist-info" for n in range(300)]
        folders += [f"folder-{n}" for n in range(20)]
        for folder in folders:
            Path(root, folder).mkdir(parents=True)
        Path(root, ".venv/pyvenv.cfg").touch()
        times = []
        for _ in range(200):
            moment, start = time.time_ns() + 10**9, time.perf_counter()
            changed = changed_folders([root], moment) or a_manager_has_downloaded(moment)
            times.append(time.perf_counter() - start)
        if changed or not changed_folders([root], 0):
            sys.exit("it gives the wrong answer")
    median = statistics.median(times)
    print(f"1,550 Node packages and 300 in a venv: {median * 1000:.2f} ms (target: under 2 ms)")
    return int(median > TARGET)


if __name__ == "__main__":
    sys.exit(main())
