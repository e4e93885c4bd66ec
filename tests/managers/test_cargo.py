"""How the command line of cargo is read."""

import pytest

from tests.managers.reading import command_facts, parsed


@pytest.mark.parametrize(
    "command, expected",
    [
        ("cargo +nightly add a@1 -F x", ("INSTALL", "add", ["a@1"], {"for_tool": True})),
        ("cargo rm a", ("INSTALL", "remove", ["a"], {"for_tool": True, "removes": True})),
        ("cargo vendor out", ("INSTALL", "vendor", [], {"for_tool": True})),
        ("cargo -C api build", ("IMPLICIT", "build", [], {"directory": "api"})),
        ("cargo r -- --help", ("IMPLICIT", "run", [], {})),
        ("cargo publish --dry-run", ("IMPLICIT", "publish", [], {})),
        ("cargo publish", ("PUBLISH", "publish", [], {})),
        ("cargo binstall a", ("UNCOVERED", "binstall", ["a"], {})),
        ("cargo build --offline", ("IMPLICIT", "build", [], {})),
        ("cargo add a --help", None),
        ("cargo test --help", None),
        ("cargo xtask --help", ("IMPLICIT", "xtask", [], {})),
        ("cargo xtask --list", ("IMPLICIT", "xtask", [], {})),
        ("cargo fmt", None),
    ],
)
def test_parse(command, expected):
    assert parsed(command) == expected


@pytest.mark.parametrize(
    "command, expected",
    [
        ("cargo add a@1 --registry crates-io", ["Wanted a"]),
        (
            "cargo install --git https://h.example/a",
            ["Source https://h.example/a", "Variable GIT_CONFIG_*"],
        ),
        ("cargo build --config http.proxy=x", ["OtherProxy http.proxy"]),
    ],
)
def test_command_facts(command, expected):
    assert command_facts(command) == expected
