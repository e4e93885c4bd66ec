"""How the command line of uv and uvx is read."""

import pytest

from hermes_sfw.managers.installers import INSTALLERS
from hermes_sfw.managers.model import Asker, Machine
from tests.managers.reading import command_facts, operation, parsed


@pytest.mark.parametrize(
    "command, expected",
    [
        (
            "uv --directory api add a",
            ("INSTALL", "add", ["a"], {"directory": "api", "for_tool": True}),
        ),
        (
            "uv pip uninstall a",
            ("INSTALL", "pip uninstall", ["a"], {"for_tool": True, "removes": True}),
        ),
        ("uv pip sync r.txt", ("INSTALL", "pip sync", [], {"for_tool": True})),
        (
            "uv tool install a --with b,c[x,y]",
            ("INSTALL", "tool install", ["a", "b", "c[x,y]"], {"for_tool": True}),
        ),
        ("uv pip $X a", ("INSTALL", "?", ["a"], {})),
        ("uvx a@1 --help", ("RUNNER", "", ["a@1"], {"inner": 1, "inner_as": "a"})),
        ("uv tool run --from a b", ("RUNNER", "tool run", ["a"], {"inner": 5, "inner_as": "b"})),
        ("uv run --with a b", ("RUNNER", "run", ["a"], {"inner": 4})),
        ("uv run s.py", ("IMPLICIT", "run", [], {"inner": 2, "inner_as": "python s.py"})),
        ("uv run -m a", ("IMPLICIT", "run", [], {"inner": 3, "inner_as": "python -m a"})),
        ("uv venv --seed", ("IMPLICIT", "venv", [], {})),
        ("uv version --bump minor", ("IMPLICIT", "version", [], {})),
        ("uv publish", ("PUBLISH", "publish", [], {})),
        ("uv version", None),
        ("uv venv", None),
        ("uv pip list", None),
    ],
)
def test_parse(command, expected):
    assert parsed(command) == expected


@pytest.mark.parametrize(
    "command, expected",
    [
        ("uv add a --index own=https://r.example", ["Index https://r.example", "Wanted a"]),
        ("uvx --with b a==1", ["Wanted a", "Wanted b"]),
    ],
)
def test_command_facts(command, expected):
    assert command_facts(command) == expected


@pytest.mark.parametrize(
    "verb, is_written",
    [
        ("pip install a", True),
        ("pip install -t t a", False),
        ("pip compile a", False),
        ("sync", False),
    ],
)
def test_only_uv_pip_installs_into_the_python_that_it_is_given(tmp_path, verb, is_written):
    (tmp_path / "system/bin").mkdir(parents=True)
    op = operation(f"uv {verb} --python system/bin/python3")
    places = INSTALLERS[op.grammar].places(op, Machine(str(tmp_path), {}, Asker(), ""))
    assert (str(tmp_path / "system") in places.destinations) is is_written
