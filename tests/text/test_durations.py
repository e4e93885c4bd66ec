"""Lengths of time, in our settings and in a manager's."""

import pytest

from hermes_sfw.text.durations import age_in_hours, parse_duration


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


@pytest.mark.parametrize(
    "value, unit, hours",
    [
        ("120", "m", 2),
        ("P3D", "m", 72),
        ("1 day 30 minutes", "d", 24.5),
        ("3600000ms", "d", 1),
        ("never", "d", 0),
        ("2020-13-45", "d", float("inf")),
    ],
)
def test_age_in_hours(value, unit, hours):
    assert age_in_hours(value, unit) == pytest.approx(hours)


def test_a_date_is_counted_back_from_now(monkeypatch):
    monkeypatch.setattr("time.time", lambda: 2 * 86400)

    assert age_in_hours("1970-01-02T00:00:00Z", "d") == 24
