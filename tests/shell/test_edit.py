"""Inserting text in front of a word, through the quoting around it."""

import pytest

from hermes_sfw.shell.edit import Locator, Spot, insert
from hermes_sfw.shell.parser import Parser
from hermes_sfw.shell.syntax import Source


@pytest.mark.parametrize(
    ("text", "edited"),
    [
        ("sh -c 'a; b'", r"""sh -c 'a; $x '\''y'\'' b'"""),
        ('sh -c "a; b"', r"""sh -c "a; \$x 'y' b" """.strip()),
        ("sh -c $'a; b'", r"sh -c $'a; $x \'y\' b'"),
    ],
)
def test_an_insertion_is_quoted_for_its_place(text, edited):
    outer = Source(text, editable=True)
    (command,) = Parser(outer).parse()
    inner = Source.within(outer, command.words[-1].spelled())
    spot = Locator().locate(inner, inner.text.index("b"))

    assert insert(text, [(spot, "$x 'y' ")]) == edited


@pytest.mark.parametrize(("editable", "offset"), [(False, 0), (True, -1)])
def test_what_is_not_written_out_has_no_spot(editable, offset):
    assert Locator().locate(Source("a", editable=editable), offset) is None


def test_insertions_may_come_in_any_order():
    assert insert("a; b", [(Spot(3, ()), "2 "), (Spot(0, ()), "1 ")]) == "1 a; 2 b"
