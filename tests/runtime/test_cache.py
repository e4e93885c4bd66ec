import os
import time
from pathlib import Path

import pytest

from hermes_sfw.runtime.cache import LIFETIME, Lease


def finished(root):
    lease = Lease(str(root))
    lease.settle(())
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
    spoiler.settle(())
    spoiler.release()
    assert finished(tmp_path) != busy.path
    assert os.path.isdir(busy.path)
    busy.settle(())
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


def retired_with(root, content, pointer=None):
    """The file of a generation that has been retired. `pointer` is made to point at it."""
    lease = Lease(str(root))
    file = Path(lease.path, "package")
    file.write_bytes(content)
    lease.retire()
    lease.settle([str(pointer(file))] if pointer else [])
    lease.release()
    return file


def link(file):
    path = file.parents[3] / f"link-{file.parents[1].name}"
    path.symlink_to(file)
    return path


def list_of_paths(file):
    path = file.parents[3] / "paths"
    path.write_bytes(b"\xff\0" + os.fsencode(os.path.relpath(file, path)))
    return path


@pytest.mark.parametrize("pointer", [link, list_of_paths, None])
def test_only_what_is_pointed_at_outlives_its_retirement(tmp_path, pointer):
    assert retired_with(tmp_path / "cache", b"code", pointer).exists() == bool(pointer)


def test_pinned_generations_store_a_file_once(tmp_path):
    kept = [retired_with(tmp_path / "cache", b"code", link) for _ in range(4)]
    assert len({file.stat().st_ino for file in kept}) == 1
    kept[0].write_bytes(b"edit")
    assert retired_with(tmp_path / "cache", b"code", link).read_bytes() == b"code"


def test_what_a_killed_run_may_have_linked_stays(tmp_path):
    lease = Lease(str(tmp_path))
    Path(lease.path, "package").touch()
    lease.release()
    assert finished(tmp_path) != lease.path and os.listdir(lease.path) == ["package"]
