"""How the command line of npm and npx is read."""

import pytest

from tests.managers.reading import command_facts, parsed


@pytest.mark.parametrize(
    "command, expected",
    [
        ("npm i -D a b@1", ("INSTALL", "install", ["a", "b@1"], {"for_tool": True})),
        ("npm --prefix web ci", ("INSTALL", "ci", [], {"directory": "web", "for_tool": True})),
        ("npm rm a", ("INSTALL", "uninstall", ["a"], {"for_tool": True, "removes": True})),
        ("npm installTest", ("INSTALL", "install-test", [], {})),
        ("npm $X a", ("INSTALL", "?", ["a"], {})),
        ("npm audit fix", ("INSTALL", "audit", [], {})),
        ("npm pack a", ("INSTALL", "pack", ["a"], {})),
        ("npm pack", ("SCRIPT", "pack", ["pack"], {})),
        ("npm t", ("SCRIPT", "test", ["test"], {})),
        ("npm run build -- -w", ("SCRIPT", "run", ["build", "-w"], {})),
        ("npm init vite", ("RUNNER", "create", ["create-vite"], {})),
        ("npm exec a@1", ("RUNNER", "exec", ["a@1"], {"inner": 2, "inner_as": "a"})),
        ("npx -p a b --help", ("RUNNER", "", ["a"], {"inner": 3, "inner_as": "b"})),
        ("npx --no a", ("CARRIER", "", ["a"], {"inner": 2, "inner_as": "a"})),
        ("npm explore a -- ls", ("CARRIER", "explore", ["a", "ls"], {"code": "ls"})),
        ("npm publish", ("PUBLISH", "publish", [], {})),
        ("npm audit", None),
        ("npm ls", None),
        ("npm install --help", None),
    ],
)
def test_parse(command, expected):
    assert parsed(command) == expected


@pytest.mark.parametrize(
    "command, expected",
    [
        ("npm i a@1 @s/b", ["Wanted a", "Wanted @s/b"]),
        ("npm rm a", []),
        ("npm i -registry https://r.example", ["Index https://r.example"]),
        ("npm i --https-proxy=x", ["OtherProxy --https-proxy"]),
        ("npm i --cache c", ["Source the cache in c"]),
    ],
)
def test_command_facts(command, expected):
    assert command_facts(command) == expected
