"""Asks sfw about packages that it did not see, by requesting the start of each one's archive.

Nothing is stored or unpacked, so none of their code runs.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from ..ecosystems.model import Machine, Package, Quarantined, Registry
from ..ecosystems.node.registry import REGISTRY as NPM
from ..profile import Profile
from ..result import Finding, Refusal
from ..runtime import environment
from ..runtime.output import Stream
from ..runtime.process import Ending, Supervision
from .client import Client, NoAnswer
from .report import Report
from .session import Proxy, SfwSession

_THREADS = 8
_MAX_FAILURES = 16  # requests with no answer at all, after which the rest are not tried
MISSING = "the public registry does not have it"
_QUARANTINED = "the registry has put it in quarantine"


class Question(NamedTuple):
    """A package to ask about, spelled as its manager reports it."""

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
    profile: Profile,
    how: Supervision,
    progress: Callable[[int], None] = lambda done: None,
) -> Answers:
    """Ask in one start of sfw, which is told that it runs the manager `program`."""
    report = Report()
    stream = Stream(report.read)
    env = environment.for_firewall(machine.env, sfw)
    env = environment.without(env, environment.secrets(env, [environment.FIREWALL_KEY], ()))
    env |= environment.of_sfw(profile, machine)
    how = how._replace(since=time.monotonic())
    unanswered: dict[Question, str] = {}
    try:
        with SfwSession(sfw, machine.scratch, report, stream) as session:
            proxy = session.open([program, "--version"], "/", env, how)
            if isinstance(proxy, Proxy):
                unanswered = _Requests(proxy, machine, how).request(questions, progress)
                ending = session.close(Ending(0, how.reason_to_stop()), how)
            else:
                ending = proxy
        stream.close()
        trouble = ending.interruption or _trouble(report, len(questions) - len(unanswered))
    except (Refusal, OSError) as error:
        trouble = str(error)
    for (registry, package), problem in unanswered.items():
        if problem == _QUARANTINED:
            report.add_block(registry.name, Finding("blocked", *package[:2], problem))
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


class _Requests:
    """Requests the archives for a list of questions, several at a time."""

    def __init__(self, proxy: Proxy, machine: Machine, how: Supervision) -> None:
        self._client, self._machine, self._how = Client(proxy), machine, how
        self._pages: dict[str, str | None] = {}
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
            self._client.close()
        return {question: problem for question, problem in problems.items() if problem}

    def _problem_with(self, question: Question) -> str:
        if self._failures > _MAX_FAILURES:
            return "the registry could not be reached through sfw"
        try:
            return self._request(*question)
        except Quarantined:
            return _QUARANTINED
        except NoAnswer as error:
            self._failures += 1
            return str(error)
        except (ValueError, TypeError, LookupError):
            return "the registry's index could not be read"

    def _request(self, registry: Registry, package: Package) -> str:
        with self._lock:
            index = registry.index(self._machine)
        if not index:
            return f"no manager for {registry.name} is on PATH to tell its registry"
        read = partial(self._page, registry)
        url = registry.archive(package, index, read)
        if not url:
            return MISSING
        status = self._client.touch(url, partial(self._is_public, registry))
        if status in (200, 206):
            return ""
        if status in registry.absent and not registry.lists(package, index, read):
            return MISSING
        return f"the request was answered with {status}"

    def _is_public(self, registry: Registry, url: str) -> bool:
        with self._lock:
            return registry.is_public(url, self._machine)

    def _page(self, registry: Registry, url: str) -> str | None:
        """An index page. The last one is kept, since cargo needs the same for every crate."""
        pages = self._pages
        if url not in pages:
            status, _, body = self._client.page(url, partial(self._is_public, registry))
            if status != 200 and status not in registry.absent:
                raise NoAnswer(f"the registry's index answered with {status}")
            pages = self._pages = {url: body.decode(errors="replace") if status == 200 else None}
        return pages[url]
