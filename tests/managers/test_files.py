"""The helpers that every manager's reader shares."""

import pytest

from hermes_sfw.managers import files


@pytest.mark.parametrize(
    "url, origin",
    [
        ("HTTPS://user:word@R.example:443/a", "https://r.example"),
        ("http://r.example:8080?x@y", "http://r.example:8080"),
        ("https://a.example\\@b.example/", "https://a.example"),
        ("https://[broken/a", "https://[broken/a"),
        ("../Folder", "../Folder"),
    ],
)
def test_origin(url, origin):
    assert files.origin(url) == origin


def test_upwards_lists_the_nearest_first(tmp_path):
    paths = [tmp_path / "a/b/marker", tmp_path / "marker"]
    paths[0].parent.mkdir(parents=True)
    for path in paths:
        path.touch()

    assert files.upwards(str(tmp_path / "a/b/c"), "marker") == [str(path) for path in paths]
