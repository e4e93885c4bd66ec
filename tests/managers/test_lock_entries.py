"""Lock files in formats that the managers at hand no longer write, and as people save them."""

import json

import pytest

from hermes_sfw.managers.lock_entries import entries, format_of

pytestmark = pytest.mark.fast

FIRST_OF_NPM = {
    "lockfileVersion": 1,
    "dependencies": {
        "x": {
            "version": "npm:a@1.0.0",
            "requires": {"@s/b": "^2"},
            "dependencies": {"@s/b": {"version": "2.0.0"}},
        }
    },
}
PNPM = """lockfileVersion: {}
packages:

  /a{at}1.0.0{peer}:
    resolution: {{integrity: x}}
    dependencies:
      '@s/b': 2.0.0

  /@s/b{at}2.0.0:
    resolution: {{integrity: x}}
"""
YARN = '# v1\n\n"x@npm:a@1", a@^1:\n  version "1.0.0"\n  dependencies:\n    "@s/b" "^2"\n\n'
NODE = [
    ("package-lock.json", json.dumps(FIRST_OF_NPM)),
    ("pnpm-lock.yaml", PNPM.format("5.4", at="/", peer="_react@18.0.0")),
    ("pnpm-lock.yaml", PNPM.format("'6.0'", at="@", peer="(react@18.0.0)")),
    ("yarn.lock", YARN + '"@s/b@^2":\n  version "2.0.0"\n'),
]


def read(tmp_path, name, text, encoding="utf-8"):
    (tmp_path / name).write_bytes(text.encode(encoding))
    return entries(str(tmp_path / name), format_of(name))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("name, text", NODE)
def test_older_formats(tmp_path, name, text, encoding):
    first, second = read(tmp_path, name, text.replace("\n", "\r\n"), encoding)
    assert (first[:3], list(first.needs)) == (("a", "1.0.0", ""), ["@s/b"])
    assert second[:2] == ("@s/b", "2.0.0")


def test_requirements_count_where_they_are_exact(tmp_path):
    text = (
        "A[x]==1.0 \\\n    --hash=sha256:0\nb==2.0 ; os_name == 'nt'\n    # via A\nc>=1\nd==1.*\n"
    )
    found = read(tmp_path, "requirements-dev.txt", text)
    assert [(each.name, each.version, dict(each.needs)) for each in found] == [
        ("A", "1.0", {"b": ""}),
        ("b", "2.0", {}),
    ]


@pytest.mark.parametrize(
    "name, text",
    [
        *((name, "") for name in ("package-lock.json", "pnpm-lock.yaml", "uv.lock", "bun.lockb")),
        ("package-lock.json", "[]"),
        ("package-lock.json", "[" * 100_000),
        ("yarn.lock", "<<<<<<< HEAD\n" + YARN),
        ("yarn.lock", YARN + '"@s/b@^2":\n  ver'),
        ("yarn.lock", "<html>Not found</html>"),
        ("pnpm-lock.yaml", NODE[1][1][:-30]),
        ("Cargo.lock", "[[package]]\nname = "),
        ("Pipfile.lock", "{}"),
    ],
    ids=lambda text: text[:20],
)
def test_one_that_cannot_be_read_whole_is_an_error(tmp_path, name, text):
    with pytest.raises(ValueError):
        read(tmp_path, name, text)
