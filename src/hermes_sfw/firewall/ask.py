"""Asks sfw about packages that it did not see, by requesting the start of each one's archive.

Nothing is stored or unpacked, so none of their code runs.
"""

from __future__ import annotations

import http.client
import re
import ssl
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import urlsplit

from ..ecosystems.model import Machine, Package, Registry
from ..ecosystems.node.registry import REGISTRY as NPM
from ..result import Refusal
from ..runtime import environment, trust
from ..runtime.output import Stream
from ..runtime.process import Ending, Supervision
from .report import Report
from .session import Proxy, SfwSession

_THREADS = 8
_TIMEOUT = 20  # seconds of silence on one request
_MAX_FAILURES = 16  # requests with no answer at all, after which the rest are not tried
_MAX_PAGE = 64_000_000  # bytes of an index page
_NAME = re.compile(r"(?:@[\w~-][\w.~-]*/)?[\w~-][\w.~-]*", re.ASCII)
_VERSION = re.compile(r"\w[\w.+!-]*", re.ASCII)
_INDEX_PAGE = {"Accept": "application/vnd.pypi.simple.v1+json, application/json"}
_FIRST_BYTE = {"Range": "bytes=0-0"}
MISSING = "the public registry does not have it"


class Question(NamedTuple):
    """A package to ask about."""

    registry: Registry
    package: Package


# An empty placeholder that sfw always blocks, and that Socket documents as safe to try.
CONTROL = Question(NPM, Package("lodahs", "0.0.1-security"))


class Answers(NamedTuple):
    """sfw's report, and why there is no pass for each question that has none."""

    report: Report
    unanswered: dict[Question, str]


def ask(
    questions: Sequence[Question],
    sfw: str,
    program: str,
    machine: Machine,
    how: Supervision,
    progress: Callable[[int], None] = lambda done: None,
) -> Answers:
    """Ask in one start of sfw, which is told that it runs the manager `program`."""
    report = Report()
    stream = Stream(report.read)
    env = environment.for_firewall(machine.env, sfw)
    env = environment.without(env, environment.secrets(env, [environment.FIREWALL_KEY], ()))
    how = how._replace(since=time.monotonic())
    unanswered: dict[Question, str] = {}
    try:
        with SfwSession(sfw, machine.scratch, report, stream) as session:
            proxy = session.open([program, "--version"], "/", env, how)
            if isinstance(proxy, Proxy):
                unanswered = _Client(proxy, machine, how).request(questions, progress)
                ending = session.close(Ending(0, how.reason_to_stop()), how)
            else:
                ending = proxy
        stream.close()
        trouble = ending.interruption or _trouble(report, len(questions) - len(unanswered))
    except (Refusal, OSError) as error:
        trouble = str(error)
    if trouble:
        unanswered = dict.fromkeys(questions, f"sfw gave no usable answer: {trouble}") | unanswered
    return Answers(report, unanswered)


def _trouble(report: Report, received: int) -> str:
    """Why the archives that were received do not count as passed, if they do not."""
    for finding in report.findings():
        if finding.kind == "firewall_error":
            return str(finding.reason)
        if not finding.package:
            return "it objected to a package without naming it"
    if report.fetched < received:
        return f"it says that it checked {report.fetched} of {received}"
    return ""


class _Client:
    """Requests archives through sfw's proxy. Each thread keeps one connection for each host."""

    def __init__(self, proxy: Proxy, machine: Machine, how: Supervision) -> None:
        self._proxy, self._machine, self._how = proxy, machine, how
        # With sfw's certificate alone, an archive that sfw only tunnels cannot be received.
        self._tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._tls.load_verify_locations(trust.firewall_certificate(proxy.variables))
        self._connections: dict[tuple[int, str], http.client.HTTPSConnection] = {}
        self._pages: dict[str, str] = {}
        self._lock = threading.Lock()  # for the questions to managers about their registry
        self._failures = 0

    def request(
        self, questions: Sequence[Question], progress: Callable[[int], None]
    ) -> dict[Question, str]:
        """Request every archive. Returns why each of those that were not received was not."""
        pool = ThreadPoolExecutor(_THREADS)
        try:
            futures = {each: pool.submit(self._problem_with, each) for each in questions}
            for done, future in enumerate(futures.values()):
                progress(done)
                while not (future.done() or self._how.reason_to_stop()):
                    with suppress(TimeoutError):
                        future.result(0.05)
            problems = {
                question: future.result() if future.done() else "asking was cut short"
                for question, future in futures.items()
            }
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
            for connection in list(self._connections.values()):
                connection.close()
        return {question: problem for question, problem in problems.items() if problem}

    def _problem_with(self, question: Question) -> str:
        registry, package = question
        if not (_NAME.fullmatch(package.name) and _VERSION.fullmatch(package.version)):
            return MISSING
        if self._failures > _MAX_FAILURES:
            return "the registry could not be reached through sfw"
        try:
            with self._lock:
                index = registry.index(self._machine)
            if not index:
                return f"no manager for {registry.name} is on PATH to tell its registry"
            url = registry.archive(package, index, self._page)
            with self._lock:
                is_public = registry.is_public(url, self._machine)
            status = self._get(url, _FIRST_BYTE)[0] if is_public else 404
        except (OSError, ValueError, TypeError, http.client.HTTPException) as error:
            self._failures += 1
            return f"the request through sfw failed: {type(error).__name__}"
        if status in (200, 206):
            return ""
        return MISSING if status in (404, 410) else f"the request was answered with {status}"

    def _page(self, url: str) -> str:
        """An index page. The last one is kept, since cargo needs the same for every crate."""
        if (text := self._pages.get(url)) is None:
            status, body = self._get(url, _INDEX_PAGE)
            if status not in (200, 404):
                raise http.client.HTTPException(status)
            text = body.decode(errors="replace")
            self._pages = {url: text}
        return text

    def _get(self, url: str, headers: dict[str, str]) -> tuple[int, bytes]:
        parts = urlsplit(url)
        key = threading.get_ident(), parts.netloc
        if key not in self._connections:
            host, port = self._proxy.address
            made = http.client.HTTPSConnection(host, port, timeout=_TIMEOUT, context=self._tls)
            made.set_tunnel(parts.hostname or "", parts.port or 443)
            self._connections[key] = made
        connection = self._connections[key]
        try:
            connection.request("GET", parts.path, headers={"Host": parts.netloc, **headers})
            response = connection.getresponse()
            body = response.read(_MAX_PAGE) if headers is _INDEX_PAGE else b""
            while response.read(262_144):  # a server may send the whole archive all the same
                pass
        except (OSError, http.client.HTTPException):
            connection.close()
            raise
        return response.status, body
