"""What every registry's protocol has to tell, and the values that it tells it with."""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Mapping
from datetime import UTC, datetime
from typing import IO, NamedTuple

from ...managers.model import Package, Registry

Read = Callable[[str], bytes | None]  # an index page by its URL; None if there is no such page
# What reading a page raises if the page makes no sense.
NONSENSE = (ValueError, TypeError, LookupError, AttributeError, RecursionError)


class Archive(NamedTuple):
    """A request for a package's code."""

    package: Package
    key: str  # of its entry in the index
    is_built: bool = False  # the manager runs its code as soon as it has it


class Index(NamedTuple):
    """A request for the list of a package's versions."""

    name: str


class Harmless(NamedTuple):
    """A request that brings neither code nor a choice of versions, such as an audit."""


Resource = Archive | Index | Harmless


class Listing(NamedTuple):
    """One archive in an index."""

    version: str
    time: float | None  # of its publication, if the page tells
    is_withdrawn: bool = False  # yanked or deprecated


class Quarantined(Exception):
    """The registry withholds a package, because it takes it for malware."""


class Page:
    """The index of one package."""

    entries: Mapping[str, Listing]
    created: float = math.inf  # when the name was registered, if the page tells that apart

    def pins(self, key: str) -> list[Package]:
        """The dependencies of an entry that it needs in one exact version, if the page tells."""
        return []

    def without(self, keys: Collection[str]) -> bytes:
        """The page with these entries left out, so that no manager chooses them."""
        raise NotImplementedError


class Protocol:
    """One registry's rules. Whatever reads a page may raise NONSENSE."""

    registry: Registry
    absent: tuple[int, ...] = (404, 410)  # the statuses with which it answers for what it lacks
    accept = "application/json"  # asks for the form of a page that has publication times

    def resource(self, path: str, headers: Mapping[str, str], is_mirror: bool) -> Resource | None:
        """What a GET is for, or None. On a mirror, any folders may come first in the path."""
        raise NotImplementedError

    def page(self, body: bytes) -> Page | None:
        """Read an index page. None is for a mirror's answer that is something else."""
        raise NotImplementedError

    def page_url(self, index: str, name: str) -> str:
        """Where the public registry has a package's index; empty for an impossible name."""
        raise NotImplementedError

    def archive_url(self, index: str, package: Package, read: Read) -> str:
        """The URL of a release's archive; empty if there can be none. Raises Quarantined."""
        raise NotImplementedError

    def lists(self, index: str, package: Package, read: Read) -> bool:
        """Whether its index has a release, if `absent` alone leaves that open."""
        return False

    def build_tools(self, archive: Archive, content: IO[bytes]) -> list[str]:
        """The packages that a build starts, if this is what is built or one of those."""
        return []


def moment(text: object) -> float | None:
    """A time in ISO 8601 as seconds. None is for one that is not given."""
    if not text:
        return None
    given = datetime.fromisoformat(str(text))
    return given.replace(tzinfo=given.tzinfo or UTC).timestamp()
