"""The part of the relay that reads each request to a registry or a mirror, and decides about it."""

from __future__ import annotations

import re
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from urllib.parse import urljoin, urlsplit

from ..managers.model import Release
from ..policy.admission import Admission
from ..result import Finding
from .ages import Ages
from .authority import Authority
from .exchange import Exchange, exchanges
from .protocols import NPM, PROTOCOLS
from .protocols.base import Archive, Index, Protocol, Resource
from .public import MAX_REDIRECTS, MOVED, QUARANTINED, REFUSED, PublicRegistries
from .relay import Target
from .traffic import Delivery, Traffic
from .upstream import NoAnswer, Response, Upstream, chunks, packed, unpacked

_SILENCE = 300  # seconds; a manager gives up sooner, by its own settings
_STOPPED = "403 Refused by hermes-sfw"
_CONDITIONS = ("if-none-match", "if-modified-since")
_OF_THE_ORIGINAL = ("etag", "last-modified", "cache-control", "expires", "age", "content-md5")
# A server may read such a path as another one than we do.
_AMBIGUOUS = re.compile(r"/\.\.?(?:/|$)|[\\;%?#\0-\x1f]")
_ARCHIVE = re.compile(r"\.(?:tgz|whl|zip|crate|tar\.\w+)\b|/download\b")


