import fcntl
import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from hermes_sfw.history import log as audit
from hermes_sfw.history.log import AuditLog
from tests.support import tools
from tests.support.volume import volume

FORMAT_1 = Path(__file__).parents[1].joinpath("data") / "audit-format-1.jsonl"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "state/audit.jsonl"


@pytest.fixture
def log(path):
    log = AuditLog(str(path))
    for number in range(5):
        log.append({"number": number})
    return log


def writer(path, code, **options):
    start = (
        f"import os, resource, signal, sys; sys.path.insert(0, {str(tools.REPO / 'src')!r})\n"
        f"from hermes_sfw.history.log import AuditLog; log = AuditLog({str(path)!r})\n"
    )
    return subprocess.Popen([sys.executable, "-c", start + code], **options)


def replace(path, data):
    """Like `write_bytes`, which waits for the disk when it truncates a file."""
    path.unlink()
    path.write_bytes(data)


def numbers(log):
    return [record["number"] for record in log.records()]


def test_a_format_1_log_always_opens_and_goes_on(tmp_path):
    log = AuditLog(shutil.copy(FORMAT_1, tmp_path))
    assert log.verify().records == 5
    assert [record["event"] for record in log.records()] == ["guard", "run", "run", "run", "unlock"]
    log.append({"event": "run"})
    chain = log.verify()
    assert (chain.records, chain.fault) == (6, "")


def test_the_hash_is_that_of_the_line_without_it(log, path):
    previous = "0" * 64
    for line in path.read_bytes().splitlines():
        record = json.loads(line)
        unsealed = line.replace(b',"hash":"%s"' % record["hash"].encode(), b"")
        assert (record["v"], record["prev"]) == (1, previous)
        assert record["hash"] == (previous := hashlib.sha256(unsealed).hexdigest())
    assert log.verify().head == previous


def test_the_file_is_private_and_made_so_again(log, path):
    assert path.stat().st_mode & 0o777 == 0o600
    path.chmod(0o666)
    log.append({})
    assert path.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "order, line",
    [("1234", 1), ("0134", 3), ("0124", 4), ("10234", 1), ("01243", 4), ("011234", 3)],
)
def test_a_removed_moved_or_repeated_record_is_found(log, path, order, line):
    lines = path.read_text().splitlines(keepends=True)
    path.write_text("".join(lines[int(index)] for index in order))
    assert log.verify().fault == f"a record was removed or moved at line {line}"


def test_a_change_to_any_byte_is_found(log, path):
    data = path.read_bytes()
    for index in range(len(data) - 1):
        replace(path, data[:index] + bytes([data[index] ^ 1]) + data[index + 1 :])
        chain = log.verify()
        assert chain.records == data[:index].count(b"\n")
        assert chain.fault


def test_records_cut_from_the_end_show_only_in_the_head(log, path):
    before = log.verify()
    path.write_text("".join(path.read_text().splitlines(keepends=True)[:-1]))
    assert log.verify().fault == ""
    assert before.head not in path.read_text()


def test_unreadable_lines_hide_no_other_record(log, path):
    with path.open("ab") as file:
        file.write(b"\xff not JSON\n[1]\n" + b"[" * 100_000 + b"\n")
    log.append({"number": 5})
    assert numbers(log) == [0, 1, 2, 3, 4, 5]
    assert log.verify().fault == "line 6 was edited"


def test_eight_writers_lose_nothing(path):
    count = volume(1000)
    code = f"sys.stdin.read()\nfor n in range({count}): log.append(dict(number=[os.getpid(), n]))"
    writers = [writer(path, code, stdin=subprocess.PIPE) for _ in range(8)]
    for each in writers:
        each.stdin.close()
    assert [each.wait() for each in writers] == [0] * 8
    log = AuditLog(str(path))
    assert sorted(numbers(log)) == sorted([w.pid, n] for w in writers for n in range(count))
    assert log.verify()[::2] == (8 * count, "")


def test_a_write_cut_off_at_any_byte_costs_at_most_that_record(log, path):
    data = path.read_bytes()
    for size in range(data.rindex(b"\n", 0, -1) + 1, len(data)):
        replace(path, data[:size])
        assert log.verify().fault == ""
        log.append({"number": 5})
        assert numbers(log) == ([0, 1, 2, 3, 4, 5] if size == len(data) - 1 else [0, 1, 2, 3, 5])
        assert log.verify()[2:] == ("", False)


def test_a_writer_killed_in_mid_write(log, path):
    """The kernel writes up to the limit, and kills the writer when it goes on."""
    code = (
        "signal.signal(signal.SIGXFSZ, signal.SIG_DFL)\n"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))\n"
        "log.append({'number': 'x' * 300_000})"
    )
    assert writer(path, code).wait() == -signal.SIGXFSZ
    assert path.stat().st_size == 200_000
    assert log.verify().torn
    log.append({"number": 5})
    assert numbers(log) == [0, 1, 2, 3, 4, 5]
    assert log.verify()[2:] == ("", False)


def test_a_full_disk_leaves_the_log_as_it_was(log, path):
    before = path.read_bytes()
    code = (
        f"resource.setrlimit(resource.RLIMIT_FSIZE, ({len(before) + 30},) * 2)\n"
        "try: log.append({'number': 5})\nexcept OSError: sys.exit(7)"
    )
    assert writer(path, code).wait() == 7
    assert path.read_bytes() == before


def test_a_writer_that_never_lets_go_holds_up_nobody_for_good(log, path, monkeypatch):
    monkeypatch.setattr(audit, "_PATIENCE", 0.05)
    with path.open() as held, pytest.raises(OSError, match="locked"):
        fcntl.flock(held, fcntl.LOCK_EX)
        log.append({})


def test_a_pipe_in_its_place_is_an_error_and_no_wait(tmp_path):
    os.mkfifo(tmp_path / "audit.jsonl")
    log = AuditLog(str(tmp_path / "audit.jsonl"))
    for use in (log.verify, lambda: log.append({})):
        with pytest.raises(OSError, match="not a regular file"):
            use()
