"""How the command line of bun and bunx is read."""

import pytest

from tests.managers.reading import command_facts, parsed


@pytest.mark.parametrize(
    "command, expected",
    [
        ("bun a a --cwd web", ("INSTALL", "add", ["a"], {"directory": "web"})),
        ("bun rm a", ("INSTALL", "remove", ["a"], {"removes": True})),
        ("bun init web", ("INSTALL", "init", [], {})),
        ("bunx a@1", ("RUNNER", "", ["a@1"], {"inner": 1, "inner_as": "a"})),
        ("bun x --no-install a", ("CARRIER", "x", ["a"], {"inner": 3, "inner_as": "a"})),
        ("bun c vite", ("RUNNER", "create", ["create-vite"], {})),
        ("bun -e 1", ("CARRIER", "", [], {})),
        ("bun run build -w", ("SCRIPT", "run", ["build", "-w"], {})),
        ("bun link", None),
        ("bun pm ls", None),
        ("bunx --version", None),
    ],
)
def test_parse(command, expected):
    assert parsed(command) == expected


@pytest.mark.parametrize(
    "command, expected",
    [
        ("bun add a --cache-dir c", ["Source the cache in c", "Wanted a"]),
        ("bun remove a", []),
    ],
)
def test_command_facts(command, expected):
    assert command_facts(command) == expected
