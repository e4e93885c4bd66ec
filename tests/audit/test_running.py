"""From when on a change to a shared store cannot be the work of one of our runs."""

import os

import pytest

from hermes_sfw.audit import running
from hermes_sfw.profile import Profile

MOMENT = 100 * 10**9


@pytest.fixture
def profile(tmp_path):
    return Profile.current(str(tmp_path))


@pytest.mark.parametrize(
    ("started", "ended", "idle_since", "has_worked"),
    [
        (-9, -5, MOMENT, False),
        (-9, 5, MOMENT + 5 * 10**9 + 1, True),
        (2, 5, MOMENT + 5 * 10**9 + 1, True),
        (2, -5, None, True),  # it was killed
        (-2, -5, MOMENT, False),  # it was killed, but had started earlier
    ],
)
def test_the_last_run(profile, started, ended, idle_since, has_worked):
    with running.at_work(profile):
        pass
    for name, seconds in {"last-start": started, "last-run": ended}.items():
        os.utime(profile.state(name), ns=(0, MOMENT + seconds * 10**9))
    assert running.idle_since(profile, MOMENT) == idle_since
    assert running.has_worked_since(profile, MOMENT) == has_worked


def test_a_run_that_is_still_going(profile):
    assert running.idle_since(profile, MOMENT) == MOMENT
    with running.noted(profile, {"place": "/project"}):
        assert running.idle_since(profile, MOMENT) is None
