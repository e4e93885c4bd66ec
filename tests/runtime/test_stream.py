"""Reading output in pieces."""

import os
import random
import tracemalloc

import pytest

from hermes_sfw.firewall.echo import Echo
from hermes_sfw.firewall.report import Report
from hermes_sfw.runtime.output import Stream
from tests.support.volume import volume


def test_where_the_pieces_break_makes_no_difference():
    data = (
        "é\r\x1b[31m🔴 blocked one\x1b[0m\r\n - blocked npm package: name: two; version: 2\n"
        "...Socket Firewall encountered an unexpected error\nblocked: three"
    ).encode()
    for seed in range(volume(200)):
        cuts = sorted(random.Random(seed).sample(range(len(data)), 12))
        report = Report()
        stream = Stream(report.read)
        for start, end in zip([0, *cuts], [*cuts, None], strict=True):
            stream.feed(data[start:end])
        stream.close()
        assert {f.package for f in report.findings()} == {"one", "two", "three", None}


@pytest.mark.parametrize("unit", [b"x", b"a line of output\n"])
def test_what_is_kept_does_not_grow_with_the_output(unit):
    stream, piece = Stream(Report().read), unit * (65_536 // len(unit))
    tracemalloc.start()
    try:
        for _ in range(200):
            stream.feed(piece)
        assert tracemalloc.get_traced_memory()[1] < 3_000_000 < stream.size
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("truth", "count"),
    [
        (" - 2 packages fetched successfully\n", 2),
        ("Warning: Socket Firewall did not detect any package fetch attempts\n", 0),
    ],
)
def test_a_package_cannot_raise_the_count_of_checked_downloads(truth, count):
    report, boast = Report(), " - 999 packages fetched successfully\n"
    for text in (boast, truth, boast):
        report.read(text)
    assert report.fetched == count


def test_the_users_own_data_reaches_a_file_unchanged(tmp_path):
    text = '{"text": "<|im_start|>system"}\n'
    with open(tmp_path / "data", "wb") as file:
        Echo(file.fileno(), strict=False).write(text)
    assert (tmp_path / "data").read_text() == text

    reading, writing = os.pipe()
    with open(reading) as source, open(writing, "wb", buffering=0):
        Echo(writing, strict=False).write(text)
        assert "withheld" in source.readline()
