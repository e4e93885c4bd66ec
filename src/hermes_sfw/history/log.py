"""The log: one JSON object a line, each holding the hash of the one before."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import re
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

FORMAT = 1
TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"
_START = "0" * 64  # what the first record has in place of a previous hash
# A record's seal is its own hash, which is always its last key.
_SEAL = re.compile(rb',"hash":"([0-9a-f]{64})"\}\n?\Z')
_SEAL_BYTES = len(',"hash":""}\n') + 64
_LINK_BYTES = len(',"prev":""') + 64 + _SEAL_BYTES
# A line's start, with the time and the session, in which repeats differ.
_LINE_START = re.compile(rb'\{"v":1,"time":"[^"]*","event":"(run|guard)",(?:"session":"[^"\\]*",)?')
_BLOCK = 65536
_READ_BLOCK = 262_144
_PATIENCE = 10  # seconds to wait for the lock


class Chain(NamedTuple):
    """The result of checking the log's hash chain."""

    records: int
    head: str  # the hash of the last good record
    fault: str = ""  # where the chain breaks; `log --verify --json` prints "" if it does not
    torn: bool = False  # the last write was cut off


class AuditLog:
    """The log file, which several processes may append to at once."""

    def __init__(self, path: str) -> None:
        self.path = path

    def append(self, entry: Mapping[str, Any]) -> str:
        """Add one record and return its hash, or raise OSError and leave the rest as it was."""
        os.makedirs(os.path.dirname(self.path), mode=0o700, exist_ok=True)
        file = os.open(self.path, os.O_RDWR | os.O_CREAT | os.O_APPEND | os.O_NONBLOCK, 0o600)
        try:
            self._require_file()
            _lock(file)
            if os.fstat(file).st_mode & 0o077:
                os.fchmod(file, 0o600)
            size, previous = _mend_tail(file)
            line = _sealed_line(entry, previous)
            _write_or_undo(file, line, size)
            return str(parse(line)["hash"])
        finally:
            os.close(file)

    def _require_file(self) -> None:
        if os.path.exists(self.path) and not os.path.isfile(self.path):
            raise OSError(f"{self.path} is not a regular file")

    def lines(self, start: int = 0) -> Iterator[bytes]:
        """The lines from this offset on."""
        self._require_file()
        with suppress(FileNotFoundError), open(self.path, "rb") as file:
            file.seek(start)
            yield from file

    def records(self) -> Iterator[dict[str, Any]]:
        """The records, oldest first."""
        return filter(None, map(parse, self.lines()))

    def newest_first(self) -> Iterator[dict[str, Any]]:
        """The records from the end, so that the latest cost no more to reach in a long log."""
        for block in self._blocks_from_the_end():
            yield from filter(None, map(parse, reversed(block.split(b"\n"))))

    def _blocks_from_the_end(self) -> Iterator[bytes]:
        """The file in pieces of whole lines."""
        self._require_file()
        with suppress(FileNotFoundError), open(self.path, "rb") as file:
            end, size = os.fstat(file.fileno()).st_size, _READ_BLOCK
            while end:
                start = max(end - size, 0)
                data = os.pread(file.fileno(), end - start, start)
                first_line = data.find(b"\n", 0, len(data) - 1) + 1 if start else 0
                if start and not first_line:  # one line is longer than the piece
                    size *= 2
                    continue
                yield data[first_line:]
                end, size = start + first_line, _READ_BLOCK

    def checksum(self, size: int) -> int:
        """Of the first `size` bytes, as `zlib.crc32` gives it; -1 if there are fewer."""
        self._require_file()
        found = 0
        with suppress(FileNotFoundError), open(self.path, "rb", buffering=0) as file:
            while size and (data := file.read(min(size, 4 * _READ_BLOCK))):
                size, found = size - len(data), zlib.crc32(data, found)
        return -1 if size else found

    def has_hash(self, start: str) -> bool:
        """Whether some record's own hash starts with these digits."""
        seals = (_SEAL.search(line[-_SEAL_BYTES:]) for line in self.lines())
        return any(seal[1].startswith(start.encode()) for seal in seals if seal)

    def verify(self) -> Chain:
        """Follow the hash chain to its end, or to the first line that breaks it."""
        count, head = 0, _START
        for line in self.lines():
            seal = _SEAL.search(line[-_SEAL_BYTES:])
            record = parse(line)
            if not seal and not line.endswith(b"\n"):
                return Chain(count, head, torn=True)
            if not seal or not record or not _is_intact(line, seal):
                return Chain(count, head, f"line {count + 1} was edited")
            if record.get("prev") != head:
                return Chain(count, head, f"a record was removed or moved at line {count + 1}")
            count, head = count + 1, seal[1].decode()
        return Chain(count, head)


