"""Run the ordinary clients as this machine has set them up. Only saving does that."""

import os
import subprocess
import sys

from tests.support import tools

CUTOFF = (
    "2026-10-01T00:00:00Z"  # the saved registries know no later release, so trees stay the same
)


def run(*argv, cwd):
    """The command's output. The Node managers and uv are the versions that the tests use."""
    argv = [str(word) for word in argv]
    folders = [str(tools.programs(name)[0].parent) for name in ("npm", "pnpm10", "uv")]
    env = os.environ | {"PATH": os.pathsep.join([*folders, os.environ["PATH"]])}
    done = subprocess.run(
        argv, cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(f"saving: `{' '.join(argv)}` failed\n{done.stdout}{done.stderr}")
    return done.stdout
