"""Files that share their content with a cache get a copy of their own."""

import os

import pytest

from hermes_sfw.runtime import copies


@pytest.fixture
def linked(tmp_path):
    (tmp_path / "site").mkdir()
    (tmp_path / "cached").write_text("as it was")
    (tmp_path / "cached").chmod(0o750)
    os.link(tmp_path / "cached", tmp_path / "site/file")
    return tmp_path / "site/file"


def test_its_folder_does_not_look_new(linked):
    os.utime(linked.parent, (1, 1))
    copies.unshare([str(linked.parent)])
    assert (linked.stat().st_nlink, linked.parent.stat().st_mtime) == (1, 1)


def test_the_copy_has_the_same_content_mode_and_time(tmp_path, linked):
    copies.unshare([str(linked.parent), str(tmp_path / "absent")])
    new, old = linked.stat(), (tmp_path / "cached").stat()
    assert (linked.read_text(), new.st_nlink, os.listdir(linked.parent)) == (
        "as it was",
        1,
        ["file"],
    )
    assert (new.st_mode, new.st_mtime_ns) == (old.st_mode, old.st_mtime_ns)


def test_a_link_that_takes_a_files_place_meanwhile_is_not_followed(tmp_path, linked):
    (tmp_path / "key").write_text("a made-up key")

    class Swapping:
        def __contains__(self, _):
            linked.unlink()
            linked.symlink_to(tmp_path / "key")

    with pytest.raises(OSError):
        copies.unshare([str(linked.parent)], Swapping())
    assert linked.is_symlink() and os.listdir(linked.parent) == ["file"]


def test_a_full_disk_leaves_the_file_and_no_draft(linked, monkeypatch):
    def full(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr("shutil.copyfileobj", full)
    with pytest.raises(OSError):
        copies.unshare([str(linked.parent)])
    assert (linked.read_text(), os.listdir(linked.parent)) == ("as it was", ["file"])
