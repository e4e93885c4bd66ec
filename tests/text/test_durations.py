"""Lengths of time, as the settings give them."""

import pytest

from hermes_sfw.text.durations import parse_duration


@pytest.mark.parametrize(
    "text, unit, expected",
    [
        ("90", "s", 90),
        ("90min", "h", 1.5),
        ("3 days", "h", 72),
        (".5w", "d", 3.5),
        ("5ms", "s", None),
        ("-1", "s", None),
        ("1h 30m", "s", None),
        ("1000000000", "s", None),
    ],
)
def test_parse_duration(text, unit, expected):
    assert parse_duration(text, unit) == expected
