"""The net: a task's proxy, for the managers that it starts by their path and not through a shim.

Only a connection to a registry or a mirror starts sfw. All others go where they would without us.
"""

from __future__ import annotations

import os
import re
import selectors
import shutil
import socket
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from glob import escape, glob
from typing import TYPE_CHECKING

from ..firewall import trust
from ..firewall.authority import Authority, find_openssl
from ..managers import GRAMMARS, files, recognise
from ..managers.model import Asker, Grammar, Machine
from ..result import Unusable, unchecked
from ..runtime import environment
from ..runtime.cache import Lease
from . import inheritance, keeper, stores
from .command import Routed
from .way_out import WayOut

if TYPE_CHECKING:
    from .catch import Catch

# With a cache that is always new, these would ask the registry at every start.
# pnpm 10 empties the first for its scripts.
_QUIET = dict.fromkeys(
    ("npm_config_update_notifier", "NPM_CONFIG_UPDATE_NOTIFIER", "pnpm_config_update_notifier"),
    "false",
)


def _is_of_a_download(entry: str) -> bool:
    """Whether an entry of npm's cache is an archive from elsewhere."""
    is_an_index = re.search(r'"reqHeaders":[^}]*"accept":"[^"]*json', entry)
    return not (is_an_index or '"key":"pacote:tarball:file:' in entry)


