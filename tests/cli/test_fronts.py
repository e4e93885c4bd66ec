"""`hermes-sfw`, `hermes sfw` and `/sfw` are one implementation."""

import json
import os
import select
import shlex
import subprocess

import pytest

from hermes_sfw import __version__
from tests.cli.front import PROGRAM, chat, cli, log_of


def test_all_three_give_the_same_answers(hermes, world):
    world.remove("npm", "pnpm", "yarn", "bun", "uv", "pipx", "cargo")  # doctor would ask each
    hermes.settings(deny_packages=["unwanted"])
    log_of(world).append({"command": "npm ci", "verdict": "clean"})
    texts = ["status --json", "explain 'npm i unwanted'", "log", "--version", "doctor"]
    in_chat = chat(hermes, *texts)
    assert in_chat[1].startswith("deny: ") and in_chat[3] == f"hermes-sfw {__version__}"
    for text, answer in zip(texts, in_chat, strict=True):
        own = cli(world, *shlex.split(text), python=hermes.python)
        through = hermes.cli("sfw", *shlex.split(text))
        assert (own.returncode, through.returncode) == (0, 0), through.stderr
        assert own.stdout.replace("`hermes-sfw ", "`/sfw ") == answer + "\n"
        assert through.stdout.replace("`hermes sfw ", "`/sfw ") == answer + "\n"


def test_hermes_passes_on_help_and_a_failure(hermes):
    assert "doctor" in hermes.cli("sfw", "--help").stdout
    assert hermes.cli("sfw", "run", "--", "npm", "test").returncode == 1


def test_what_people_type_in_chat(hermes, world):
    for number in range(25):
        log_of(world).append({"command": f"npm i p{number} MEDIA:/notes.txt"})
    wanted = {
        "": "usage: /sfw",
        "log --help": "--package",
        'explain cd app && npm i "a b" -D': "route: ",
        "explain echo it's": "allow: ",
        "explain —json npm ci": '{"decision": "redirect"',
        "explain": "required",
        "log —limit 1": "p24",
        "log": "These are the last 23",
        "log --package 'open": "No closing quotation",
        "run npm ci": "invalid choice",
    }
    *answers, as_json = chat(hermes, *wanted, "log --json --limit 1")
    for (text, part), answer in zip(wanted.items(), answers, strict=True):
        assert part in answer, text
        assert "MEDIA:" not in answer and "\x1b" not in answer
    assert json.loads(as_json)["command"] == "npm i p24 MEDIA:/notes.txt"


@pytest.mark.parametrize(
    "words, env, coloured",
    [([], {}, True), (["--json"], {}, False), ([], {"NO_COLOR": "1"}, False)],
)
def test_colour_on_a_terminal(world, words, env, coloured):
    ours, theirs = os.openpty()
    subprocess.run([*PROGRAM, "explain", *words, "ls"], stdout=theirs, env=world.env | env)
    output = os.read(ours, 4096)
    os.close(ours), os.close(theirs)
    assert b"allow" in output and (b"\x1b[" in output) == coloured


def test_no_colour_in_a_pipe(world):
    assert cli(world, "explain", "ls").stdout == "allow: it downloads nothing\n"


def test_status_exits_with_1_and_the_repair(world, call):
    assert call("status") == (0, f"sfw is usable: 1.16.0 at {world.bin}/sfw\n")
    world.env["HERMES_SFW_SFW_BIN"] = str(world.root / "absent")
    code, output = call("status")
    assert code == 1 and "\nRepair: " in output


@pytest.mark.parametrize("as_json", [False, True])
@pytest.mark.slow
def test_run_shows_progress_while_the_manager_waits(world, as_json):
    script = "echo half''way; until [ -e go ]; do sleep 0.05; done"
    project = {"dependencies": {"standin-good": "1"}, "scripts": {"postinstall": script}}
    world.write("package.json", json.dumps(project))
    argv = [*PROGRAM, "run", *["--json"] * as_json, "--", "npm", "install"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(argv, cwd=world.project, env=world.env, **pipes) as process:
        progress, seen = (process.stderr if as_json else process.stdout).fileno(), b""
        try:
            while b"halfway" not in seen:
                assert select.select([progress], [], [], 60)[0], seen
                seen += (data := os.read(progress, 4096))
                assert data, seen
        finally:
            world.write("go", "")
        stdout, stderr = process.communicate()
    assert process.returncode == 0
    if as_json:
        assert json.loads(stdout)["installed"] == ["standin-good"]
    else:
        assert stderr.endswith(b"hermes-sfw: clean. installed 1: standin-good\n")


@pytest.mark.slow
def test_run_ends_with_the_verdict_and_fails_when_the_result_does(world):
    world.init("npm")
    world.sfw.configure(exit_code=0)
    blocked = cli(world, "run", "npm install standin-malicious")
    assert blocked.returncode == 1
    assert blocked.stderr.splitlines()[-1].startswith("hermes-sfw: blocked. ")
    world.sfw.configure(exit_code=None)
    failed = cli(world, "run", "npm", "install", "no-such-package")
    assert failed.returncode == 1
    assert failed.stderr.splitlines()[-1].startswith("hermes-sfw: clean. There is no package")


def test_a_closed_pipe_does_not_turn_a_failure_into_success(world):
    reader, writer = os.pipe()
    os.close(reader)
    done = subprocess.run([*PROGRAM, "run", "--json", "npm test"], stdout=writer, env=world.env)
    os.close(writer)
    assert done.returncode == 141
