"""Whether a change on disk can be the work of one of our runs."""

import os

import pytest

from hermes_sfw.history import running
from hermes_sfw.profile import Profile

MOMENT = 100 * 10**9


@pytest.fixture
def profile(tmp_path):
    return Profile.current(str(tmp_path))


@pytest.mark.parametrize(
    ("started", "ended", "has_worked"), [(-9, -5, False), (-9, 5, True), (2, -5, True)]
)
def test_the_last_run(profile, started, ended, has_worked):
    with running.at_work(profile):
        pass
    for name, seconds in {"last-start": started, "last-run": ended}.items():
        os.utime(profile.state(name), ns=(0, MOMENT + seconds * 10**9))
    assert running.has_worked_since(profile, MOMENT) == has_worked


def test_a_run_that_is_still_going(profile):
    with running.noted(profile, {"place": "/project"}):
        assert running.directories(profile) == ["/project"]
    assert running.directories(profile) == []
