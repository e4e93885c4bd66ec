"""Shell text to its simple commands."""

import pytest

from hermes_sfw.shell.parser import Parser
from hermes_sfw.shell.syntax import ShellSyntaxError, Source, shown


def parse(text):
    return Parser(Source(text)).parse()


def lines(commands):
    return [shown(" ".join(word.text for word in each.words)) for each in commands if each.words]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a 1; b && c || d &\ne", ["a 1", "b", "c", "d", "e"]),
        ("a # b", ["a"]),
        ("X=1 a >out 2>&1 b", ["a b"]),
        ("a $(b `c`)", ["c", "b $…", "a $…"]),
        ("if a; then b; else c; fi", ["a", "b", "c"]),
        ("for x in 1 2; do a $x; done", ["a $x"]),
        ("case x in a|b) c;; *) d;; esac", ["c", "d"]),
        ("[[ a < b && c ]] && d", ["d"]),
        ("((a + 1)); (b)", ["b"]),
        ("f() { a; }; f", ["a", "f"]),
        ("a <<E\n$(b)\nE\nc", ["a", "b", "c"]),
        ("a <<'E'\n$(b)\nE\nc", ["a", "c"]),
    ],
)
def test_commands_in_order(text, expected):
    assert lines(parse(text)) == expected


@pytest.mark.parametrize(
    ("text", "feeders"), [("a | b", ["a"]), ("a; b", []), ("{ a; b; } |\n c", ["a", "b"])]
)
def test_what_feeds_the_last_command(text, feeders):
    assert lines(parse(text)[-1].piped_from) == feeders


@pytest.mark.parametrize(
    ("text", "missing"),
    [
        ("a &&\n", ":"),
        ("if a; then b", "fi"),
        ("(a", ")"),
        ("a 'b", "'"),
        ("a; fi", ""),
        ("a;;", ""),
    ],
)
def test_an_error_says_what_is_missing(text, missing):
    with pytest.raises(ShellSyntaxError) as error:
        parse(text)

    assert error.value.missing == missing
