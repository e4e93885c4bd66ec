"""How the command line of a program that sfw cannot cover is read."""

import pytest

from tests.managers.reading import command_facts, parsed


@pytest.mark.parametrize(
    "command, expected",
    [
        ("pixi global install a", ("UNCOVERED", "global install", ["a"], {})),
        ("bundle", ("UNCOVERED", "", [], {})),
        ("go run a@v1", ("UNCOVERED", "run", ["a@v1"], {})),
        ("python -m venv --upgrade-deps v", ("UNCOVERED", "--upgrade-deps", [], {})),
        ("git clone git@h.example:u/r", ("FETCH", "", ["ssh://git@h.example/u/r"], {})),
        ("curl https://h.example/a.tgz", ("FETCH", "", ["https://h.example/a.tgz"], {})),
        ("twine upload a", ("PUBLISH", "upload", [], {})),
        ("curl https://h.example/a", None),
        ("go run .", None),
        ("git log clone", None),
    ],
)
def test_parse(command, expected):
    assert parsed(command) == expected


@pytest.mark.parametrize(
    "command, expected",
    [
        ("deno add npm:a@1", ["Source `deno add`", "Wanted a"]),
        ("git clone https://h.example/a", ["Source `git`"]),
    ],
)
def test_command_facts(command, expected):
    assert command_facts(command) == expected
