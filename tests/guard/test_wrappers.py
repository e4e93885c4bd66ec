"""An `sfw`, or our own command line, that the agent typed itself."""

import pytest

from hermes_sfw.guard import wrappers


@pytest.mark.parametrize(
    ("text", "index"),
    [("sfw npm ci", 1), ("bin/sfw --verbose npm ci", 2), ("sfw --help", 0), ("npm ci", 0)],
)
def test_behind_sfw(text, index):
    assert wrappers.behind_sfw(text.split()) == index


@pytest.mark.parametrize(
    ("text", "verb"),
    [
        ("hermes-sfw run x", 1),
        ("hermes -p work sfw exec x", 4),
        ("python -m hermes_sfw exec x", 3),
        ("hermes-sfw doctor", 0),
        ("hermes sfw", 0),
        ("python -m other run x", 0),
    ],
)
def test_own_arguments(text, verb):
    assert wrappers.own_arguments(text.split()) == verb


@pytest.mark.parametrize("options", ["", "--", "--json", "--ticket t --workdir d --"])
def test_behind_own(options):
    argv = f"hermes-sfw exec {options} npm ci".split()

    assert argv[wrappers.behind_own(argv, 1) :] == ["npm", "ci"]