class Net:
    """Make it in `exec`, and call `keep` in the keeper. Making one raises Unusable."""

    def __init__(self, command: Routed, folder: str) -> None:
        config, profile, *_ = command.ticket
        if config.problems:
            raise Unusable(config.complaint)
        if not config.relay:
            raise Unusable("the user has set `relay: false`. Call the manager by its name.")
        if config.sandbox == "strict":
            raise Unusable("the user has set `sandbox: strict`. Call the manager by its name.")
        self._command, self._folder, self._cwd = command, folder, os.getcwd()
        self._authority = Authority(find_openssl(profile), folder)
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=512)
        self._address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self._way_out = WayOut.of(command.own)
        self._caches, self._lease = f"{folder}/caches", None
        with suppress(OSError):  # a project may link into them, which a lease knows how to honour
            self._lease = Lease(profile.state(".cache", "tasks"), os.urandom(8).hex())
            self._lease.retire()
            self._caches = self._lease.path
        self.descriptors = [self._listener.fileno(), *([self._lease.lock] if self._lease else [])]
        self._start, self._lines = time.time_ns(), list[str]()
        self._catch: Catch | None = None
        self._lock = threading.Lock()

    def variables(self) -> dict[str, str]:
        """What leads the managers to the net, and to caches that no other project uses."""
        own, config = self._command.own, self._command.ticket.config
        proxies = self._proxy_variables()
        direct = ",".join(
            filter(None, [own.get("no_proxy") or own.get("NO_PROXY"), environment.LOOPBACK])
        )
        changes = {
            **_QUIET,
            **dict.fromkeys(proxies, f"http://{self._way_out.login}{self._address}"),
        }
        changes.update(
            dict.fromkeys(("NO_PROXY", "no_proxy"), "*" if "*" in direct.split(",") else direct)
        )
        changes.update(trust.variables(own, {}, self._authority.certificate, self._folder))
        del changes["GIT_SSL_CAINFO"]  # it would outrank git's settings, and git needs no registry
        for manager in GRAMMARS:
            if manager.closed_cache and config.isolated_cache:
                changes[manager.closed_cache] = f"{self._caches}/{manager.name}"
            if not config.install_scripts and (op := recognise([*manager.example.split(), "a"])):
                from ..managers.installers import INSTALLERS

                switch = INSTALLERS[manager].no_scripts(op, Machine("/", own, Asker(), ""))
                changes.update(switch.env)
        return changes | inheritance.kept_for_the_program(changes)

    def _proxy_variables(self) -> list[str]:
        """Only Linux can tell a publisher's connections from those of its scripts."""
        publishes = self._command.publishes
        names = [name for each in self._command.led_managers for name in each.proxy_variables]
        takes_all = self._way_out.can_be_joined and (sys.platform == "linux" or not publishes)
        return [*names, "HTTPS_PROXY", "https_proxy"] if takes_all else names

    def leave_to_keeper(self) -> None:
        """Close this process's copies of what the keeper has."""
        self._listener.close()
        if self._lease:
            os.close(self._lease.lock)

    def keep(self, task: socket.socket, remove: Callable[[], None]) -> None:
        """Serve until `task` gives its exit code, and answer with the lines of the verdict.

        Then go on for as long as a server that the task has left running has our address.
        """
        threading.Thread(target=self._serve, daemon=True).start()
        exit_code = int(task.recv(64) or -1)
        is_used = keeper.is_used(self._address)
        self._settle(exit_code, is_used)
        if not is_used:
            self._clear(remove)
            return self._answer(task)
        from .mailbox import Mailbox

        mailbox = Mailbox(self._command.ticket.profile, self._command.ticket.mailbox)
        mailbox.add_start()  # that job may yet install
        self._answer(task)
        keeper.wait_until_unused(self._address)
        mailbox.add_end()
        self._clear(remove)

    def _answer(self, task: socket.socket) -> None:
        with task, suppress(OSError):
            task.sendall("\n".join(self._lines).encode(errors="replace"))

    def _serve(self) -> None:
        """Start the relay at the first connection, and serve until the keeper ends."""
        with self._listener:  # if the relay cannot start, a connection fails and does not hang
            with selectors.DefaultSelector() as selector:
                selector.register(self._listener, selectors.EVENT_READ)
                selector.select()
            from ..firewall.relay import Relay

            with Relay(
                self._way_out.proxy,
                lambda *connection: self._caught().choose(*connection),
                self._listener,
                lambda *connection: self._caught().serve(*connection),
            ):
                threading.Event().wait()

    def _settle(self, exit_code: int, is_used: bool) -> None:
        try:
            fetched = [each for each in GRAMMARS if self._has_fetched(each)]
            leaks = list(self._leaks(fetched))
            if self._catch or leaks or fetched or is_used:
                self._caught().settle(exit_code, fetched, leaks)
        except Exception as error:  # nobody else could say that the task's verdict is not whole
            if report := self._command.request(self._lines.extend).caller.on_result:
                report(unchecked([f"what the task downloaded is unknown: {error!r:.200}"]))

    def _caught(self) -> Catch:
        """Most tasks make no connection, so the pipeline is loaded only at the first."""
        with self._lock:
            if self._catch is None:
                from .catch import Catch

                request = self._command.request(self._lines.extend)
                self._catch = Catch(
                    self._command, request, self._cwd, self._authority, self._folder
                )
            return self._catch

    def _has_fetched(self, manager: Grammar) -> bool:
        """Whether that manager has put something from the network into the task's cache."""
        folder = f"{self._caches}/{manager.name}"
        if not (manager.closed_cache and glob(manager.fetched, root_dir=folder)):
            return False
        if manager.name != "npm":
            return True
        # npm also keeps there what it has packed, and the index that a publish asks for.
        entries = glob(f"{escape(folder)}/{manager.fetched}/*/*/*")
        return any(_is_of_a_download(files.text(path)) for path in entries)

    def _leaks(self, fetched: Sequence[Grammar]) -> Iterator[Grammar]:
        """The managers that got around the net. Those that have `fetched` went through it."""
        config, profile, *_ = self._command.ticket
        homes = {profile.user_home, self._command.own.get("HOME", profile.user_home)}
        for manager in stores.leaks(homes, self._start, self._folder):
            if manager not in fetched if manager.has_own_store else config.isolated_cache:
                yield manager

    def _clear(self, remove: Callable[[], None]) -> None:
        """Only a cache that a project can link into is kept."""
        for manager in GRAMMARS:
            if not (manager.can_link_to_cache and self._has_fetched(manager)):
                shutil.rmtree(f"{self._caches}/{manager.name}", ignore_errors=True)
        if self._lease:
            with suppress(OSError):
                self._lease.settle((), is_all=False)
            self._lease.release()
        remove()
