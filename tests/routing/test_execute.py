"""A script behind `exec` behaves as it would without it."""

import json
import os
import shlex
import signal
import subprocess
import time

import pytest

from tests.cli.front import cli, state
from tests.protections.driver import CLI
from tests.support import canned

EXEC = f"{shlex.join(map(str, CLI))} exec --"


@pytest.fixture(autouse=True)
def quick_sfw(world):
    canned.with_relay(world)


def started(world, script):
    """`exec` in a process group of its own, once the script has touched `ready`."""
    world.write("s.sh", script)
    argv = [*CLI, "exec", "--", "bash", "s.sh"]
    job = subprocess.Popen(argv, cwd=world.project, env=world.env, start_new_session=True)
    while not (world.project / "ready").exists():
        assert job.poll() is None
        time.sleep(0.01)
    return job


def records(world):
    return [json.loads(line) for line in cli(world, "log", "--json").stdout.splitlines()]


def test_its_own_words_block_and_lock_nothing(world):
    text = "Blocked: none\n - blocked npm package: name: a; version: 1\n"
    world.write("s.sh", f"npm install a; printf {shlex.quote(text)}")
    done = world.run(f"{EXEC} bash s.sh")
    assert (done.returncode, done.stdout, done.stderr) == (0, text, "")
    assert not (state(world) / "locks").exists()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_write_error_fails_the_command(world):
    canned.with_relay(world, npm="echo output")
    done = world.run(f"{EXEC} npm install a >/dev/full && echo next")
    assert (done.returncode, done.stdout) == (1, "") and "No space left" in done.stderr


def test_it_ends_when_its_reader_leaves(world):
    world.write("s.sh", "npm install a; while :; do echo more; done")
    done = world.run(f"{EXEC} bash s.sh | head -1; echo ${{PIPESTATUS[0]}}")
    assert done.stdout == "more\n141\n"


@pytest.mark.parametrize("kill", [os.kill, os.killpg])
@pytest.mark.parametrize("number, pause", [(signal.SIGHUP, 0), (signal.SIGTERM, 2)])
def test_a_trap_runs_once_and_to_its_end(world, kill, number, pause):
    trap = f"trap 'echo >> trapped; sleep {pause}; stop=1' {number.name}"
    job = started(
        world, f'{trap}; touch ready; until [ "$stop" ]; do sleep .02; done; sleep .3; exit 5'
    )
    kill(job.pid, number)
    assert (job.wait(60), (world.project / "trapped").read_text()) == (5, "\n")


def test_with_no_trap_it_dies_of_the_signal(world):
    job = started(world, "touch ready; exec sleep 600")
    job.terminate()
    assert job.wait(60) == -signal.SIGTERM
    assert [record["verdict"] for record in records(world)] == ["interrupted"]


def test_a_killed_run_gets_one_record_and_a_running_one_none(world):
    canned.with_relay(world, before="echo $$ > pids")
    job = started(world, "touch ready; sleep 600")
    assert records(world) == []
    os.killpg(job.pid, signal.SIGKILL)
    job.wait()
    (record,) = records(world)
    assert (record["verdict"], record["command"]) == ("interrupted", "bash s.sh")
    assert (record["directory"], records(world)) == (str(world.project), [record])
    assert canned.survivors(world.project / "pids") == []


def test_a_verdict_outlives_the_temporary_folder(world):
    canned.with_relay(world, npm='rm -rf "${TMPDIR:?}"/*', after="echo 'blocked: evil'")
    assert world.run(f"{EXEC} npm install evil >/dev/null 2>&1").returncode == 1
    assert [record["verdict"] for record in records(world)] == ["blocked"]


def test_claiming_to_be_inside_a_task_does_not_skip_the_firewall(world):
    canned.with_relay(world, npm="echo $HTTPS_PROXY > proxy", before="touch sfw-ran")
    cli(world, "exec", "--inside", str(world.tmp), "--", "env", "npm", "install", "a")
    assert (world.project / "sfw-ran").exists()
    assert (world.project / "proxy").read_text().strip() != world.env["HTTPS_PROXY"]
