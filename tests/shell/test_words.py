"""One word, as written and after quote removal."""

import pytest

from hermes_sfw.shell.parser import Parser
from hermes_sfw.shell.syntax import HOLE, SPLIT, UNKNOWN, WHOLE, Source
from hermes_sfw.shell.words import unescape


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("n'p'\"m\"", "npm"),
        ("n\\p\\\nm", "npm"),
        ("'$a'", "$a"),
        (r'"\$a \b"', r"$a \b"),
        (r"$'\x6e\160m\n'", "npm\n"),
        ('$"npm"', "npm"),
        ("$a", f"{HOLE}a{SPLIT}"),
        ('"${a}"', f"{HOLE}a{WHOLE}"),
        ("${a:-npm}", f"{HOLE}a=npm{SPLIT}"),
        ("$((1 + 2))", UNKNOWN),
        ("@(a|b)", "@" + UNKNOWN),
    ],
)
def test_value_and_place(written, value):
    (command,) = Parser(Source(f"echo {written} end")).parse()
    word = command.words[1]

    assert (word.text, word.start, word.end) == (value, 5, 5 + len(written))


@pytest.mark.parametrize(("text", "value"), [(r"a\tb", "a\tb"), (r"\q", r"\q"), (r"a\x00b", "ab")])
def test_unescape(text, value):
    assert unescape(text) == value
