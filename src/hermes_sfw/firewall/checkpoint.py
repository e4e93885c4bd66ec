"""The part of the relay that reads each request to a registry or a mirror, and decides about it."""

from __future__ import annotations

import re
import socket
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from os import SEEK_END
from tempfile import TemporaryFile
from typing import IO, TYPE_CHECKING, NamedTuple
from urllib.parse import urljoin, urlsplit

from ..managers.model import Release
from ..policy.sources import is_listed
from ..result import Finding
from .ages import Ages
from .downloads import AMBIGUOUS, Readable, is_shared
from .exchange import Exchange, exchanges
from .protocols import NPM, PROTOCOLS
from .protocols.base import Archive, Index, Protocol, Resource
from .public import MAX_REDIRECTS, MOVED, QUARANTINED, REFUSED, PublicRegistries
from .relay import Target
from .sfw import Question
from .traffic import Delivery
from .upstream import CHUNK, NoAnswer, Response, Upstream, chunks, packed, unpacked

if TYPE_CHECKING:
    from .gateway import Gateway, Terms

_SILENCE = 300  # seconds; a manager gives up sooner, by its own settings
_STOPPED = "403 Refused by hermes-sfw"
_POSTPONED = "409 Built only in the inner ring"  # a 403 in the output would pass for a refusal
_CONDITIONS = ("if-none-match", "if-modified-since")
_OF_THE_ORIGINAL = ("etag", "last-modified", "cache-control", "expires", "age", "content-md5")
_ARCHIVE = re.compile(r"\.(?:tgz|whl|zip|crate|tar\.\w+)\b|/download\b")

_LINK = rb"https://[!#-&(-;=?-~]+?\.(?:whl|zip|tar\.gz)"


class _Held(NamedTuple):
    """An archive whose code would run at once, kept until sfw has answered for it."""

    delivery: Delivery
    release: Release
    response: Response
    content: IO[bytes]


