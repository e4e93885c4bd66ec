"""What the text tells about variables, output, directories and files."""

import pytest

from hermes_sfw.shell.parser import Parser
from hermes_sfw.shell.syntax import HOLE, WHOLE, Source, TooComplex
from hermes_sfw.shell.values import Values


def parse(text):
    return Parser(Source(text)).parse()


@pytest.mark.parametrize(
    ("assignments", "readings"),
    [(["a=1"], ["1"]), (["a=1", "a=2"], ["2", "1"]), (["a=1", "a+=2"], ["12", "1"])],
)
def test_a_variable_keeps_every_value(assignments, readings):
    values = Values(None, 0)
    for assignment in assignments:
        values.assign(assignment)

    assert values.readings(f"{HOLE}a{WHOLE}") == readings


@pytest.mark.parametrize(
    ("text", "printed"),
    [
        ("echo a b", "a b\n"),
        (r"echo -e 'a\tb'", "a\tb\n"),
        ("printf -- '%s;' a b", "a;b;"),
        ("echo a | cat | tee b", "a\n"),
        ("pwd", "/project"),
        ("dirname a/b", "a"),
        ("command -v npm", "npm"),
        ("command npm", None),
        ("date", None),
    ],
)
def test_output(text, printed):
    assert Values("/project", 0).output(parse(text)) == printed


@pytest.mark.parametrize(
    ("moves", "cwd"),
    [(["cd b", "cd ../c"], "/a/c"), (["cd /b", "cd -"], "/a"), (["pushd b", "popd +0"], "/a")],
)
def test_moves(moves, cwd):
    values = Values("/a", 0)
    for move in moves:
        values.move(*move.split())

    assert values.cwd == cwd


@pytest.mark.parametrize(
    ("text", "contents"),
    [("ls", "old"), ("echo new > f", "new\n"), ("echo new >> f", "old\nnew\n")],
)
def test_a_file_is_read_as_the_text_leaves_it(tmp_path, text, contents):
    (tmp_path / "f").write_text("old")
    values = Values(str(tmp_path), 0)
    values.note_writes(*parse(text))

    assert values.read("f") == contents


def test_work_is_limited():
    with pytest.raises(TooComplex):
        Values(None, 10).spend(1_000_000)
