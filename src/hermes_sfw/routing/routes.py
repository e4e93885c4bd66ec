"""The prefixes that the plugin has put in front of commands, and the files behind them."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import sys
import tempfile
import threading
import time
import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from ..config import SFWConfig
from ..ecosystems.model import Operation
from ..guard.message import ENTRY, with_prefixes
from ..guard.sites import OWN, SFW, Site
from ..profile import Profile
from . import ticket

_MAX_OPEN = 4096
_KEPT_SECONDS = 7 * 24 * 3600
_TOKEN = re.compile(r"(?:/t-|sfw-report-)([0-9]{20})")


class Route(NamedTuple):
    token: str
    words: tuple[str, ...]
    inserted: str
    ops: tuple[Operation, ...]
    path: str  # of its ticket; empty on a non-local backend
    wrapped: bool  # the agent itself wrote `sfw` or `hermes sfw run` before the manager


def _digits() -> str:
    """Random letters would now and then spell something that a deny rule looks for."""
    return f"{int.from_bytes(os.urandom(8)):020}"


def neutral_folder(purpose: str, profile: Profile) -> str:
    """Make a private folder whose path can stand in a command without alarming Hermes.

    Hermes's approvals read our text too. `pkill x; /home/me/.hermes/…` would pass for an attempt
    to kill Hermes, and a deny rule may guard Hermes's home, where later versions put TMPDIR.
    """
    base = tempfile.gettempdir()
    in_home = os.path.realpath(base).startswith(os.path.realpath(profile.hermes_home))
    plain = re.fullmatch(r"[\w/.-]+", base) and not re.search("(?i)hermes|gateway|^/private/", base)
    folder = f"{base if plain and not in_home else '/tmp'}/sfw-{purpose}-{_digits()[-10:]}"
    os.mkdir(folder, 0o700)
    return folder


class Routes:
    def __init__(self) -> None:
        self._open: dict[str, Route] = {}
        self._folder = ""
        self._lock = threading.Lock()

    def _private_folder(self, profile: Profile) -> str:
        """It holds links with neutral names: a deny rule on `*python*` must not match a prefix."""
        with self._lock:
            if not all(os.path.exists(f"{self._folder}/bin/{name}") for name in ("py", "route")):
                self._folder = neutral_folder("route", profile)
                weakref.finalize(self, shutil.rmtree, self._folder, True)
                os.mkdir(f"{self._folder}/bin")
                python = getattr(sys, "_base_executable", "") or sys.executable
                os.symlink(os.path.realpath(python), f"{self._folder}/bin/py")
                os.symlink(ENTRY, f"{self._folder}/bin/route")
            return self._folder

    def issue(
        self, text: str, sites: Sequence[Site], config: SFWConfig, profile: Profile, local: bool
    ) -> str:
        """`text` with a prefix at each site."""
        insertions = []
        for site in sites:
            token, path = _digits(), ""
            ops = tuple(task.op for task in site.tasks)
            if local:
                folder = self._private_folder(profile)
                path = f"{folder}/t-{token}"
                ticket.write(
                    path, ticket.Ticket(config, profile, site.tasks if site.script else ())
                )
                launcher = [f"{folder}/bin/py", "-I", "-S", f"{folder}/bin/route"]
                words = [*launcher, "exec", "--ticket", path, "--"]
            else:
                from ..hermes import remote

                words = remote.prefix(token, ops) + ["sfw"] * (site.call.name != "sfw")
            prefix = shlex.join(words) + " "
            insertions.append((site, prefix))
            wrapped = site.call.role in (SFW, OWN)
            route = Route(token, tuple(words), site.spot.spell(prefix), ops, path, wrapped)
            with self._lock:
                self._open[token] = route
                if len(self._open) > _MAX_OPEN:
                    del self._open[next(iter(self._open))]
        return with_prefixes(text, insertions)

    def within(self, text: str) -> list[Route]:
        tokens = dict.fromkeys(_TOKEN.findall(text)) if self._open else ()
        return [route for token in tokens if (route := self._open.get(token))]

    def original(self, text: str) -> str:
        for route in self.within(text):
            text = text.replace(route.inserted, "").replace(shlex.join(route.words) + " ", "")
        return text

    def prefix_length(self, argv: Sequence[str]) -> int:
        for route in self.within(" ".join(argv[:16])):
            if tuple(argv[: len(route.words)]) == route.words:
                return len(route.words)
        return 0

    def close(self, routes: Sequence[Route]) -> None:
        """A ticket outlives its call, since the command may have left a job that starts later."""
        for route in routes:
            self._open.pop(route.token, None)
        if any(route.token.endswith("00") and route.path for route in routes):  # now and then
            with suppress(OSError), os.scandir(self._folder) as entries:
                for entry in entries:
                    if entry.is_file() and time.time() - entry.stat().st_mtime > _KEPT_SECONDS:
                        os.remove(entry.path)
