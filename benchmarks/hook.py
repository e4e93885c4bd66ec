"""A call of the shell hook, from start to exit, in Hermes's Python and with settings to read."""

import compileall
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REPO = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(REPO))

from tests.support import tools  # noqa: E402

TARGET_MS = 150
ROUNDS = 30
PYTHON = tools.HERMES / "bin/python"
SETTINGS = {"plugins": {"entries": {"hermes-sfw": {"settings": {"deny_packages": ["unwanted"]}}}}}
# The command, the exit code, and a word of the answer.
CALLS = {
    "allowed": ("git status && npm test 2>&1 | tail -20", 0, ""),
    "blocked": ("cd app && npm install express", 2, "exec --"),
    "denied by a setting": ("pip install unwanted", 2, "deny_packages"),
}
WRITE_CONFIG = """
import json, sys, yaml
from hermes_cli.config import DEFAULT_CONFIG
print(yaml.safe_dump(DEFAULT_CONFIG | json.loads(sys.argv[1])))
"""


def timed(words, home, text=""):
    env = {"HERMES_HOME": home, "HOME": home}
    start = time.perf_counter()
    done = subprocess.run(
        [PYTHON, "-I", *words], input=text, env=env, cwd=home, capture_output=True, text=True
    )
    return (time.perf_counter() - start) * 1000, done


def main():
    compileall.compile_dir(REPO / "src", quiet=1)
    times = {name: [] for name in ("Python alone", *CALLS)}
    with tempfile.TemporaryDirectory() as home:
        config = timed(["-c", WRITE_CONFIG, json.dumps(SETTINGS)], home)[1].stdout
        Path(home, "config.yaml").write_text(config)
        for _ in range(ROUNDS):
            times["Python alone"].append(timed(["-c", ""], home)[0])
            for name, (command, code, word) in CALLS.items():
                event = json.dumps({"tool_name": "terminal", "tool_input": {"command": command}})
                taken, done = timed([REPO / "src/hermes_sfw/__main__.py", "hook"], home, event)
                if done.returncode != code or word not in done.stdout:
                    sys.exit(f"{name}: a wrong answer: {done.stdout}{done.stderr}")
                times[name].append(taken)
    print(f"{ROUNDS} rounds; config.yaml has all of Hermes's defaults, {len(config):,} bytes")
    for name, taken in times.items():
        print(f"{name:22}median {statistics.median(taken):4.0f} ms, best {min(taken):4.0f} ms")
    met = all(statistics.median(times[name]) < TARGET_MS for name in CALLS)
    print(f"target: each median under {TARGET_MS} ms: {'met' if met else 'MISSED'}")
    return not met


if __name__ == "__main__":
    sys.exit(main())
