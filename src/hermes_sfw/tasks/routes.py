"""The prefixes that the plugin has put in front of commands, and the tickets behind them."""

from __future__ import annotations

import os
import re
import shlex
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from ..config import SFWConfig
from ..guard.sites import OWN, SFW, Site
from ..managers.model import Operation
from ..profile import Profile
from ..runtime.temporary import Folder
from ..shell.edit import insert
from . import ENTRY, mailbox, prefix, ticket
from .mailbox import Mailbox

_MAX_OPEN = 4096
_TICKET_LIFETIME = 7 * 24 * 3600
_TOKEN = re.compile(r"t-([0-9]{20})")  # in `t-TOKEN`, a ticket's name, or in `sfw-report-TOKEN`


class Route(NamedTuple):
    """One prefix in one command."""

    token: str  # the digits by which it is recognised in text
    words: tuple[str, ...]
    inserted: str  # the words as they were written, which depends on the quotes around them
    ops: tuple[Operation, ...]
    mailbox: Mailbox | None  # for its results; there is none on another backend
    wrapped: bool  # the agent itself wrote `sfw` or `hermes sfw run` before the manager


class Routes:
    """The open routes: those whose command may still be on its way to the terminal."""

    def __init__(self) -> None:
        self._open: dict[str, Route] = {}
        self._folder = ""
        self._lock = threading.Lock()

    def issue(
        self, text: str, sites: Sequence[Site], config: SFWConfig, profile: Profile, local: bool
    ) -> str:
        """`text` with a new prefix at each site."""
        insertions = []
        for site in sites:
            route = self._new_route(site, config, profile, local)
            insertions.append((site.spot, site.lead + shlex.join(route.words) + " "))
            with self._lock:
                self._open[route.token] = route
                if len(self._open) > _MAX_OPEN:
                    del self._open[next(iter(self._open))]
        return insert(text, insertions)

    def within(self, text: str) -> list[Route]:
        """The open routes whose prefix stands in `text`."""
        tokens = dict.fromkeys(_TOKEN.findall(text)) if self._open else ()
        return [route for token in tokens if (route := self._open.get(token))]

    def original(self, text: str) -> str:
        """`text` as the agent wrote it."""
        for route in self.within(text):
            text = text.replace(route.inserted, "").replace(shlex.join(route.words) + " ", "")
        return text

    def prefix_length(self, argv: Sequence[str]) -> int:
        """How many words at the start of `argv` are an open route's prefix."""
        for route in self.within(" ".join(argv[:16])):
            if tuple(argv[: len(route.words)]) == route.words:
                return len(route.words)
        return 0

    def close(self, routes: Sequence[Route]) -> None:
        """Stop trusting these prefixes. Their tickets stay, since a job may start later."""
        for route in routes:
            self._open.pop(route.token, None)

    def _new_route(self, site: Site, config: SFWConfig, profile: Profile, local: bool) -> Route:
        token, results = _digits(), None
        ops = tuple(site.ops)
        if local:
            folder = self._private_folder(profile)
            path = f"{folder}/t-{token}"
            ticket.write(path, ticket.Ticket(config, profile, path, site.call.typed, site.is_task))
            words = [f"{folder}/bin/py", "-I", "-S", f"{folder}/bin/route"]
            words += ["exec", "--ticket", path, "--"]
            results = Mailbox(profile, path)
            if token.endswith("00"):  # now and then
                _remove_old_files(folder)
                _remove_old_files(mailbox.folder(profile))
        else:
            words = prefix.remote_environment(token, ops)
            if site.call.name != "sfw":
                words.append("sfw")
        inserted = site.spot.spell(site.lead + shlex.join(words) + " ")
        return Route(token, tuple(words), inserted, ops, results, site.call.role in (SFW, OWN))

    def _private_folder(self, profile: Profile) -> str:
        """It holds links with neutral names: a deny rule on `*python*` must not match a prefix."""
        with self._lock:
            if not all(os.path.exists(f"{self._folder}/bin/{name}") for name in ("py", "route")):
                made = neutral_folder("route", profile)
                self._folder = made.path
                weakref.finalize(self, made.remove)
                os.mkdir(f"{self._folder}/bin")
                python = getattr(sys, "_base_executable", "") or sys.executable
                os.symlink(os.path.realpath(python), f"{self._folder}/bin/py")
                os.symlink(ENTRY, f"{self._folder}/bin/route")
            return self._folder


def _remove_old_files(folder: str) -> None:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if entry.is_file() and time.time() - entry.stat().st_mtime > _TICKET_LIFETIME:
                os.remove(entry.path)


def neutral_folder(purpose: str, profile: Profile) -> Folder:
    """Make a private folder whose path can stand in a command without alarming Hermes.

    Hermes's approvals read our text too. `pkill x; /home/me/.hermes/…` would pass for an attempt
    to kill Hermes, and a deny rule may guard Hermes's home, where later versions put TMPDIR.
    """
    base = tempfile.gettempdir()
    in_home = os.path.realpath(base).startswith(os.path.realpath(profile.hermes_home))
    needs_quotes = not re.fullmatch(r"[\w/.-]+", base)
    if in_home or needs_quotes or re.search("(?i)hermes|gateway|^/private/", base):
        base = "/tmp"
    return Folder.make(purpose, base)


def _digits() -> str:
    """Random letters would now and then spell something that a deny rule looks for."""
    return f"{int.from_bytes(os.urandom(8)):020}"
