#!/usr/bin/env python3
"""200 MB of output must cost under 50 MB of memory.

Small scripts play sfw and npm. Each case runs in a fresh process, which reports how far its peak
memory rose over that of a run with no output.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "src"))

from hermes_sfw import SFWConfig, SFWManager
from hermes_sfw.install.request import Caller

MEGABYTES, TARGET = 200, 50
CASES = {
    "many lines": "npm http fetch GET 200 https://registry.example/a/-/a-1.0.0.tgz 12ms\n",
    "one endless line": "x",
    "progress bars": "\x1b[32m━━━━━━━━\x1b[0m 1.2/3.4 MB 📦\r",
}
SFW = """#!/bin/sh
HTTPS_PROXY=http://127.0.0.1:9 "$@"
"""
NPM = """#!{python}
import os, sys
if sys.argv[1] == "config":
    sys.exit(print("https://registry.example"))
unit = {unit!r}.encode()
megabyte = unit * (1_000_000 // len(unit) + 1)
for _ in range(int(os.environ["MEGABYTES"])):
    sys.stdout.buffer.write(megabyte)
"""


def peak():
    scale = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * scale / 1e6


def measure(case, mode):
    with tempfile.TemporaryDirectory() as folder, open(os.devnull, "wb") as nowhere:
        npm = NPM.format(python=sys.executable, unit=CASES[case])
        for name, script in (("sfw", SFW), ("npm", npm)):
            Path(folder, name).write_text(script)
            Path(folder, name).chmod(0o755)
        os.environ.clear()
        os.environ.update(HOME=folder, PATH=folder, MEGABYTES="0")
        manager = SFWManager(SFWConfig())
        caller = Caller(progress=(nowhere.fileno(),) * 2 if mode == "streamed" else ())
        quiet = manager.run_command("npm install", folder, caller=caller)
        if quiet.verdict != "clean":
            sys.exit(f"the run with no output was not clean: {quiet}")
        os.environ["MEGABYTES"] = str(MEGABYTES)
        before, start = peak(), time.process_time()
        result = manager.run_command("npm install", folder, caller=caller)
        if len(result.stdout) < 1000 and mode == "kept":
            sys.exit(f"the output did not come: {result}")
        return [peak() - before, time.process_time() - start, result.verdict]


def main():
    missed = False
    print(f"{MEGABYTES} MB of output. Target: under {TARGET} MB more, and verdict clean.")
    for case in CASES:
        for mode in ("kept", "streamed"):
            answer = subprocess.check_output([sys.executable, __file__, case, mode])
            growth, seconds, verdict = json.loads(answer)
            miss = growth >= TARGET or verdict != "clean"
            missed |= miss
            figures = f"{growth:5.1f} MB {seconds:5.1f} s of CPU"
            print(f"{case:17}{mode:9}{figures}  {verdict}{'  MISS' * miss}", flush=True)
    return int(missed)


if __name__ == "__main__":
    if sys.argv[1:]:
        print(json.dumps(measure(*sys.argv[1:])))
    else:
        sys.exit(main())
