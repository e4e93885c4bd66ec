"""The server's side of HTTP/1.1: one request of a manager, and our answer to it."""

from __future__ import annotations

import json
import re
import socket
from collections.abc import Iterable, Iterator
from io import BufferedReader, RawIOBase
from typing import IO, Any
from urllib.parse import unquote, urlsplit

from .upstream import CHUNK

Headers = Iterable[tuple[str, str]]

_MAX_LINE = 65_536
_MAX_HEADERS = 200
# These are about one connection, and are not passed on.
_OF_ONE_HOP = frozenset(
    "connection content-length expect host keep-alive proxy-authorization proxy-connection te"
    " trailer transfer-encoding upgrade".split()
)


class _Resumed(RawIOBase):
    """A connection of which the start has been read already."""

    def __init__(self, connection: socket.socket, start: bytes) -> None:
        self._connection, self._start = connection, start

    def readable(self) -> bool:
        """It is."""
        return True

    def readinto(self, buffer: Any) -> int:
        """Fill the buffer from the start, or else from the connection."""
        if not self._start:
            return self._connection.recv_into(buffer)
        size = min(len(buffer), len(self._start))
        buffer[:size], self._start = self._start[:size], self._start[size:]
        return size


class Exchange:
    """Its methods raise OSError when the manager has hung up."""

    def __init__(
        self, connection: socket.socket, stream: IO[bytes], origin: str, head: list[str]
    ) -> None:
        self._connection, self._stream = connection, stream
        self.method, target, version = head[0].split()
        pairs = (line.partition(":") for line in head[1:])
        self._given: dict[str, str] = {}
        for name, _, value in ((name.lower(), _, value.strip()) for name, _, value in pairs):
            self._given[name] = f"{self._given[name]}, {value}" if name in self._given else value
        self.headers = {k: v for k, v in self._given.items() if k not in _OF_ONE_HOP}
        # The connection decides on the host, whatever the request says.
        self.url = origin + "/" + re.sub(r"^\w+://[^/?]*", "", target).removeprefix("/")
        parts = urlsplit(self.url)
        self.host, self.path = parts.hostname or "", unquote(parts.path)
        self._is_chunked = "chunked" in self._given.get("transfer-encoding", "").lower()
        self._length = int(self._given.get("content-length", 0))
        self._has_unread_body = self._is_chunked or self._length > 0
        self.is_last = version != "HTTP/1.1" or "close" in self._given.get("connection", "").lower()
        self.is_answered = False

    @property
    def only_reads(self) -> bool:
        """Whether it sends nothing to keep. git asks for what it wants with a POST."""
        if self.method in ("GET", "HEAD"):
            overrides = any("method" in name for name in self.headers)
            return not (self._has_unread_body or overrides)
        return self.method == "POST" and self.path.endswith("/git-upload-pack")

    def body(self) -> Iterator[bytes] | None:
        """The request's body, if it has one. `headers` then says how long it is, if it is known."""
        if not self._has_unread_body:
            return None
        if not self._is_chunked:
            self.headers["content-length"] = str(self._length)
        return self._body()

    def _body(self) -> Iterator[bytes]:
        if "100-continue" in self._given.get("expect", "").lower():
            self._connection.sendall(b"HTTP/1.1 100 Continue\r\n\r\n")
        if self._is_chunked:
            while size := int(self._stream.readline(_MAX_LINE).partition(b";")[0], 16):
                yield from self._next(size)
                self._stream.readline(_MAX_LINE)
            _read_head(self._stream)
        else:
            yield from self._next(self._length)
        self._has_unread_body = False

    def _next(self, size: int) -> Iterator[bytes]:
        while size > 0:
            if not (data := self._stream.read(min(size, CHUNK))):
                raise ConnectionResetError
            size -= len(data)
            yield data

    def answer(
        self, status: str, headers: Headers, length: int | None, body: Iterable[bytes]
    ) -> None:
        """Send a whole answer. `status` is like `200 OK`, and `length` is None if it is unknown."""
        self.is_last |= self._has_unread_body
        lines = [f"{name}: {value}" for name, value in headers if name.lower() not in _OF_ONE_HOP]
        has_body = self.method != "HEAD" and not status.startswith(("204", "304"))
        is_chunked = has_body and length is None
        if is_chunked:
            lines.append("Transfer-Encoding: chunked")
        elif length is not None:
            lines.append(f"Content-Length: {length}")
        if self.is_last:
            lines.append("Connection: close")
        waiting = "\r\n".join([f"HTTP/1.1 {status}", *lines, "", ""]).encode("latin-1", "replace")
        for data in body if has_body else ():
            if is_chunked:
                data = b"%x\r\n%b\r\n" % (len(data), data)
            self.is_answered = True
            self._connection.sendall(waiting + data if waiting else data)
            waiting = b""
        self.is_answered = True
        self._connection.sendall(waiting + b"0\r\n\r\n" * is_chunked)

    def turn_down(self, status: str, reason: str) -> None:
        """Answer with an error of our own. npm shows the text, and no cache keeps it."""
        body = json.dumps({"error": reason}).encode()
        headers = {"Content-Type": "application/json", "Cache-Control": "no-store"}
        self.answer(status, headers.items(), len(body), [body])


def exchanges(connection: socket.socket, origin: str, start: bytes) -> Iterator[Exchange]:
    """Each request on a connection, until one is the last. `start` has been read from it."""
    stream = BufferedReader(_Resumed(connection, start), _MAX_LINE)
    while head := _read_head(stream):
        try:
            exchange = Exchange(connection, stream, origin, head)
        except ValueError:
            connection.sendall(b"HTTP/1.1 400 Bad Request\r\nContent-Length: 0\r\n\r\n")
            return
        # In plain HTTP, the next request could be for another host.
        exchange.is_last |= origin.startswith("http:")
        yield exchange
        if exchange.is_last:
            return


def _read_head(stream: IO[bytes]) -> list[str]:
    """The lines up to an empty one; none if they do not end as they should."""
    lines: list[str] = []
    while len(lines) < _MAX_HEADERS and (line := stream.readline(_MAX_LINE)).endswith(b"\n"):
        if not line.strip():
            return lines
        lines.append(line.decode("latin-1").rstrip("\r\n"))
    return []
