"""npm's package specifiers."""

import pytest

from hermes_sfw.managers.node.spec import initializer, local_path, read_spec


@pytest.mark.parametrize(
    "spec, names, source",
    [
        ("@s/a@~1.2", ["@s/a"], ""),
        ("a@npm:b@1", ["b", "a"], ""),
        ("a@npm:1.2.0", ["a"], ""),
        ("a@github:u/r", ["a"], "github:u/r"),
        ("u/r#main", [], "u/r#main"),
        ("git@h.example:u/r", [], "git@h.example:u/r"),
        ("a@file:../a", ["a"], ""),
        ("dist/a.tgz", [], ""),
    ],
)
def test_read_spec(spec, names, source):
    assert read_spec(spec) == (names, source)


@pytest.mark.parametrize(
    "spec, folder",
    [
        ("a@link:../a", "../a"),
        ("./a", "./a"),
        ("a-1.0.0.tgz", "a-1.0.0.tgz"),
        ("a@~1", ""),
    ],
)
def test_local_path(spec, folder):
    assert local_path(spec) == folder


@pytest.mark.parametrize(
    "name, package",
    [
        ("a@1", "create-a@1"),
        ("@s", "@s/create"),
        ("@s/a", "@s/create-a"),
        ("github:u/r", "github:u/r"),
    ],
)
def test_initializer(name, package):
    assert initializer(name) == package
