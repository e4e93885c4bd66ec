"""The relay of a task's net. Most tasks make no connection, and never load it."""

from __future__ import annotations

import socket
from collections.abc import Callable
from typing import TYPE_CHECKING

from ..firewall.relay import Relay, Target, Way
from .way_out import WayOut

if TYPE_CHECKING:
    from .catch import Catch


class NetRelay(Relay):
    """A relay whose way also depends on who has made the connection."""

    def __init__(self, out: WayOut, listener: socket.socket, caught: Callable[[], Catch]) -> None:
        super().__init__(out.proxy, out.choose, listener, lambda *given: caught().serve(*given))
        self._caught = caught

    def way_for(self, client: socket.socket, target: Target) -> Way:
        return self._caught().choose(client, target)
