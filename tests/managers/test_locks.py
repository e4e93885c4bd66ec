"""What the lock files of cargo and of Python's managers name."""

import json

import pytest

from hermes_sfw.managers import locks

TOML = '[[package]]\nname = "A_b"\nversion = "1.0"\n\n[[package]]\nname = "own"\n'
PIPFILE = {"_meta": {"hash": {}}, "default": {"A_b": {"version": "==1.0"}}, "develop": {"own": {}}}


@pytest.mark.parametrize(
    "name, text, registry",
    [
        ("uv.lock", TOML, "pypi"),
        ("script.py.lock", TOML, "pypi"),
        ("Cargo.lock", TOML, "cargo"),
        ("Pipfile.lock", json.dumps(PIPFILE), "pypi"),
    ],
)
def test_each_package_is_named_and_one_with_a_version_is_locked(tmp_path, name, text, registry):
    (path := tmp_path / name).write_text(text)
    named = [(fact.name, fact.version) for fact in locks.named_in(str(path))]
    assert named == [("A_b", "1.0"), ("own", "")]
    assert list(locks.locked_in(str(path))) == [(registry, "a-b", "1.0")]