class Checkpoint:
    """`registry_of` names the public registry that a host belongs to. Any other is a mirror."""

    def __init__(
        self,
        authority: Authority,
        upstream: Upstream,
        public: PublicRegistries,
        admission: Admission,
        registry_of: Callable[[str], str],
        traffic: Traffic,
    ) -> None:
        self._authority, self.upstream, self.public = authority, upstream, public
        self._admission, self._registry_of, self._traffic = admission, registry_of, traffic
        self.uploads: Upstream | None = None
        self._ages = Ages(admission, public, traffic)

    def serve(self, client: socket.socket, target: Target, start: bytes) -> None:
        """Answer each request on a connection. Raises OSError if the manager hangs up."""
        scheme, usual_port = ("http", 80) if target.is_plain_http else ("https", 443)
        host = f"[{target.host}]" if ":" in target.host else target.host
        origin = f"{scheme}://{host}" + f":{target.port}" * (target.port != usual_port)
        if not target.is_plain_http:
            context = self._authority.context(target.host)
            client = context.wrap_socket(client.dup(), server_side=True)
        with client:
            for exchange in exchanges(client, origin, start):
                self._answer(exchange)

    def _answer(self, exchange: Exchange) -> None:
        registry = self._registry_of(exchange.host)
        protocol, resource = _recognise(exchange, registry)
        mirror = "" if registry else exchange.host
        try:
            if protocol and isinstance(resource, Archive):
                self._archive(exchange, protocol, resource, mirror)
            elif protocol and isinstance(resource, Index) and exchange.method == "GET":
                self._index(exchange, protocol, resource.name, mirror)
            elif self.uploads and exchange.method in ("PUT", "DELETE"):
                body, method, url = exchange.body(), exchange.method, exchange.url
                with self.uploads.request(
                    method, url, exchange.headers, _SILENCE, body
                ) as response:
                    _pass_on(exchange, response)
            else:
                with self._request(exchange, exchange.headers) as response:
                    (self._unnamed if resource is None else _pass_on)(exchange, response)
            self._traffic.errors.pop(exchange.url, None)
        except NoAnswer as error:
            what = resource.package.name if isinstance(resource, Archive) else "a request"
            what = f"the index of {resource.name}" if isinstance(resource, Index) else what
            reason = f"{exchange.host} gave no usable answer for {what}: {error}"
            if not self.upstream.closed.is_set():
                self._traffic.errors[exchange.url] = reason
            exchange.is_last = True  # in the middle of an archive, that is all that can be said
            if not exchange.is_answered:
                exchange.turn_down("502 Bad Gateway", reason)

    def _unnamed(self, exchange: Exchange, response: Response) -> None:
        """It may be a package, to which no rule can then be applied."""
        if _has_content(exchange, response):
            is_disguised = _AMBIGUOUS.search(exchange.path) and _ARCHIVE.search(exchange.path)
            if is_disguised or self._admission.config.unchecked == "block":
                reason = (
                    f"{exchange.host} was asked for something that we cannot name, and so not check"
                )
                self._traffic.stops[Finding("denied", reason=reason)] = ""
                return exchange.turn_down(_STOPPED, reason)
            self._traffic.unnamed.add(exchange.host)
        _pass_on(exchange, response)

    def _archive(
        self, exchange: Exchange, protocol: Protocol, archive: Archive, mirror: str
    ) -> None:
        package = archive.package
        release = protocol.registry.release(package)
        is_private = bool(mirror) and self._admission.is_private(release)
        stop = self._admission.objection(release, package)
        stop = stop or self._ages.objection(protocol, archive, mirror)
        doubt = ""
        if mirror and not stop:
            doubt = "it is private" if is_private else self.public.problem_with(protocol, package)
            stop = self._objection_on_a_mirror(release, archive, doubt)
        if stop or doubt == REFUSED:  # if sfw has blocked it, its report will say so
            self._traffic.refused.add(release)
            self._traffic.stops.update({stop: release.registry} if stop else {})
            return exchange.turn_down(_STOPPED, str(stop.reason) if stop else "sfw refused it")
        if mirror and not doubt:
            self._traffic.passed_on.add(release)

        headers = _without(exchange.headers, _CONDITIONS)  # so that sfw sees a download
        with self._following(exchange, headers, is_mirror=bool(mirror)) as response:
            if _has_content(exchange, response):
                if not mirror:
                    self._traffic.passed_on.add(release)
                if doubt or release not in self._traffic.deliveries:
                    self._traffic.deliveries[release] = Delivery(package, mirror, doubt, is_private)
                self._ages.note(protocol, archive, mirror, response.headers.get("last-modified"))
            elif response.status == 403:
                self._traffic.refused.add(release)
            _pass_on(exchange, response)

    def _objection_on_a_mirror(
        self, release: Release, archive: Archive, doubt: str
    ) -> Finding | None:
        if doubt == QUARANTINED:
            return Finding("blocked", *archive.package[:2], doubt)
        if doubt and doubt != REFUSED:
            return self._admission.objection_to_unchecked(release, archive.package, doubt)
        return None

    def _index(self, exchange: Exchange, protocol: Protocol, name: str, mirror: str) -> None:
        registry = protocol.registry
        key = registry.name, registry.normalise(name)
        headers = exchange.headers
        is_read = self._ages.has_a_say(protocol, name, mirror)
        if is_read:
            headers = _without(headers, ("range",)) | {"accept-encoding": "gzip"}
            if mirror or not self._admission.trusts_cached_index(*key):
                headers = _without(headers, _CONDITIONS)
        with self._request(exchange, headers) as response:
            kind = response.headers.get("content-type", "")
            if mirror and protocol is NPM and response.status == 200 and "json" not in kind:
                return self._unnamed(exchange, response)  # any path can pass for npm's index
            if response.status in (200, 304, 404, 410):
                self._traffic.exists[key] = response.status < 400 or self._traffic.exists.get(
                    key, False
                )
            if not (is_read and 200 <= response.status < 300):
                return _pass_on(exchange, response)
            sent, given = packed(response), response.getheaders()

        body = unpacked(sent, response)
        shown = self._ages.shown(protocol, name, body, mirror)
        if isinstance(shown, Finding):
            self._traffic.stops[shown] = registry.name
            return exchange.turn_down(_STOPPED, str(shown.reason))
        dropped = [] if shown.may_be_kept else list(_OF_THE_ORIGINAL)
        if shown.body is not body or "gzip" not in exchange.headers.get("accept-encoding", ""):
            sent, dropped = shown.body, [*dropped, "content-encoding"]
        kept = [(name, value) for name, value in given if name.lower() not in dropped]
        if not shown.may_be_kept:  # our own caches keep it for a program's offline start
            is_ours = registry.name in self._admission.own_cache
            kept.append(("Cache-Control", "max-age=0, no-cache" if is_ours else "no-store"))
        exchange.answer("200 OK", kept, len(sent), [sent])

    def _request(
        self, exchange: Exchange, headers: dict[str, str]
    ) -> AbstractContextManager[Response]:
        body = exchange.body()
        return self.upstream.request(exchange.method, exchange.url, headers, _SILENCE, body)

    @contextmanager
    def _following(
        self, exchange: Exchange, headers: Mapping[str, str], is_mirror: bool
    ) -> Iterator[Response]:
        """A mirror may keep its archives on another host, where we could not name them."""
        url = exchange.url
        for _ in range(MAX_REDIRECTS + 1):
            with self.upstream.request(exchange.method, url, headers, _SILENCE) as response:
                onward = urljoin(url, response.headers.get("location", ""))
                is_safe = onward.startswith("https://") and not self._registry_of(
                    urlsplit(onward).hostname or ""
                )
                if not (is_mirror and response.status in MOVED and is_safe):
                    yield response
                    return
            if urlsplit(onward).netloc != urlsplit(url).netloc:
                headers = {
                    k: v for k, v in headers.items() if k in ("accept", "range", "user-agent")
                }
            url = onward
        raise NoAnswer(f"it redirected more than {MAX_REDIRECTS} times")


def _recognise(exchange: Exchange, registry: str) -> tuple[Protocol | None, Resource | None]:
    if not _AMBIGUOUS.search(exchange.path):
        for protocol in [PROTOCOLS[registry]] if registry else PROTOCOLS.values():
            resource = protocol.resource(exchange.path, exchange.headers, not registry)
            is_a_download = isinstance(resource, Archive | Index)
            if resource is not None and (exchange.method in ("GET", "HEAD") or not is_a_download):
                return protocol, resource
    return None, None


def _has_content(exchange: Exchange, response: Response) -> bool:
    return 200 <= response.status < 300 and exchange.method != "HEAD"


def _without(headers: Mapping[str, str], names: tuple[str, ...]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name not in names}


def _pass_on(exchange: Exchange, response: Response) -> None:
    given = response.headers.get("content-length", "")
    length = int(given) if given.isdecimal() and not response.chunked else None
    status = f"{response.status} {response.reason}"
    exchange.answer(status, response.getheaders(), length, chunks(response))
