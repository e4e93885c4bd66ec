"""The relay's way to the registries during one run, and to sfw's answer on what has come.

Most runs fetch nothing, so TLS and HTTP are loaded only when the first request comes.
"""

from __future__ import annotations

import socket
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from ..managers.model import Machine, Package, Release
from ..policy.admission import Admission
from ..result import Finding
from . import trust
from .authority import Authority
from .downloads import Readable
from .peers import call_behind
from .relay import Target
from .session import Proxy
from .sfw import Question, Sfw
from .traffic import Traffic

if TYPE_CHECKING:
    from .checkpoint import Checkpoint

_PER_QUESTION = 0.01  # seconds. Waiting for that long can spare a second sfw a question.
_MAX_WAIT = 3


class Terms(NamedTuple):
    """What holds for the requests of one ring, beyond the rules for the whole run."""

    only: Readable | None = None  # the places from which the inner ring may read
    postpones_build: Callable[[Release], bool] = lambda _: False  # a source must not come now
    objection_to_build: Callable[[Package], Finding | None] = lambda _: None  # nor later


ANY = Terms()


class Gateway:
    """`registry_of` names the public registry that a host belongs to, if any.

    `before_download` is called before each request for an index or an archive.
    """

    def __init__(
        self,
        sfw: Sfw,
        authority: Authority,
        admission: Admission,
        machine: Machine,
        registry_of: Callable[[str], str],
        before_download: Callable[[], None] = lambda: None,
    ) -> None:
        self.sfw, self.authority, self.admission = sfw, authority, admission
        self._machine, self.registry_of = machine, registry_of
        self._checkpoint: Checkpoint | None = None
        self._making, self._hearing = threading.Lock(), threading.Lock()
        self.traffic = Traffic()
        self._replies: dict[Question, str] = {}
        self.before_download = before_download
        self.for_uploads: Proxy | None = None  # a way around sfw, which refuses a task's publish

    def serve(
        self, client: socket.socket, target: Target, start: bytes, terms: Terms = ANY
    ) -> None:
        """Answer the requests on one connection."""
        self.admission.note_use_of(self.registry_of(target.host))
        may_be_another_call = self.admission.runs_at_once or self.admission.own_scripts
        if may_be_another_call and self.admission.name_age and (op := call_behind(client)):
            self.admission.note_added_by(op)
        self._loaded().serve(client, target, start, terms)

    @contextmanager
    def tunnel(self) -> Iterator[tuple[str, int]]:
        """The address of sfw's proxy, which stays open while the block lasts."""
        with self.sfw.in_use():
            yield self.sfw.proxy().address

    def ask(self, questions: Sequence[Question]) -> dict[Question, str]:
        """Put questions to sfw, each once. Returns why each archive that did not come did not."""
        from .ask import put

        how = self.sfw.how._replace(since=time.monotonic(), timeout=self.admission.config.timeout)
        if new := [each for each in questions if each not in self._replies]:
            self._replies |= dict.fromkeys(new, "") | put(new, self.sfw, self._loaded().public, how)
        return {each: self._replies[each] for each in questions if self._replies[each]}

    def hear(self) -> None:
        """Return when sfw's report holds its answer on all that it has let through."""
        with self._hearing:
            unheard = dict(self.sfw.unheard)
            if not unheard or self.sfw.end_if_idle(min(len(unheard) * _PER_QUESTION, _MAX_WAIT)):
                return
            from .ask import ask_alone
            from .public import REFUSED

            report, unanswered = ask_alone([*unheard.values()], self.sfw.another(), self._machine)
            self.sfw.report.add(report)
            for release, question in unheard.items():
                if unanswered.get(question, REFUSED) == REFUSED or report.findings():
                    del self.sfw.unheard[release]
                elif not report.fetched:
                    self.sfw.report.faults.add(f"sfw could not be asked: {unanswered[question]}")

    def wait_for_objection(self) -> Finding | None:
        """Have sfw report. Gives what it has said that must keep all code from starting."""
        self.hear()
        return next(filter(self.admission.stops_code, self.sfw.report.findings()), None)

    def close(self) -> None:
        """End every request that is still open."""
        if self._checkpoint:
            self._checkpoint.upstream.close()

    def _loaded(self) -> Checkpoint:
        with self._making:
            if self._checkpoint is None:
                from .checkpoint import Checkpoint
                from .public import PublicRegistries
                from .upstream import Upstream

                roots = trust.roots(self._machine.env)
                upstream = Upstream(self.sfw.proxy, roots)
                public = PublicRegistries(upstream, self._machine)
                self._checkpoint = Checkpoint(self, upstream, public)
                if direct := self.for_uploads:
                    self._checkpoint.uploads = Upstream(lambda: direct, roots)
            return self._checkpoint
