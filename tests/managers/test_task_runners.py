"""How the command lines of task runners are read."""

import pytest

from tests.managers.reading import parsed

TASK = ("TASK", "", [], {})


@pytest.mark.parametrize(
    "command, expected",
    [
        ("tox -e py312", TASK),
        ("nox --list", None),
        ("hatch run test --help", TASK),
        ("hatch env show", None),
        ("hatch publish", ("PUBLISH", "publish", [], {})),
        ("pre-commit install", None),
        ("pre-commit install --install-hooks", TASK),
        ("python -m build", TASK),
        ("python setup.py develop", TASK),
        ("python setup.py sdist", None),
        ("make -C a -C b deps", ("RECIPE", "", [], {"directory": "a/b"})),
        ("make --version", None),
        ("just web/build", ("RECIPE", "", [], {"directory": "web"})),
        ("mise exec npm:a -- a", TASK),
        ("mise exec node -- a", ("CARRIER", "exec", [], {})),
    ],
)
def test_parse(command, expected):
    assert parsed(command) == expected
