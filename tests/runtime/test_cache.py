import os
import time

import pytest

from hermes_sfw.runtime.cache import LIFETIME, Lease


def finished(root):
    lease = Lease(str(root))
    lease.settle()
    lease.release()
    return lease.path


@pytest.mark.parametrize(
    ("age", "kept"), [(LIFETIME - 600, True), (LIFETIME, False), (-7200, False)]
)
def test_a_cache_lasts_a_week(tmp_path, monkeypatch, age, kept):
    first, later = finished(tmp_path), time.time() + age
    monkeypatch.setattr(time, "time", lambda: later)
    assert (finished(tmp_path) == first, os.path.exists(first)) == (kept, kept)


def test_a_cache_in_use_is_retired_but_not_deleted(tmp_path):
    busy, spoiler = Lease(str(tmp_path)), Lease(str(tmp_path))
    spoiler.retire()
    spoiler.release()
    assert finished(tmp_path) != busy.path
    assert os.path.isdir(busy.path)
    busy.release()
    assert not os.path.exists(busy.path)


def test_a_run_that_was_never_judged_spoils_it(tmp_path):
    lease = Lease(str(tmp_path))
    lease.release()
    assert finished(tmp_path) != lease.path


def test_a_stray_file_is_left_alone(tmp_path):
    (tmp_path / "1.txt").touch()
    assert finished(tmp_path) == finished(tmp_path)
    assert (tmp_path / "1.txt").exists()
