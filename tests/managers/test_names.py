"""Package names and their versions."""

import pytest

from hermes_sfw.managers.names import name_and_version, without_version


@pytest.mark.parametrize(
    "spec, name",
    [
        ("A_b@1", "A_b"),
        ("@s/a@^1", "@s/a"),
        ("@s/a", "@s/a"),
    ],
)
def test_without_version(spec, name):
    assert without_version(spec) == name


@pytest.mark.parametrize(
    "text, expected",
    [
        (" A_.b==1.0 ", ("a-b", "1.0")),
        ("@s/a@1", ("@s/a", "1")),
        ("@s/a", ("@s/a", "")),
    ],
)
def test_name_and_version(text, expected):
    assert name_and_version(text) == expected
