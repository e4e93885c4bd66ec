"""What the tool takes, and how it refuses the rest."""

import json
import shlex
from pathlib import Path

import pytest

from hermes_sfw.policy import allowlist as request
from hermes_sfw.result import Refusal
from tests.support import canned, tools


def listed(name):
    return Path(__file__).with_name(name).read_text().splitlines()


@pytest.mark.parametrize("command", listed("accepted.txt"))
def test_an_operation_keeps_its_words(command):
    assert request.operation(command).argv == tuple(shlex.split(command, comments=True))


@pytest.mark.parametrize(
    "command",
    [*listed("not_allowed.txt"), "npm i a\nls", "npm i a\0", "npm i \x1b[0m", "npm i \ud800"],
)
def test_the_rest_is_not_allowed(command):
    with pytest.raises(Refusal, match=r"^not allowed: .*npm: install, ci"):
        request.operation(command)


def test_the_length_limit():
    longest = "npm install ".ljust(1024, "a")
    assert request.operation(longest)
    with pytest.raises(Refusal, match="1,024"):
        request.operation(longest + "a")


def test_bad_input_is_refused_and_nothing_runs(world, run):
    world.write("file", "")
    world.remove("cargo")
    cases = [
        *((command, None, "must be a string") for command in (None, 3, ["npm", "i"], b"npm i", {})),
        ("", None, "empty"),
        (" \t", None, "empty"),
        ("npm i 'a", None, "malformed"),
        ("npm i \ud800", None, "control character"),
        ("npm i a", 3, "must be a path"),
        ("npm i a", ["app"], "must be a path"),
        ("npm i a", "nowhere", "does not exist"),
        ("npm i a", "file", "not a directory"),
        ("npm i a", "a\0b", "control character"),
        ("npm i a", "a" * 5000, "workdir"),
        ("pip3.99 install a", None, "command not found"),
    ]
    for command, workdir, words in cases:
        result = run(command, workdir).to_dict()
        assert (result["success"], result["verdict"]) == (False, "refused"), command
        assert words in result["error"]
        assert (result["blocked"], result["installed"]) == ([], [])
        json.dumps(result, ensure_ascii=False).encode()
    assert world.sfw.calls == []


def test_an_sfw_that_the_system_cannot_start_is_refused(world, run):
    world.write(world.bin / "sfw", "\x7fELF but no program", executable=True)
    result = run()
    assert result.verdict == "refused"
    assert "could not be started" in result.error


def test_words_reach_sfw_as_they_are_and_stdin_is_closed(world):
    canned.script(world, """printf '[%s]' "$@"; cat""")
    command = """npm install 'a b' '$(touch made)' "it's" *"""
    program = [world.python, tools.REPO / "src/hermes_sfw/__main__.py"]
    done = world.run([*program, "run", "--", command], input="typed", check=True)
    assert done.stdout == "[npm][install][a b][$(touch made)][it's][*]"


def test_workdir_is_resolved(world, run):
    canned.script(world, "pwd -P")
    app = world.init("npm", "my äpp")
    (world.home / "link").symlink_to(app)
    for workdir in ("my äpp", app, "~/link", "../project/my äpp/"):
        assert run("npm install", workdir).stdout == f"{app}\n"
