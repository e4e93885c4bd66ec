"""How the command line of pip is read."""

import os

import pytest

from hermes_sfw.managers import recognise
from hermes_sfw.managers.installers import INSTALLERS
from hermes_sfw.managers.model import Asker, Machine, Package
from tests.managers.reading import command_facts, operation, parsed


@pytest.mark.parametrize(
    "command, expected",
    [
        ("pip install a -e .", ("INSTALL", "install", ["a", "."], {"for_tool": True})),
        ("python3 -m pip download -r r.txt", ("INSTALL", "download", [], {"for_tool": True})),
        (
            "pip uninstall -y a",
            ("INSTALL", "uninstall", ["a"], {"for_tool": True, "removes": True}),
        ),
        ("pip --new value install a", ("INSTALL", "install", ["a"], {})),
        ("pip $X a", ("INSTALL", "?", ["a"], {})),
        ("pip show install", None),
        ("pip install --he", None),
    ],
)
def test_parse(command, expected):
    assert parsed(command) == expected


@pytest.mark.parametrize(
    "command, expected",
    [
        ("pip install 'a[x]>=1' ./b", ["Wanted a"]),
        ("pip install dist/a-1-py3-none-any.whl", ["Wanted a"]),
        (
            "pip install a@git+https://h.example/a",
            ["Wanted a", "Source git+https://h.example/a", "Variable GIT_CONFIG_*"],
        ),
        ("pip install -ihttps://r.example -f w", ["Index https://r.example", "Source w"]),
        ("pip uninstall a", []),
    ],
)
def test_command_facts(command, expected):
    assert command_facts(command) == expected


@pytest.mark.parametrize(
    ("command", "output", "is_from_index"),
    [
        ("pip install a", "", True),
        ("pip install -r r.txt", "Processing ./own\nCollecting A[b]>=1 (from own)\n", True),
        ("pip install -r r.txt", "Obtaining file:///a\nCollecting b\n", False),
        ("pip install -r r.txt", "Collecting a@ git+https://git.example/a\n", False),
        ("pip install ./a", "", False),
        ("pip install a", "Looking in indexes: https://corp.example\nCollecting a\n", False),
    ],
)
def test_what_the_output_tells_of_a_packages_source(command, output, is_from_index):
    op = recognise(command.split())
    pip = INSTALLERS[op.grammar]
    assert pip.is_from_index(Package("a", "1"), output, op.targets) is is_from_index


@pytest.mark.parametrize("mtime, is_found", [(-1, True), (0, True), (1, False), (3, True)])
def test_a_package_whose_time_was_reset_counts_as_new(tmp_path, mtime, is_found):
    (tmp_path / "pyvenv.cfg").touch()
    (folder := tmp_path / "lib/python3.11/site-packages/a-1.dist-info").mkdir(parents=True)
    os.utime(folder, (mtime, mtime))
    pip = INSTALLERS[operation("pip install a").grammar]
    assert bool(pip.installed_since(str(tmp_path), 2 * 10**9)) is is_found


@pytest.mark.parametrize(
    "options, folders",
    [("", ["system"]), ("-t t", ["t"]), ("--user", ["own"]), ("--prefix p", ["p", "system"])],
)
def test_a_build_can_write_only_where_pip_installs(tmp_path, options, folders):
    (tmp_path / "system/lib/python3/site-packages/a-1.dist-info").mkdir(parents=True)
    (tmp_path / "system/bin").mkdir()
    (tmp_path / "system/bin/python").touch(0o700)
    op = operation(f"system/bin/python -m pip install {options} a")
    machine = Machine(str(tmp_path), {"PYTHONUSERBASE": "own"}, Asker(), "")
    places = INSTALLERS[op.grammar].places(op, machine)
    assert sorted({os.path.relpath(each, tmp_path) for each in places.destinations}) == folders


def test_a_removal_ignores_the_target(tmp_path):
    (tmp_path / "env/bin").mkdir(parents=True)
    (tmp_path / "env/bin/python").touch(0o700)
    op = operation("env/bin/python -m pip uninstall a")
    machine = Machine(str(tmp_path), {"PIP_TARGET": "t"}, Asker(), "")
    assert str(tmp_path / "env") in INSTALLERS[op.grammar].places(op, machine).destinations
