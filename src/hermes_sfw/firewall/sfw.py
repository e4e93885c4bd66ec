"""The sfw behind one run. It reports only when it ends, so it is ended whenever its answer is
needed, and started again if more is requested after that.
"""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple, Self

from ..managers.model import Machine, Package, Registry, Release
from ..result import Refusal
from ..runtime.output import Stream
from ..runtime.process import Ending, Supervision
from .report import Report
from .session import Proxy, SfwSession


class Question(NamedTuple):
    """A package to ask about, spelled as its manager reports it."""

    registry: Registry
    package: Package


class Sfw:
    """Use it in a `with` block. `argv` is sfw, and the command that it is told it runs.

    `sink` gets sfw's own output, and must pass it to `report`.
    """

    def __init__(
        self, argv: Sequence[str], machine: Machine, how: Supervision, report: Report, sink: Stream
    ) -> None:
        self._argv, self._machine = argv, machine
        self.how, self.report, self._sink = how, report, sink
        self._session: SfwSession | None = None
        self._answer: Proxy | Ending | None = None  # what came of starting that session
        self._state, self._users, self._is_closed = threading.Condition(), 0, False
        self._let_through: set[Release] = set()  # by this session
        self.unheard: dict[Release, Question] = {}  # requested, and in no report yet
        self.gap = ""  # why its reports do not cover all that it let through
        self.on_restart: Callable[[Proxy], None] = lambda _: None

    @classmethod
    def alone(cls, argv: Sequence[str], machine: Machine, how: Supervision) -> Self:
        """One whose output nobody else reads."""
        report = Report()
        return cls(argv, machine, how, report, Stream(report.read))

    def another(self) -> Self:
        """A second one like this, with a report of its own."""
        return self.alone(self._argv, self._machine, self.how)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._state:
            self._is_closed = True
            self._forget_session()

    def start(self) -> None:
        """Start it, without waiting for it."""
        (sfw, *argv), machine = self._argv, self._machine
        self.report.expect_another()
        self._session = SfwSession(sfw, machine.scratch, self.report, self._sink)
        self._session.start(argv, machine.cwd, machine.env)

    def open(self) -> Proxy | Ending:
        """Its proxy, or how it ended without giving one. Raises Refusal."""
        with self._state:
            if self._session is None:
                self.start()
            assert self._session
            if self._answer is None:
                self._answer = self._session.proxy(self.how._replace(since=time.monotonic()))
            return self._answer

    def proxy(self) -> Proxy:
        """The proxy for a request, inside `in_use`. Raises ConnectionError."""
        with self._state:
            is_new = self._answer is None
            try:
                answer = Ending(1) if self._is_closed else self.open()
            except Refusal as refusal:
                self.report.faults.add(str(refusal))
                answer = self._answer = Ending(1)
            if not isinstance(answer, Proxy):
                raise ConnectionRefusedError(0, "sfw is not running")
            if is_new:
                self.on_restart(answer)
            return answer

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Keep it from being ended for its answer while the block lasts."""
        with self._state:
            self._users += 1
        try:
            yield
        finally:
            with self._state:
                self._users -= 1
                self._state.notify_all()

    def let_through(self, question: Question) -> None:
        """Note, inside `in_use`, that it has passed on an archive or a part of one."""
        release = question.registry.release(question.package)
        self._let_through.add(release)
        self.unheard[release] = question

    def refused(self, question: Question) -> None:
        """Note a 403. Only its report can tell whether that was a block."""
        self.unheard[question.registry.release(question.package)] = question

    def end_if_idle(self, patience: float) -> bool:
        """Have it report now, unless it is still in use after so many seconds."""
        with self._state:
            if is_idle := self._state.wait_for(lambda: not self._users, patience):
                self._end(Ending(0))
            return is_idle

    def close(self, command: Ending) -> Ending:
        """Have it report for good. Returns how the command ended, or sfw if it alone failed."""
        with self._state:
            self._is_closed = True
            return self._end(command)

    def _end(self, command: Ending) -> Ending:
        if self._session is None:
            return command
        if isinstance(self._answer, Proxy):
            command = self._session.close(command, self.how)
        self._forget_session()
        if self._let_through:
            self.gap = self.gap or command.interruption or self.report.gap(len(self._let_through))
        self._let_through, self.unheard = set(), {}
        return command

    def _forget_session(self) -> None:
        if self._session:
            self._session.__exit__()
            self._sink.close()
        self._session = self._answer = None
