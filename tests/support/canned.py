"""The simplest stand-in for sfw: a shell script that prints canned text."""

import shlex
import subprocess
import time


def script(world, body):
    """Make `sfw` a shell script. It starts no proxy, so the relay is switched off."""
    world.env["HERMES_SFW_RELAY"] = "false"
    return world.write(world.bin / "sfw", f"#!/bin/bash\n{body}\n", executable=True)


def prints(world, stdout="", stderr="", exit_code=0, report=None):
    lines = []
    targets = {"stdout": "&1", "stderr": "&2", "report": '"$SFW_JSON_REPORT_PATH"'}
    for name, text in {"stdout": stdout, "stderr": stderr, "report": report}.items():
        if text is not None:
            path = world.root / f"canned-{name}"
            path.unlink(missing_ok=True)  # truncating it would wait for the disk
            path.write_bytes(text if isinstance(text, bytes) else text.encode())
            lines.append(f"cat {shlex.quote(str(path))} >{targets[name]}")
    return script(world, "\n".join([*lines, f"exit {exit_code}"]))


def with_relay(world, npm="", after="exit $code", before=""):
    """An `sfw` that names a proxy and runs its command, and an `npm` that downloads nothing."""
    proxy = "export HTTPS_PROXY=http://127.0.0.1:9"
    script(world, f'{proxy}\n{before}\n"$@"; code=$?\n{after}')
    del world.env["HERMES_SFW_RELAY"]
    world.write(
        world.bin / "npm",
        f'#!/bin/bash\n[ "$1" != config ] || exec echo https://registry.example\n{npm}\n',
        executable=True,
    )


def survivors(pid_file, patience=30):
    """The processes listed in a file that will not end."""
    pids, deadline = ",".join(pid_file.read_text().split()), time.monotonic() + patience
    assert pids
    while True:
        table = subprocess.run(["ps", "-o", "pid=,stat=", "-p", pids], capture_output=True)
        alive = [row for row in table.stdout.decode().splitlines() if "Z" not in row]
        if not alive or time.monotonic() > deadline:
            return alive
        time.sleep(0.05)
