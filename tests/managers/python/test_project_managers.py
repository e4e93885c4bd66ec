"""How the command lines and the output of poetry, pdm and pipenv are read."""

import pytest

from hermes_sfw.managers import BY_PROGRAM
from hermes_sfw.managers.installers import INSTALLERS
from hermes_sfw.managers.model import Machine
from tests.managers.reading import operation, parsed


@pytest.mark.parametrize(
    "command, expected",
    [
        ("poetry add -G dev a b", ("INSTALL", "add", ["a", "b"], {})),
        ("poetry -C web install --with docs", ("INSTALL", "install", [], {"directory": "web"})),
        ("poetry remove a", ("INSTALL", "remove", ["a"], {"removes": True})),
        ("poetry run pytest --help", ("CARRIER", "run", [], {"inner": 2})),
        ("poetry publish", ("PUBLISH", "publish", [], {})),
        ("poetry publish --build", ("TASK", "publish", [], {})),
        ("poetry self add a", ("INSTALL", "self", [], {"is_unlisted": True})),
        ("poetry self show", None),
        ("poetry add --help", None),
        ("pdm -p web add -G test a", ("INSTALL", "add", ["a"], {"directory": "web"})),
        ("pdm sync", ("INSTALL", "sync", [], {})),
        ("pdm publish", ("TASK", "publish", [], {})),
        ("pdm publish --no-build", ("PUBLISH", "publish", [], {})),
        ("pdm venv list", None),
        ("pipenv install --python 3.12 a", ("INSTALL", "install", ["a"], {})),
        ("pipenv uninstall a", ("INSTALL", "uninstall", ["a"], {"removes": True})),
        ("pipenv run", None),
        ("pipenv graph", None),
    ],
)
def test_parse(command, expected):
    assert parsed(command) == expected


@pytest.mark.parametrize(
    "manager, output",
    [
        ("poetry", "  - Installing A_b (1.0)\n  - Updating c (1 -> 2.0)\n  - Removing d (3)\n"),
        ("pdm", "✔ Install A_b 1.0 successful\n✔ Update c 1 -> 2.0 successful\n✖ Install d failed"),
    ],
)
def test_printed(manager, output):
    packages = INSTALLERS[BY_PROGRAM[manager]].printed(output)
    assert [(each.name, each.version) for each in packages] == [("a-b", "1.0"), ("c", "2.0")]


@pytest.mark.parametrize(
    "command, settings, is_used",
    [
        ("poetry install", "create = false", True),
        ("poetry install", "create = true", False),
        ("pipenv install --system", "", True),
        ("pipenv install", "", False),
    ],
)
def test_without_an_environment_it_installs_into_the_system(tmp_path, command, settings, is_used):
    (tmp_path / "poetry.toml").write_text(f"[virtualenvs]\n{settings}")
    op = operation(command)
    machine = Machine(str(tmp_path), {"HOME": str(tmp_path)}, lambda *_: str(tmp_path), "")
    assert (str(tmp_path) in INSTALLERS[op.grammar].places(op, machine).destinations) is is_used
