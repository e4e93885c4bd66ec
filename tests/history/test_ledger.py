"""What the ledger keeps, and for how long."""

import os
import sqlite3
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from hermes_sfw.history.ledger import LIFETIME, Entry, Ledger, Release, Status
from hermes_sfw.profile import Profile

A = Release("npm", "a", "1.0.0")


@pytest.fixture
def ledger(tmp_path):
    return Ledger(Profile.current(str(tmp_path)))


def test_reading_makes_no_file_and_writing_makes_a_private_one(ledger):
    assert (ledger.entries([A]), ledger.doubts(), ledger.unjudged()) == ({}, {}, {})
    assert not os.path.exists(ledger.path)
    ledger.add({A: Entry(Status.PASSED)})
    assert stat.S_IMODE(os.stat(ledger.path).st_mode) == 0o600


def test_an_entry_is_about_one_registry_name_and_version(ledger):
    ledger.add({A: Entry(Status.BLOCKED, "malware")})
    others = [A._replace(registry="pypi"), A._replace(name="b"), A._replace(version="1.0.1")]
    assert ledger.entries([A, *others]) == {A: Entry(Status.BLOCKED, "malware")}


@pytest.mark.parametrize("first", Status)
@pytest.mark.parametrize("second", [Status.UNVERIFIED, Status.PASSED, Status.BLOCKED])
def test_bad_news_cannot_be_washed_away(ledger, first, second):
    ledger.add({A: Entry(first)})
    ledger.add({A: Entry(second)})
    assert ledger.entries([A])[A].status == max(first, second)


@pytest.mark.parametrize("later", [LIFETIME + 60, -7200])
def test_only_a_pass_ends_after_a_week_or_when_the_clock_is_set_back(ledger, monkeypatch, later):
    entries = {A._replace(name=status.name): Entry(status) for status in Status}
    ledger.add(entries)
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + LIFETIME - 60)
    assert ledger.entries(entries) == entries
    monkeypatch.setattr(time, "time", lambda: now + later)
    assert entries.keys() - ledger.entries(entries).keys() == {A._replace(name="PASSED")}
    assert {release.name for release in ledger.doubts()} == {"UNVERIFIED", "FLAGGED", "BLOCKED"}


def test_forgetting_a_name(ledger):
    ledger.add({A._replace(name="a_b"): Entry(Status.FLAGGED), A: Entry(Status.BLOCKED)})
    assert (ledger.forget("A-B"), ledger.forget("a-b")) == (True, False)
    assert list(ledger.doubts()) == [A]


def test_writers_at_once_lose_nothing(ledger):
    releases = [A._replace(version=str(number)) for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda release: ledger.add({release: Entry(Status.FLAGGED)}), releases))
    assert sorted(ledger.doubts()) == releases


def test_a_later_format_and_a_damaged_file_are_named_and_left_alone(ledger):
    ledger.add({A: Entry(Status.PASSED)})
    with closing(sqlite3.connect(ledger.path)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (1,)
        database.execute("PRAGMA user_version = 2")
    with pytest.raises(OSError, match="later hermes-sfw"):
        ledger.entries([A])
    Path(ledger.path).write_text("this was never a database")
    with pytest.raises(OSError, match="ledger.sqlite cannot be used"):
        ledger.add({A: Entry(Status.PASSED)})
    assert Path(ledger.path).read_text() == "this was never a database"
