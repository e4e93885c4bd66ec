"""HTTP requests through sfw's proxy. The server's certificate is always verified."""

from __future__ import annotations

import http.client
import socket
import ssl
import threading
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from urllib.parse import SplitResult, urlsplit

from . import trust
from .session import Proxy

MAX_PAGE = 256_000_000  # bytes of an index page, unpacked
CHUNK = 262_144
_TOO_LARGE = f"its answer is over the limit of {MAX_PAGE // 1_000_000} MB"

Response = http.client.HTTPResponse
_Connection = http.client.HTTPConnection


class NoAnswer(Exception):
    """A request failed. The message says how."""


class Upstream:
    """Keeps connections open for the next request. `roots` are the files of other authorities.

    Those count only for a host that sfw does not answer for with a certificate of its own.
    `proxy` gives sfw's proxy, which is another after each start of sfw, or raises OSError.
    """

    def __init__(self, proxy: Callable[[], Proxy], roots: Sequence[str] = ()) -> None:
        self._proxy, self._roots = proxy, list(roots)
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._trusted: Proxy | None = None
        self._idle: dict[tuple[str, str], list[_Connection]] = {}
        self._open: set[_Connection] = set()
        self._lock = threading.Lock()
        self.closed = threading.Event()

    def close(self) -> None:
        """End every request."""
        self.closed.set()
        for connection in list(self._open):
            if opened := connection.sock:  # its own thread may close it at any time
                with suppress(OSError):  # this wakes a thread that waits on it
                    socket.socket.shutdown(opened, socket.SHUT_RDWR)
                opened.close()

    @contextmanager
    def request(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        patience: float,
        body: Iterable[bytes] | None = None,
    ) -> Iterator[Response]:
        """The answer, whose body is still to be read. `patience` is in seconds of silence."""
        parts = urlsplit(url)
        idle = self._idle.setdefault(parts[:2], [])
        target = parts._replace(scheme="", netloc="", fragment="").geturl() or "/"
        while True:
            connection = None
            if body is None:  # it could not be sent again if the server had hung up
                with suppress(IndexError):
                    connection = idle.pop()
            is_new = connection is None
            try:
                connection = connection or self._connect(parts, patience)
                connection.sock.settimeout(patience)
                connection.request(method, target, body, {**headers, "host": parts.netloc})
                response = connection.getresponse()
                break
            except (OSError, ValueError, http.client.HTTPException) as error:
                self._discard(connection)
                if is_new or isinstance(error, TimeoutError):
                    raise NoAnswer(f"the request through sfw failed: {_cause(error)}") from None
        try:
            yield response
        finally:
            if response.length == 0:
                response.close()
            if response.isclosed() and not response.length and connection.sock:
                idle.append(connection)
            else:
                response.close()
                self._discard(connection)

    def _discard(self, connection: _Connection | None) -> None:
        if connection:
            self._open.discard(connection)
            connection.close()

    def _connect(self, parts: SplitResult, patience: float) -> _Connection:
        if self.closed.is_set():
            raise NoAnswer("the request was cut short")
        host = parts.hostname or ""
        if parts.scheme == "http":  # sfw answers plain HTTP with 405
            return self._opened(_Connection(host, parts.port or 80, patience))

        proxy = self._proxy()
        with self._lock, suppress(OSError):  # no host of sfw's can then be verified
            if proxy is not self._trusted:
                self._trusted = proxy
                self._tls.load_verify_locations(trust.firewall_certificate(proxy.variables))

        def tunnel() -> _Connection:
            made = http.client.HTTPSConnection(*proxy.address, timeout=patience, context=self._tls)
            made.set_tunnel(host, parts.port or 443)
            return self._opened(made)

        try:
            return tunnel()
        except ssl.SSLCertVerificationError:
            with self._lock:  # reading them all takes long, so it waits until one is needed
                while self._roots:
                    with suppress(OSError):
                        self._tls.load_verify_locations(self._roots.pop())
            return tunnel()

    def _opened(self, connection: _Connection) -> _Connection:
        self._open.add(connection)
        try:
            connection.connect()
        except BaseException:
            self._discard(connection)
            raise
        return connection


def _cause(error: Exception) -> str:
    """An error's own text may repeat the URL, which may hold a secret."""
    if isinstance(error, ssl.SSLError):
        return str(error.reason or "TLS was refused")
    return getattr(error, "strerror", None) or type(error).__name__


def chunks(response: Response) -> Iterator[bytes]:
    """The body as it comes. Raises NoAnswer if it is cut off."""
    try:
        while data := response.read(CHUNK):
            yield data
    except (OSError, ValueError, AttributeError, http.client.HTTPException) as error:
        raise NoAnswer(f"its answer was cut off: {_cause(error)}") from None
    if response.length:
        raise NoAnswer("its answer was cut off")


def packed(response: Response) -> bytes:
    """The body of an index page, as it was sent. Raises NoAnswer."""
    parts, size = [], 0
    for data in chunks(response) if (response.length or 0) <= MAX_PAGE else ():
        parts.append(data)
        if (size := size + len(data)) > MAX_PAGE:
            break
    if max(size, response.length or 0) > MAX_PAGE:
        raise NoAnswer(_TOO_LARGE)
    return b"".join(parts)


def unpacked(body: bytes, response: Response) -> bytes:
    """That body without its content coding. Raises NoAnswer."""
    if response.headers.get("content-encoding", "identity").lower() == "identity":
        return body
    unpacker = zlib.decompressobj(zlib.MAX_WBITS | 32)
    try:
        page = unpacker.decompress(body, MAX_PAGE + 1)
    except zlib.error:
        raise NoAnswer("its answer cannot be unpacked") from None
    if len(page) > MAX_PAGE or not unpacker.eof:
        raise NoAnswer(_TOO_LARGE if len(page) > MAX_PAGE else "its answer was cut off")
    return page
