"""How the command line of pipx is read."""

import pytest

from tests.managers.reading import command_facts, parsed


@pytest.mark.parametrize(
    "command, expected",
    [
        ("pipx install a --preinstall b", ("INSTALL", "install", ["a", "b"], {})),
        ("pipx run a --help", ("RUNNER", "run", ["a"], {"inner": 2, "inner_as": "a"})),
        ("pipx run --spec a b", ("RUNNER", "run", ["a"], {"inner": 4, "inner_as": "b"})),
        ("pipx runpip env install a", ("INSTALL", "install", ["a"], {})),
        ("pipx runpip env list", None),
        ("pipx list", None),
    ],
)
def test_parse(command, expected):
    assert parsed(command) == expected


@pytest.mark.parametrize(
    "command, expected",
    [
        ("pipx install a -i https://r.example", ["Index https://r.example", "Wanted a"]),
        (
            "pipx install a --pip-args=--proxy=x",
            ["OtherProxy --proxy", "OtherProxy --proxy", "Wanted a"],
        ),
    ],
)
def test_command_facts(command, expected):
    assert command_facts(command) == expected
