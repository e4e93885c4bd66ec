"""The ledger: what sfw said about each release of a package, and when. It is an SQLite file."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from enum import IntEnum
from typing import TYPE_CHECKING, NamedTuple

from ..managers.model import Release
from ..policy.locks import key
from ..profile import Profile

if TYPE_CHECKING:
    import sqlite3

FORMAT = 1
LIFETIME = 7 * 24 * 3600  # seconds for which a pass holds
_CLOCK_SKEW = 3600  # how far in the future an entry may have been made
_PATIENCE = 10  # seconds to wait for another writer
_TABLES = f"""
    BEGIN IMMEDIATE;
    CREATE TABLE IF NOT EXISTS releases (
        registry TEXT, name TEXT, version TEXT, status INTEGER, detail TEXT, time REAL,
        PRIMARY KEY (registry, name, version)
    ) WITHOUT ROWID;
    CREATE INDEX IF NOT EXISTS by_status ON releases (status, time);
    CREATE TABLE IF NOT EXISTS unjudged (directory TEXT PRIMARY KEY, since INTEGER);
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""


class Status(IntEnum):
    """What is known of a release. An entry is never replaced by one with a lower number."""

    UNVERIFIED = 0  # it reached the disk, and sfw has not answered for it
    PRIVATE = 1  # it may be from another source, so its name is not sent to the public one
    PASSED = 2
    FLAGGED = 3
    BLOCKED = 4


BAD_STATUSES = {"blocked": Status.BLOCKED, "flagged": Status.FLAGGED}  # by a finding's kind


class Entry(NamedTuple):
    """One line of the ledger. `detail` is sfw's reason, or the private source."""

    status: Status
    detail: str = ""


_EXPIRING = f"status = {Status.PASSED:d}"
_EXPIRED = f"({_EXPIRING} AND (time < :now - {LIFETIME} OR time > :now + {_CLOCK_SKEW}))"


class Ledger:
    """The ledger of one profile. Every method raises OSError if the file cannot be used."""

    def __init__(self, profile: Profile) -> None:
        self.path = profile.state("ledger.sqlite")

    def entries(self, releases: Iterable[Release]) -> dict[Release, Entry]:
        """What still holds of these releases."""
        query = (
            "SELECT status, detail FROM releases WHERE registry = :registry AND name = :name"
            f" AND version = :version AND NOT {_EXPIRED}"
        )
        found = {}
        with self._opened() as database:
            for release in releases:
                values = {**release._asdict(), "now": time.time()}
                for status, detail in database.execute(query, values):
                    found[release] = Entry(Status(status), detail)
        return found

    def doubts(self) -> dict[Release, Entry]:
        """Every release that is blocked, flagged or unverified. These never expire."""
        query = (
            "SELECT registry, name, version, status, detail FROM releases WHERE status IN (?,?,?)"
        )
        with self._opened() as database:
            rows = database.execute(query, (Status.UNVERIFIED, Status.FLAGGED, Status.BLOCKED))
            return {Release(*row[:3]): Entry(Status(row[3]), row[4]) for row in rows}

    def add(self, entries: Mapping[Release, Entry]) -> None:
        """Write these entries, except where the ledger knows something that outranks them."""
        if not entries:
            return
        now = time.time()
        with self._opened(create=True) as database:
            database.execute(f"DELETE FROM releases WHERE {_EXPIRED}", {"now": now})
            database.executemany(
                "INSERT INTO releases VALUES (?,?,?,?,?,?) ON CONFLICT (registry, name, version)"
                " DO UPDATE SET status = excluded.status, detail = excluded.detail,"
                " time = excluded.time WHERE excluded.status >= status",
                [(*release, *entry, now) for release, entry in entries.items()],
            )

    def check_writable(self) -> None:
        """Raise OSError if the ledger may have missed bad news, because it cannot be written."""
        for path in (self.path, os.path.dirname(self.path)):
            if os.path.exists(path) and not os.access(path, os.W_OK):
                raise OSError(f"{path} cannot be written: repair its permissions")

    def forget(self, name: str) -> bool:
        """Drop the doubts about every version of a package. False if there were none."""
        releases = [release for release in self.doubts() if key(release.name) == key(name)]
        with self._opened() as database:
            query = "DELETE FROM releases WHERE registry = ? AND name = ? AND version = ?"
            database.executemany(query, releases)
        return bool(releases)

    def add_unjudged(self, directory: str, since: int) -> None:
        """Note that a run which began at `since`, in nanoseconds, was killed in this directory."""
        with self._opened(create=True) as database:
            values = (os.fsencode(directory), since)
            database.execute("INSERT OR IGNORE INTO unjudged VALUES (?,?)", values)

    def unjudged(self) -> dict[str, int]:
        """The directories of killed runs that no later run has looked at, each with its `since`."""
        with self._opened() as database:
            rows = database.execute("SELECT directory, since FROM unjudged")
            return {os.fsdecode(directory): since for directory, since in rows}

    def remove_unjudged(self, directory: str) -> None:
        """Note that what a killed run left in this directory has been accounted for."""
        with self._opened() as database:
            database.execute("DELETE FROM unjudged WHERE directory = ?", (os.fsencode(directory),))

    @contextmanager
    def _opened(self, create: bool = False) -> Iterator[sqlite3.Connection]:
        """One transaction. A ledger that does not exist yet reads as an empty one."""
        import sqlite3

        if create:
            os.makedirs(os.path.dirname(self.path), mode=0o700, exist_ok=True)
            if not os.path.exists(self.path):  # closing a file drops this process's locks on it
                os.close(os.open(self.path, os.O_WRONLY | os.O_CREAT, 0o600))
        path = self.path if os.path.exists(self.path) else ":memory:"
        try:
            with closing(sqlite3.connect(path, timeout=_PATIENCE)) as database, database:
                (version,) = database.execute("PRAGMA user_version").fetchone()
                if version > FORMAT:
                    raise OSError(
                        f"{self.path} was written by a later hermes-sfw: upgrade this one"
                    )
                if not version:
                    database.executescript(_TABLES)
                yield database
        except (sqlite3.Error, ValueError) as error:
            raise OSError(f"{self.path} cannot be used ({error}): repair or move it") from None
