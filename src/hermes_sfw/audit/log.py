"""The log: one JSON object a line, each holding the hash of the one before."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

FORMAT = 1
TIME_FORMAT = "%Y-%m-%dT%H:%M:%SZ"
_START = "0" * 64
_SEAL = re.compile(rb',"hash":"([0-9a-f]{64})"\}\n?\Z')
_SEAL_BYTES = len(',"hash":""}\n') + 64
_BLOCK = 65536
_PATIENCE = 10  # seconds


class Chain(NamedTuple):
    records: int
    head: str  # the last hash that holds
    fault: str = ""
    torn: bool = False  # the last write was cut off


class AuditLog:
    def __init__(self, path: str) -> None:
        self.path = path

    def append(self, entry: Mapping[str, Any]) -> None:
        """Raises OSError when the record could not be written; earlier ones are untouched."""
        os.makedirs(os.path.dirname(self.path), mode=0o700, exist_ok=True)
        file = os.open(self.path, os.O_RDWR | os.O_CREAT | os.O_APPEND | os.O_NONBLOCK, 0o600)
        try:
            self._require_file()
            _lock(file)
            if os.fstat(file).st_mode & 0o077:
                os.fchmod(file, 0o600)
            size, previous = _mend_tail(file)
            now = time.strftime(TIME_FORMAT, time.gmtime())
            record = {"v": FORMAT, "time": now, **entry, "prev": previous}
            body = json.dumps(record, separators=(",", ":")).encode()[:-1]
            line = b'%s,"hash":"%s"}\n' % (body, _digest(body).encode())
            try:
                while line:
                    line = line[os.write(file, line) :]
            except OSError:
                with suppress(OSError):
                    os.ftruncate(file, size)
                raise
        finally:
            os.close(file)

    def _require_file(self) -> None:
        if os.path.exists(self.path) and not os.path.isfile(self.path):
            raise OSError(f"{self.path} is not a regular file")

    def _lines(self) -> Iterator[bytes]:
        self._require_file()
        with suppress(FileNotFoundError), open(self.path, "rb") as file:
            yield from file

    def records(self) -> Iterator[dict[str, Any]]:
        """Lines that cannot be read are passed over; `verify` reports them."""
        return filter(None, map(_parse, self._lines()))

    def verify(self) -> Chain:
        count, head = 0, _START
        for line in self._lines():
            seal, record = _SEAL.search(line[-_SEAL_BYTES:]), _parse(line)
            if not seal and not line.endswith(b"\n"):
                return Chain(count, head, torn=True)
            if not seal or not record or _digest(line[: -len(seal[0])]) != seal[1].decode():
                return Chain(count, head, f"line {count + 1} was edited")
            if record.get("prev") != head:
                return Chain(count, head, f"a record was removed or moved at line {count + 1}")
            count, head = count + 1, seal[1].decode()
        return Chain(count, head)


def _lock(file: int) -> None:
    """A writer that was suspended while it held the lock must not hold up every verdict."""
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        with suppress(BlockingIOError):
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        time.sleep(0.002)
    raise TimeoutError("another process keeps the log locked")


def _digest(body: bytes) -> str:
    return hashlib.sha256(body + b"}").hexdigest()


def _parse(line: bytes) -> dict[str, Any]:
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
    if seal:
        return size + os.write(file, b"\n"), seal[1].decode()
    while size:
        start = max(size - _BLOCK, 0)
        newline = os.pread(file, size - start, start).rfind(b"\n")
        size = start + newline + 1
        if newline >= 0:
            break
    os.ftruncate(file, size)
    return _mend_tail(file)
