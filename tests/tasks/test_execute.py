"""A script behind `exec` behaves as it would without it."""

import json
import os
import shlex
import signal
import subprocess
import time

import pytest

from tests.cli.front import cli, state
from tests.support import canned
from tests.support.driver import CLI

pytestmark = pytest.mark.fast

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
    assert records(world) == []


def test_a_killed_run_gets_one_record_and_a_running_one_none(world):
    canned.with_relay(world, npm="touch ready; sleep 600", before="echo $$ > pids")
    job = started(world, "npm ci")
    assert records(world) == []
    os.killpg(job.pid, signal.SIGKILL)
    job.wait()
    (record,) = records(world)
    assert (record["verdict"], record["command"]) == ("interrupted", "npm ci")
    assert (record["directory"], records(world)) == (str(world.project), [record])
    assert canned.survivors(world.project / "pids") == []


def test_a_verdict_outlives_the_temporary_folder(world):
    canned.with_relay(world, npm='rm -rf "${TMPDIR:?}"/*', after="echo 'blocked: evil'")
    assert world.run(f"{EXEC} npm install evil >/dev/null 2>&1").returncode == 1
    assert [record["verdict"] for record in records(world)] == ["blocked"]


def test_claiming_to_be_inside_a_task_does_not_skip_the_firewall(world):
    canned.with_relay(world, npm="echo $HTTPS_PROXY > proxy", before="touch sfw-ran")
    cli(world, "exec", "--task", str(world.tmp), "--", "env", "npm", "install", "a")
    assert (world.project / "sfw-ran").exists()
    assert (world.project / "proxy").read_text().strip() != world.env["HTTPS_PROXY"]


def test_a_task_that_installs_nothing_says_nothing_and_leaves_nothing(world):
    canned.with_relay(world, before="touch sfw-ran")
    world.write("s.sh", "npm --version; npm run build; exit 4")
    done = world.run(f"{EXEC} bash s.sh")
    assert (done.returncode, done.stderr, records(world)) == (4, "", [])
    assert not (world.project / "sfw-ran").exists()
    assert list(world.tmp.glob("sfw-*")) == list(state(world).glob(".cache/tasks/*-*")) == []


def test_a_shims_path_lasts_and_is_the_real_manager_outside_a_task(world):
    canned.with_relay(world, npm='echo real "$@"', before="touch sfw-ran")
    world.run(f"""{EXEC} sh -c 'command -v npm > npm-path; echo "$PATH" > path'""", check=True)
    assert str(state(world)) in (world.project / "npm-path").read_text()
    calls = 'env -i "$(cat npm-path)" install a; PATH=$(cat path) npm ci'
    assert world.run(calls).stdout == "real install a\nreal ci\n"
    assert not (world.project / "sfw-ran").exists()


@pytest.mark.parametrize("added", ["", "--silent"])
def test_another_tools_wrapper_does_not_loop(world, added):
    canned.with_relay(world, npm="echo real")
    search = 'for each in $(type -ap npm); do [ "$each" -ef "$0" ] || break; done'
    wrapper = f'#!/bin/bash\n{search}\nexec "$each" "$@" {added}\n'
    world.write(world.root / "wrappers/npm", wrapper, executable=True)
    world.env["PATH"] = f"{world.root}/wrappers:{world.env['PATH']}"
    done = world.run(f"{EXEC} sh -c 'npm run build; npm install a'", timeout=60)
    assert (done.stdout, [each["verdict"] for each in records(world)]) == (
        "real\nreal\n",
        ["clean"],
    )


def test_sudo_in_a_task_cannot_take_an_install_around_the_firewall(world):
    world.write(world.bin / "sudo", '#!/bin/sh\necho ran "$@"\n', executable=True)
    done = world.run(f"{EXEC} sh -c 'sudo true; sudo npm install -g a'")
    assert (done.returncode, done.stdout) == (1, "ran true\n") and "another user" in done.stderr