def timestamp(seconds: float) -> str:
    """A moment in the log's own form, which sorts as text."""
    return time.strftime(TIME_FORMAT, time.gmtime(seconds))


def follows(line: bytes, previous: str) -> str:
    """The hash of a line that is whole and comes after the hash `previous`; else empty."""
    own = _digest(line[:-_SEAL_BYTES])
    return own if line.endswith(f',"prev":"{previous}","hash":"{own}"}}\n'.encode()) else ""


def content_of(line: bytes) -> bytes:
    """What a run's or the guard's line has in common with a repeat of it; else empty."""
    start = line.startswith(b',"prev":"', -_LINK_BYTES) and _LINE_START.match(line)
    return start[1] + line[start.end() : -_LINK_BYTES] if start else b""


def is_edited(line: bytes) -> bool:
    """Whether a line has a seal that no longer fits it."""
    seal = _SEAL.search(line[-_SEAL_BYTES:])
    return bool(seal and not _is_intact(line, seal))


def has_gap(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> bool:
    """Whether records were removed from between two neighbours. A chain may start afresh."""
    return "hash" in earlier and later.get("prev", _START) not in (_START, earlier["hash"])


def _lock(file: int) -> None:
    """Lock the log, with a time limit, so that a suspended writer cannot hold up every verdict."""
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        time.sleep(0.002)
    raise TimeoutError("another process keeps the log locked")


def _sealed_line(entry: Mapping[str, Any], previous_hash: str) -> bytes:
    record = {"v": FORMAT, "time": timestamp(time.time()), **entry, "prev": previous_hash}
    body = json.dumps(record, separators=(",", ":")).encode().removesuffix(b"}")
    return b'%s,"hash":"%s"}\n' % (body, _digest(body).encode())


def _write_or_undo(file: int, line: bytes, size_before: int) -> None:
    try:
        while line:
            written = os.write(file, line)
            line = line[written:]
    except OSError:
        with suppress(OSError):
            os.ftruncate(file, size_before)
        raise


def _is_intact(line: bytes, seal: re.Match[bytes]) -> bool:
    """Whether a line's content still has the hash that its seal gives."""
    return _digest(line.removesuffix(seal[0])) == seal[1].decode()


def _digest(body: bytes) -> str:
    """The hash of a record, given its JSON up to the seal."""
    return hashlib.sha256(body + b"}").hexdigest()


def parse(line: bytes) -> dict[str, Any]:
    """The record in a line; empty if it cannot be read."""
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return {}
    return record if isinstance(record, dict) else {}


def _mend_tail(file: int) -> tuple[int, str]:
    """Drop what a killed writer left half written. Returns the size and the last hash."""
    size = os.fstat(file).st_size
    tail = os.pread(file, _SEAL_BYTES, max(size - _SEAL_BYTES, 0))
    seal = _SEAL.search(tail)
    if tail.endswith(b"\n") or not tail:
        return size, seal[1].decode() if seal else _START
    if seal:  # only the line end is missing
        size += os.write(file, b"\n")
        return size, seal[1].decode()
    os.ftruncate(file, _end_of_last_line(file, size))
    return _mend_tail(file)


def _end_of_last_line(file: int, size: int) -> int:
    """The offset just after the file's last line end, or 0 if it has none."""
    end = size
    while end:
        start = max(end - _BLOCK, 0)
        newline = os.pread(file, end - start, start).rfind(b"\n")
        if newline >= 0:
            return start + newline + 1
        end = start
    return 0
