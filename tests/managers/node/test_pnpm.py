"""How the command line of pnpm is read."""

import pytest

from tests.managers.reading import command_facts, parsed


@pytest.mark.parametrize(
    "command, expected",
    [
        ("pnpm -C web i", ("INSTALL", "install", [], {"directory": "web", "for_tool": True})),
        ("pnpm recursive rm a", ("INSTALL", "remove", ["a"], {"for_tool": True, "removes": True})),
        ("pnpm --new value add a", ("INSTALL", "add", ["a"], {})),
        ("pnpm store add a", ("INSTALL", "store", ["a"], {})),
        ("pnpm dlx a@1", ("RUNNER", "dlx", ["a@1"], {"inner": 2, "inner_as": "a"})),
        ("pnpx --package a b", ("RUNNER", "dlx", ["a"], {"inner": 3, "inner_as": "b"})),
        ("pnpm exec a", ("CARRIER", "exec", ["a"], {"inner": 2})),
        ("pnpm -c exec a", ("CARRIER", "exec", ["a"], {"code": "a"})),
        ("pnpm t --help", ("SCRIPT", "t", ["test", "--help"], {})),
        ("pnpm env use 22", ("UNCOVERED", "env use", [], {})),
        ("pnpm publish", ("PUBLISH", "publish", [], {})),
        ("pnpm dlx", None),
        ("pnpm", None),
    ],
)
def test_parse(command, expected):
    assert parsed(command) == expected


@pytest.mark.parametrize(
    "command, expected",
    [
        ("pnpm add a --registry https://r.example", ["Index https://r.example", "Wanted a"]),
        ("pnpm add u/r", ["Source u/r", "Variable GIT_CONFIG_*", "Variable SSH_AUTH_SOCK"]),
    ],
)
def test_command_facts(command, expected):
    assert command_facts(command) == expected
