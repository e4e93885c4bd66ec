"""Our own requests to the public registries, made through sfw. No code of a package is kept."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Mapping
from email.utils import mktime_tz, parsedate_tz
from functools import partial
from typing import TypeVar
from urllib.parse import urljoin, urlsplit

from ..managers.model import Machine, Package
from .protocols.base import NONSENSE, Page, Protocol, Quarantined
from .upstream import NoAnswer, Response, Upstream, chunks, packed, unpacked

MISSING = "the public registry does not have it"
QUARANTINED = "the registry has put it in quarantine"
REFUSED = "the request was answered with 403"
MOVED = (301, 302, 303, 307, 308)
MAX_REDIRECTS = 5

_SILENCE = 20  # seconds on one request
_PATIENCE = 60  # seconds that one request may wait for a busy registry
_MAX_FAILURES = 16  # requests in a row with no answer at all, after which no more are tried
_BUSY = (429, 503)

_T = TypeVar("_T")


class PublicRegistries:
    """Any thread may call it."""

    def __init__(self, upstream: Upstream, machine: Machine) -> None:
        self._upstream, self._machine = upstream, machine
        self._busy_until: dict[str, float] = {}  # a host's rate limit holds for all threads
        self._last_page: dict[str, bytes | None] = {}  # cargo needs the same for every crate
        self._lock = threading.Lock()  # for the questions to managers about their registry
        self._failures = 0

    def body(self, protocol: Protocol, name: str) -> bytes:
        """A package's index with its times, unread; empty if there is none. Raises NoAnswer."""
        url = protocol.page_url(self._index(protocol), name)
        return (self._read(protocol, url) if url else None) or b""

    def page(self, protocol: Protocol, name: str, body: bytes = b"") -> Page | None:
        """That index, read. It is requested unless its `body` is at hand. Raises NoAnswer."""
        body = body or self.body(protocol, name)
        try:
            return protocol.page(body) if body else None
        except NONSENSE:
            raise NoAnswer("the registry's index cannot be read") from None

    def problem_with(self, protocol: Protocol, package: Package) -> str:
        """Request the start of a release's archive. Returns why it did not come, if it did not."""
        if self._failures > _MAX_FAILURES:
            return "the registry could not be reached through sfw"
        try:
            problem, self._failures = self._touch(protocol, package), 0
            return problem
        except Quarantined:
            return QUARANTINED
        except NoAnswer as error:
            self._failures += 1
            return str(error)
        except NONSENSE:
            return "the registry's index cannot be read"

    def _touch(self, protocol: Protocol, package: Package) -> str:
        def drained(response: Response) -> int:
            for _ in chunks(response):  # a server may send the whole archive all the same
                pass
            return response.status

        index, read = self._index(protocol), partial(self._read, protocol)
        if not (url := protocol.archive_url(index, package, read)):
            return MISSING
        status = self._get(protocol, url, {"range": "bytes=0-0"}, drained)
        if status in (200, 206):
            return ""
        if status in protocol.absent and not protocol.lists(index, package, read):
            return MISSING
        return REFUSED if status == 403 else f"the request was answered with {status}"

    def _index(self, protocol: Protocol) -> str:
        with self._lock:
            if index := protocol.registry.index(self._machine):
                return index
        raise NoAnswer(f"no manager for {protocol.registry.name} is on PATH to tell its registry")

    def _read(self, protocol: Protocol, url: str) -> bytes | None:
        def body(response: Response) -> bytes | None:
            if response.status in protocol.absent:
                return None
            if response.status != 200:
                raise NoAnswer(f"the registry's index answered with {response.status}")
            return unpacked(packed(response), response)

        if url not in (known := self._last_page):
            headers = {"accept": protocol.accept, "accept-encoding": "gzip"}
            known = self._last_page = {url: self._get(protocol, url, headers, body)}
        return known[url]

    def _get(
        self,
        protocol: Protocol,
        url: str,
        headers: Mapping[str, str],
        take: Callable[[Response], _T],
    ) -> _T:
        """Wait out rate limits, and follow redirects within the registry."""
        deadline, pause, redirects = time.monotonic() + _PATIENCE, 0.5, 0
        while (free_at := self._busy_until.get(host := urlsplit(url).netloc, 0)) <= deadline:
            with self._lock:
                if not protocol.registry.is_public(url, self._machine):
                    raise NoAnswer("the registry points to a host that is not its own")
            if self._upstream.closed.wait(free_at - time.monotonic()):
                raise NoAnswer("asking was cut short")
            with self._upstream.request("GET", url, headers, _SILENCE) as response:
                if response.status in _BUSY:
                    self._busy_until[host] = time.monotonic() + max(_retry_after(response), pause)
                    pause *= 2
                elif response.status not in MOVED:
                    return take(response)
                elif (redirects := redirects + 1) > MAX_REDIRECTS:
                    raise NoAnswer(f"the registry redirected more than {MAX_REDIRECTS} times")
                else:
                    url = urljoin(url, response.headers.get("location", ""))
        raise NoAnswer(f"the registry is too busy to answer within {_PATIENCE} seconds")


def _retry_after(response: Response) -> float:
    """The wait that a server asks for, which it gives in seconds or as a date."""
    text = response.headers.get("retry-after", "").strip()
    if text.isdecimal():
        return float(text)
    date = parsedate_tz(text)
    return mktime_tz(date) - time.time() if date else 0
