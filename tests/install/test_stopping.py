"""The deadline and the user's stop leave nothing running, and keep the output so far."""

import time

import pytest

from hermes_sfw.install.request import Caller
from tests.support import canned

# Like sfw's launcher, it forwards no signals.
FAMILY = """
echo so far
sleep 600 & echo $! >> started
(trap '' TERM; exec sleep 600) & echo $! >> started
(sleep 600 >/dev/null 2>&1 & echo $! >> started)
python -c 'import os, time; os.setsid(); open("apart", "w"); time.sleep(600)' & echo $! >> started
until [ -e apart ]; do sleep 0.05; done
echo $$ >> started; mv started pids
wait
"""


def test_the_users_stop(world, run):
    canned.script(world, FAMILY)
    pids = world.project / "pids"
    result = run(caller=Caller(stop=pids.exists))
    assert (result.success, result.verdict, result.stdout) == (False, "interrupted", "so far\n")
    assert "the user stopped it" in result.advice
    assert canned.survivors(pids) == []


def test_a_keyboard_interrupt(world, run):
    canned.script(world, FAMILY)
    pids = world.project / "pids"

    def press():
        if pids.exists():
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run(caller=Caller(stop=press))
    assert canned.survivors(pids) == []


@pytest.mark.parametrize("rest", ["wait", "yes", "exec >&- 2>&-; wait"])
def test_the_deadline(world, run, rest):
    canned.script(world, f"echo so far; sleep 600 >&- 2>&- & echo $! $$ > pids; {rest}")
    pids = world.project / "pids"

    def hold_the_clock():
        while not pids.exists():
            time.sleep(0.01)

    result = run(config={"timeout": 0.5}, caller=Caller(stop=hold_the_clock))
    assert result.verdict == "interrupted"
    assert result.stdout.startswith("so far\n")
    assert "timed out" in result.advice
    assert canned.survivors(pids) == []


def test_a_block_outranks_the_stop(world, run):
    canned.script(world, "echo 'blocked: evil'; touch ready; sleep 600")
    assert run(caller=Caller(stop=(world.project / "ready").exists)).verdict == "blocked"


def test_a_leftover_that_holds_the_output_does_not_hold_the_result(world, run):
    canned.script(world, "sleep 600 & echo $! > pids; echo done")
    assert run().success
    assert canned.survivors(world.project / "pids") == []


@pytest.mark.slow
def test_an_sfw_that_crashes_and_hangs(world, run):
    world.init("npm")
    world.sfw.configure(fault="hang")
    heard = world.root / "heard"
    with heard.open("wb") as file:
        caller = Caller(
            stop=lambda: "unexpected error" in heard.read_text(), progress=(file.fileno(),) * 2
        )
        result = run("npm install standin-good", caller=caller)
    assert {finding.kind for finding in result.findings} == {"interrupted", "firewall_error"}
    assert canned.survivors(world.write("pids", str(world.sfw.calls[0]["pid"]))) == []
