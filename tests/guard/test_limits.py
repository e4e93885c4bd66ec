"""Text that is too long or too deep, and the last resort of looking for a manager's name."""

import pytest

from hermes_sfw.guard.names import MANAGERS, names_manager
from hermes_sfw.managers import BY_PROGRAM, GRAMMARS, recognise
from hermes_sfw.shell.edit import insert
from tests.guard.labelled import judge, label
from tests.guard.shapes import SHAPES

MEGABYTE = 1024 * 1024
NESTINGS = [("( ", " )"), ("{ ", "; }"), ('echo "$(', ')"'), ("if :; then ", "; fi"), ("env ", "")]


@pytest.mark.parametrize(("opener", "closer"), NESTINGS)
def test_nesting(tmp_path, opener, closer):
    def nested(command, levels):
        return judge(opener * levels + command + closer * levels, tmp_path)

    assert nested("npm ci", 64).action == "route"
    assert "more than 64 levels" in nested("npm ci", 65).reason
    assert nested("npm ci", 5000).action == "deny"
    assert label(nested("ls", 5000)) == "allow"


def test_a_prefix_is_not_quoted_more_than_six_times(tmp_path):
    """Each layer of quoting can triple its quotes."""

    def routed(text):
        return insert(text, [(site.spot, "prefix ") for site in judge(text, tmp_path).sites])

    assert "prefix" in routed("eval " * 6 + "npm ci")
    assert judge("eval " * 7 + "npm ci", tmp_path).action == "deny"
    deep = "eval " * 30 + "npm ci"
    assert routed(f"sh -c '{deep}'") == f"prefix sh -c '{deep}'"


def test_length(tmp_path):
    assert judge("npm ci; :".ljust(MEGABYTE), tmp_path).action == "route"
    assert "longer than 1 MB" in judge('"n"pm ci'.ljust(MEGABYTE + 1), tmp_path).reason
    assert label(judge("ls".ljust(MEGABYTE + 1), tmp_path)) == "allow"


@pytest.mark.parametrize("name", SHAPES)
def test_no_hostile_shape_hides_its_install(tmp_path, name):
    harmless = name in ("package scripts", "unclosed quote, no install", "broken python")
    harmless |= name == "loose carriers"  # its shell is given a file to run

    assert (label(judge(SHAPES[name](6000), tmp_path)) == "allow") == harmless


def test_a_nul_cannot_move_a_prefix(tmp_path):
    assert judge("ls \0\0; n\0pm ci", tmp_path).action == "deny"


def test_the_last_resort_knows_every_manager_in_the_table():
    programs = {name for name, ecosystem in BY_PROGRAM.items() if ecosystem.is_covered_manager}

    assert set(MANAGERS) == programs, "update MANAGERS in guard/names.py"
    assert [name for name in programs if not names_manager(f"x;{name} y")] == []


@pytest.mark.parametrize("example", [each.example for each in GRAMMARS if each.example])
def test_every_manager_is_guarded_behind_a_variable_of_its_name(tmp_path, example):
    program, _, verb = example.partition(" ")

    assert judge(f"${program.upper()} {verb} x", tmp_path).action == "route"


@pytest.mark.parametrize(
    "launcher",
    [
        *("pip3.12", "pip-3.6", "v/bin/pip.exe", "python -mpip", "python -Impip", "yarnpkg"),
        *("node npm-cli.js", "node yarn-4.1.0.cjs", "corepack pnpm@9"),
    ],
)
def test_the_last_resort_knows_each_spelling(launcher):
    assert recognise([*launcher.split(), "install"])
    assert names_manager(launcher)


@pytest.mark.parametrize("text", ["pipeline", "bundle", "uvicorn", "cargo-cult", "my-npm"])
def test_the_last_resort_wants_whole_words(text):
    assert not names_manager(text)
