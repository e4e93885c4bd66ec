"""The relay's way to the registries during one start of sfw.

Most runs fetch nothing, so TLS and HTTP are loaded only when the first request comes.
"""

from __future__ import annotations

import socket
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from ..managers.model import Machine
from ..policy.admission import Admission
from . import trust
from .authority import Authority
from .relay import Target
from .session import Proxy
from .traffic import Traffic

if TYPE_CHECKING:
    from .checkpoint import Checkpoint


class Gateway:
    """`registry_of` names the public registry that a host belongs to, if any."""

    def __init__(
        self,
        proxy: Proxy,
        authority: Authority,
        admission: Admission,
        machine: Machine,
        registry_of: Callable[[str], str],
    ) -> None:
        self._proxy, self._authority, self._admission = proxy, authority, admission
        self._machine, self._registry_of = machine, registry_of
        self._checkpoint: Checkpoint | None = None
        self._lock = threading.Lock()
        self.traffic = Traffic()
        self.for_uploads: Proxy | None = None  # a way around sfw, which refuses a task's publish

    def serve(self, client: socket.socket, target: Target, start: bytes) -> None:
        """Answer the requests on one connection."""
        self.checkpoint().serve(client, target, start)

    def checkpoint(self) -> Checkpoint:
        """The one checkpoint of this run."""
        with self._lock:
            if self._checkpoint is None:
                from .checkpoint import Checkpoint
                from .public import PublicRegistries
                from .upstream import Upstream

                upstream = Upstream(self._proxy, trust.roots(self._machine.env))
                public = PublicRegistries(upstream, self._machine)
                self._checkpoint = Checkpoint(
                    self._authority,
                    upstream,
                    public,
                    self._admission,
                    self._registry_of,
                    self.traffic,
                )
                if direct := self.for_uploads:
                    self._checkpoint.uploads = Upstream(direct, trust.roots(self._machine.env))
            return self._checkpoint

    def close(self) -> None:
        """End every request that is still open."""
        if self._checkpoint:
            self._checkpoint.upstream.close()
