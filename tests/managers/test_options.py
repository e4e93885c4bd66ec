"""How arguments are split into options and operands."""

import pytest

from hermes_sfw.managers.options import OptionRules, verb_place, without

PLAIN = OptionRules("-r --registry")
NPM = OptionRules("-r --registry", flags="--global --reset", booleans=True)


@pytest.mark.parametrize(
    "grammar, words, options, operands",
    [
        (PLAIN, "a -r x b", [("-r", "x")], "a b"),
        (PLAIN, "-Urx", [("-U", None), ("-r", "x")], ""),
        (PLAIN, "--new=x - -- -r", [("--new", "x")], "- -r"),
        (PLAIN, "--reg x", [("--reg", None)], "x"),
        (NPM, "--reg x", [("--registry", "x")], ""),
        (NPM, "--re x", [("--re", None)], "x"),
        (NPM, "-registry x", [("--registry", "x")], ""),
        (NPM, "--global false a", [("--global", "false")], "a"),
    ],
)
def test_read(grammar, words, options, operands):
    arguments = grammar.read(words.split(), 0)

    assert [(option.name, option.value) for option in arguments.options] == options
    assert list(arguments.operands) == operands.split()


@pytest.mark.parametrize(
    "words, place",
    [
        ("add a", 0),
        ("--new value add", 1),
        ("--silent value add", 0),
        ("--new show add", 0),
    ],
)
def test_verb_place(words, place):
    assert verb_place(PLAIN.read(words.split(), 0), ["add"], ["show"]) == place


def test_options_after_the_limit_belong_to_another_program():
    assert PLAIN.read(["run", "a", "-r", "x"], 0, limit=2).options == ()


def test_without_drops_an_option_with_its_value():
    argv = ["-r", "x", "a", "--registry", "y", "-U"]

    assert without(argv, PLAIN.read(argv, 0), "-r") == ["--registry", "y", "-U"]
