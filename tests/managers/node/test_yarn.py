"""How the command line of yarn is read."""

import pytest

from tests.managers.reading import command_facts, parsed


@pytest.mark.parametrize(
    "command, expected",
    [
        ("yarn", ("INSTALL", "install", [], {"for_tool": True})),
        ("yarn --cwd web add a", ("INSTALL", "add", ["a"], {"directory": "web", "for_tool": True})),
        ("yarn remove a", ("INSTALL", "remove", ["a"], {"for_tool": True, "removes": True})),
        ("yarn global add a", ("INSTALL", "add", ["a"], {})),
        ("yarn workspace w add a", ("INSTALL", "add", ["a"], {})),
        ("yarn workspaces focus w", ("INSTALL", "focus", [], {})),
        ("yarn workspaces foreach -A add a", ("INSTALL", "add", ["a"], {})),
        ("yarn workspaces foreach workspaces foreach x", ("INSTALL", "?", [], {})),
        ("yarn dlx a@1 --help", ("RUNNER", "dlx", ["a@1"], {"inner": 2, "inner_as": "a"})),
        ("yarn create vite", ("RUNNER", "create", ["create-vite"], {})),
        ("yarn exec a", ("CARRIER", "exec", ["a"], {"inner": 2, "inner_as": "a"})),
        ("yarn build --help", ("SCRIPT", "build", ["build", "--help"], {})),
        ("yarn run build", ("SCRIPT", "run", ["build"], {})),
        ("yarn set version 4", ("UNCOVERED", "set version", [], {})),
        ("yarn publish", ("PUBLISH", "publish", [], {})),
        ("yarn run", None),
        ("yarn global", None),
        ("yarn --version", None),
    ],
)
def test_parse(command, expected):
    assert parsed(command) == expected


@pytest.mark.parametrize(
    "command, expected",
    [
        ("yarn add alias@npm:real@1", ["Wanted real", "Wanted alias"]),
        ("yarn --cache-folder c", ["Source the cache in c"]),
    ],
)
def test_command_facts(command, expected):
    assert command_facts(command) == expected