class Checkpoint:
    """It serves the hosts of the public registries. Any other is a mirror, or a download."""

    def __init__(self, gateway: Gateway, upstream: Upstream, public: PublicRegistries) -> None:
        self._gateway, self.upstream, self.public = gateway, upstream, public
        self._admission, self._traffic = gateway.admission, gateway.traffic
        self._sfw, self._registry_of = gateway.sfw, gateway.registry_of
        self.uploads: Upstream | None = None
        self._ages = Ages(self._admission, public, self._traffic)

    def serve(self, client: socket.socket, target: Target, start: bytes, terms: Terms) -> None:
        """Answer each request on a connection. Raises OSError if the manager hangs up."""
        scheme, usual_port = ("http", 80) if target.is_plain_http else ("https", 443)
        host = f"[{target.host}]" if ":" in target.host else target.host
        origin = f"{scheme}://{host}" + f":{target.port}" * (target.port != usual_port)
        if not target.is_plain_http:
            context = self._gateway.authority.context(target.host)
            client = context.wrap_socket(client.dup(), server_side=True)
        with client:
            for exchange in exchanges(client, origin, start):
                with self._sfw.in_use():
                    held = self._answer(exchange, target, terms)
                if held:
                    with held.content:
                        self._hand_over(exchange, held)

    def _answer(self, exchange: Exchange, target: Target, terms: Terms) -> _Held | None:
        held, only = None, terms.only
        registry = self._registry_of(exchange.host)
        protocol, resource = _recognise(exchange, registry)
        mirror = "" if registry else exchange.host
        if isinstance(resource, Archive | Index):
            self._gateway.before_download()
        try:
            if only and not (exchange.only_reads and (mirror or exchange.method != "POST")):
                only.uploads[exchange.host] = None
                exchange.turn_down(_STOPPED, "a dependency's install code can only read")
            elif only and mirror and not is_listed(self._admission.config.mirrors, mirror):
                self._download(exchange, target, only)
            elif protocol and isinstance(resource, Archive):
                held = self._archive(exchange, protocol, resource, mirror, terms)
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
        return held

    def _download(self, exchange: Exchange, target: Target, only: Readable) -> None:
        if not only.has_path(target, exchange.url, exchange.path):
            return exchange.turn_down(_STOPPED, "a dependency's install code may not read this")
        with self._request(exchange, exchange.headers) as response:
            if response.status in MOVED:
                only.follow(exchange.url, response.headers.get("location", ""))
            elif (
                not only.is_running and response.status == 200 and _is_an_index(exchange, response)
            ):
                sent = packed(response)  # of a source that is no mirror
                for url in set(re.findall(_LINK, unpacked(sent, response))):
                    only.follow(exchange.url, url.decode())
                return exchange.answer("200 OK", response.getheaders(), len(sent), [sent])
            _pass_on(exchange, response)

    def _unnamed(self, exchange: Exchange, response: Response) -> None:
        """It may be a package, to which no rule can then be applied."""
        if _has_content(exchange, response):
            is_disguised = AMBIGUOUS.search(exchange.path) and _ARCHIVE.search(exchange.path)
            if is_disguised or self._admission.config.unchecked == "block":
                reason = (
                    f"{exchange.host} was asked for something that we cannot name, and so not check"
                )
                self._traffic.stops[Finding("denied", reason=reason)] = ""
                return exchange.turn_down(_STOPPED, reason)
            self._traffic.unnamed.add(exchange.host)
        _pass_on(exchange, response)

    def _archive(
        self, exchange: Exchange, protocol: Protocol, archive: Archive, mirror: str, terms: Terms
    ) -> _Held | None:
        package = archive.package
        release = protocol.registry.release(package)
        self._admission.note_use_of(release.registry)  # a mirror's host does not tell
        is_private = bool(mirror) and self._admission.is_private(release)
        stop = self._admission.objection(release, package)
        stop = stop or self._ages.objection(protocol, archive, mirror)
        if archive.is_built and not stop:
            if terms.postpones_build(release):
                exchange.turn_down(_POSTPONED, "a source is built only in the inner ring")
                return None
            stop = terms.objection_to_build(package)
        doubt = ""
        if mirror and not stop:
            doubt = "it is private" if is_private else self.public.problem_with(protocol, package)
            stop = self._objection_on_a_mirror(release, archive, doubt)
        if doubt == REFUSED:
            self._sfw.refused(Question(protocol.registry, package))
        if stop or doubt == REFUSED:  # if sfw has blocked it, its report will say so
            self._traffic.refused.add(release)
            self._traffic.stops.update({stop: release.registry} if stop else {})
            exchange.turn_down(_STOPPED, str(stop.reason) if stop else "sfw refused it")
            return None
        if mirror and not doubt:
            self._sfw.let_through(Question(protocol.registry, package))

        headers = _without(exchange.headers, _CONDITIONS)  # so that sfw sees a download
        with self._following(exchange, headers, is_mirror=bool(mirror)) as response:
            if _has_content(exchange, response):
                if not mirror:
                    self._sfw.let_through(Question(protocol.registry, package))
                self._ages.note(protocol, archive, mirror, response.headers.get("last-modified"))
                delivery = Delivery(package, mirror, doubt, is_private)
                is_of_a_build = archive.is_built or release[:2] in self._admission.build_tools
                has_code_at_work = (
                    terms.only and terms.only.is_running
                ) or self._admission.own_scripts
                if is_of_a_build or has_code_at_work or self._admission.runs_at_once:
                    content = _saved(response)
                    tools = protocol.build_tools(archive, content) if is_of_a_build else ()
                    self._admission.build_tools.update((release.registry, n) for n in tools)
                    return _Held(delivery, release, response, content)
                self._note(release, delivery)
            elif response.status == 403:
                self._sfw.refused(Question(protocol.registry, package))
                self._traffic.refused.add(release)
            _pass_on(exchange, response)
        return None

    def _note(self, release: Release, delivery: Delivery) -> None:
        if delivery.doubt or release not in self._traffic.deliveries:
            self._traffic.deliveries[release] = delivery

    def _hand_over(self, exchange: Exchange, held: _Held) -> None:
        delivery, release, response, content = held
        has_passed = self._admission.has_passed(release) and release not in self._traffic.refused
        if objection := None if has_passed else self._gateway.wait_for_objection():
            self._traffic.refused.add(release)
            return exchange.turn_down(_STOPPED, f"{objection.kind}: {objection.reason}")
        self._note(release, delivery)
        length, status = content.seek(0, SEEK_END), f"{response.status} {response.reason}"
        content.seek(0)
        exchange.answer(
            status, response.getheaders(), length, iter(lambda: content.read(CHUNK), b"")
        )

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
    if not AMBIGUOUS.search(exchange.path):
        for protocol in [PROTOCOLS[registry]] if registry else PROTOCOLS.values():
            resource = protocol.resource(exchange.path, exchange.headers, not registry)
            is_a_download = isinstance(resource, Archive | Index)
            if resource is not None and (exchange.method in ("GET", "HEAD") or not is_a_download):
                return protocol, resource
    return None, None


def _is_an_index(exchange: Exchange, response: Response) -> bool:
    """Whether this is a list of a Python package's files, on a host that one party owns."""
    kind = response.headers.get("content-type", "")
    is_a_page = exchange.path.endswith(("/", ".html")) and ("html" in kind or "json" in kind)
    return is_a_page and exchange.method == "GET" and not is_shared(exchange.host)


def _has_content(exchange: Exchange, response: Response) -> bool:
    return 200 <= response.status < 300 and exchange.method != "HEAD"


def _saved(response: Response) -> IO[bytes]:
    content = TemporaryFile()  # noqa: SIM115
    try:
        content.writelines(chunks(response))
    except BaseException:
        content.close()
        raise
    return content


def _without(headers: Mapping[str, str], names: tuple[str, ...]) -> dict[str, str]:
    return {name: value for name, value in headers.items() if name not in names}


def _pass_on(exchange: Exchange, response: Response) -> None:
    given = response.headers.get("content-length", "")
    length = int(given) if given.isdecimal() and not response.chunked else None
    status = f"{response.status} {response.reason}"
    exchange.answer(status, response.getheaders(), length, chunks(response))
