"""Requests to a public registry, made through sfw's proxy."""

from __future__ import annotations

import http.client
import ssl
import threading
import time
from collections.abc import Callable, Mapping
from email.utils import mktime_tz, parsedate_tz
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

from ..runtime import trust
from .session import Proxy

_TIMEOUT = 20  # seconds of silence on one request
_PATIENCE = 60  # seconds that one request may wait for a busy registry
_MAX_REDIRECTS = 5
_MAX_PAGE = 64_000_000  # bytes of an index page
_BUSY = (429, 503)
_MOVED = (301, 302, 303, 307, 308)
_INDEX_PAGE = {"Accept": "application/vnd.pypi.simple.v1+json, application/json"}
_FIRST_BYTE = {"Range": "bytes=0-0"}

IsPublic = Callable[[str], bool]  # whether a URL belongs to the registry


class NoAnswer(Exception):
    """A request failed. The message says how."""


class Reply(NamedTuple):
    """What came back. Only an index page has a body."""

    status: int
    headers: http.client.HTTPMessage
    body: bytes


class Client:
    """Each thread keeps one connection for each host. Every request may raise NoAnswer."""

    def __init__(self, proxy: Proxy) -> None:
        self._proxy = proxy
        # With sfw's certificate alone, an archive that sfw only tunnels cannot be received.
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._tls.load_verify_locations(trust.firewall_certificate(proxy.variables))
        self._connections: dict[tuple[int, str], http.client.HTTPSConnection] = {}
        self._busy_until: dict[str, float] = {}  # a host's rate limit holds for all threads
        self._closed = threading.Event()

    def close(self) -> None:
        """End every request and every wait."""
        self._closed.set()
        for connection in list(self._connections.values()):
            connection.close()

    def page(self, url: str, is_public: IsPublic) -> Reply:
        """Fetch an index page."""
        return self._follow(url, _INDEX_PAGE, is_public)

    def touch(self, url: str, is_public: IsPublic) -> int:
        """Request the start of an archive, and return the status."""
        return self._follow(url, _FIRST_BYTE, is_public).status

    def _follow(self, url: str, headers: Mapping[str, str], is_public: IsPublic) -> Reply:
        for _ in range(_MAX_REDIRECTS + 1):
            if not is_public(url):
                raise NoAnswer("the registry points to a host that is not its own")
            reply = self._when_free(url, headers)
            if reply.status not in _MOVED:
                return reply
            url = urljoin(url, reply.headers.get("Location", ""))
        raise NoAnswer(f"the registry redirected more than {_MAX_REDIRECTS} times")

    def _when_free(self, url: str, headers: Mapping[str, str]) -> Reply:
        host, deadline, pause = urlsplit(url).netloc, time.monotonic() + _PATIENCE, 0.5
        while (free_at := self._busy_until.get(host, 0)) <= deadline:
            if self._closed.wait(free_at - time.monotonic()):
                raise NoAnswer("asking was cut short")
            reply = self._get(url, headers)
            if reply.status not in _BUSY:
                return reply
            self._busy_until[host] = time.monotonic() + max(_retry_after(reply), pause)
            pause *= 2
        raise NoAnswer(f"the registry is too busy to answer within {_PATIENCE} seconds")

    def _get(self, url: str, headers: Mapping[str, str]) -> Reply:
        parts = urlsplit(url)
        key = threading.get_ident(), parts.netloc
        if key not in self._connections:
            host, port = self._proxy.address
            made = http.client.HTTPSConnection(host, port, timeout=_TIMEOUT, context=self._tls)
            made.set_tunnel(parts.hostname or "", parts.port or 443)
            self._connections[key] = made
        connection = self._connections[key]
        target = parts._replace(scheme="", netloc="", fragment="").geturl()
        try:
            connection.request("GET", target, headers={"Host": parts.netloc, **headers})
            response = connection.getresponse()
            body = response.read(_MAX_PAGE) if headers is _INDEX_PAGE else b""
            while response.read(262_144):  # a server may send the whole archive all the same
                pass
        except (OSError, http.client.HTTPException) as error:
            connection.close()
            raise NoAnswer(f"the request through sfw failed: {type(error).__name__}") from None
        if response.status in _BUSY:  # the server may hang up during the wait
            connection.close()
        return Reply(response.status, response.headers, body)


def _retry_after(reply: Reply) -> float:
    """The wait that a server asks for, which it gives in seconds or as a date."""
    text = reply.headers.get("Retry-After", "").strip()
    if text.isdecimal():
        return float(text)
    date = parsedate_tz(text)
    return mktime_tz(date) - time.time() if date else 0
