"""The closed door: the managers' own variables, set so that any download fails at once.

They lead to a listener on loopback that answers 403. Other programs ignore those variables.
"""

from __future__ import annotations

import os
import socket
import threading
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress

from ..managers import GRAMMARS
from ..managers.model import Grammar
from ..runtime import environment
from . import keeper

_WORDS = "Stopped by hermes-sfw. To allow downloads, run the command again with sfw in front"
_ANSWER = f"HTTP/1.1 403 {_WORDS}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".encode()
# What the managers print that have no variable to lead them to the door.
_SIGNS = (
    "Network connectivity is disabled",
    "because the network was disabled",
    "code ENOTCACHED",
    "ERR_PNPM_NO_OFFLINE",
    "--offline was specified",
    "you're using offline mode",
    "Unable to find installation candidates",
)


def closed(
    env: Mapping[str, str],
    url: str,
    caches: str,
    except_for: Collection[Grammar] = (),
    managers: Iterable[Grammar] = GRAMMARS,
) -> dict[str, str]:
    """`env` with these managers led to the door at `url`.

    Given a folder for `caches`, they use empty ones. Those in `except_for` are only set offline.
    """
    changes: dict[str, str] = {}
    for grammar in managers:
        changes.update(grammar.closed_env(url))
        if caches and grammar.closed_cache and grammar not in except_for:
            changes[grammar.closed_cache] = f"{caches}/{grammar.name}"
    for grammar in except_for:
        changes = environment.without(changes, grammar.closed_env(url))
        changes.update(grammar.offline_env)
    return environment.override(env, changes)


def was_in_the_way(output: str) -> bool:
    """Whether output shows a manager that failed because it was set offline."""
    return any(sign in output for sign in _SIGNS)


class Door:
    """The listener. `on_knock` is called for each request, before it is answered."""

    def __init__(self, on_knock: Callable[[], None]) -> None:
        self._on_knock = on_knock
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"

    def keep(self) -> None:
        """Answer for as long as this process lives."""
        threading.Thread(target=self._accept, daemon=True).start()

    def keep_for_program(self, lock: int, remove: Callable[[], None]) -> None:
        """Answer from a keeper, until the program that this process is about to become has ended.

        The keeper holds `lock`, and calls `remove` in the end.
        """
        watched, held = os.pipe()

        def work() -> None:
            self.keep()
            os.read(watched, 1)
            keeper.wait_until_unused(self.url.removeprefix("http://"))
            remove()

        keeper.start(work, [watched, lock, self._listener.fileno()])
        os.close(watched)
        os.set_inheritable(held, True)
        self._listener.close()

    def _accept(self) -> None:
        while True:
            with suppress(ConnectionError):
                client, _ = self._listener.accept()
                threading.Thread(target=self._answer, args=(client,), daemon=True).start()

    def _answer(self, client: socket.socket) -> None:
        with client, suppress(OSError):
            client.settimeout(5)
            words = client.recv(65_536).split(b" ", 2)
            if len(words) == 3 and words[1] != b"/":  # an editor may probe each new port
                self._on_knock()
            client.sendall(_ANSWER)
