"""The packages that were blocked as malware: one empty file each, so that no write can tear."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Sequence
from fnmatch import fnmatchcase
from urllib.parse import unquote

from ..managers.facts import Fact, Source, Wanted, only
from ..managers.model import Operation
from ..managers.names import normalise
from ..profile import Profile


def key(name: str) -> str:
    """One spelling for all ecosystems, since another route may spell the name another way."""
    return normalise(name.strip())


class Locks:
    """The locked names of one profile."""

    def __init__(self, profile: Profile) -> None:
        self._folder = profile.state("locks")

    def _path(self, name: str) -> str:
        return os.path.join(self._folder, key(name).replace("/", "%")[:250])

    def names(self) -> list[str]:
        """Every locked name."""
        try:
            return sorted(name.replace("%", "/") for name in os.listdir(self._folder))
        except (FileNotFoundError, NotADirectoryError):
            return []

    def add(self, name: str) -> None:
        """Lock a name."""
        os.makedirs(self._folder, mode=0o700, exist_ok=True)
        os.close(os.open(self._path(name), os.O_WRONLY | os.O_CREAT, 0o600))

    def remove(self, name: str) -> bool:
        """Lift a lock. False if there was none."""
        if key(name) not in self.names():
            return False
        os.remove(self._path(name))
        return True


def locked_name(locked: Collection[str], op: Operation, facts: Sequence[Fact]) -> str | None:
    """A locked package that `op` would fetch from where sfw does not look."""
    if not locked or op.removes:
        return None
    sources = only(Source, facts)
    served = {key(glob) for fact in sources for glob in fact.serves}
    wanted = {key(each.name) for each in only(Wanted, facts)}
    addresses = _addresses(op, sources)
    for name in locked:
        is_served = any(fnmatchcase(name, glob) for glob in served)
        if _is_named_in(name, addresses) or (name in wanted and is_served):
            return name
    return None


def _addresses(op: Operation, sources: Sequence[Source]) -> str:
    """The URLs, repositories and archives that `op` uses, spelled like a lock's name."""
    addresses = [source.address for source in sources]
    addresses += [target for target in op.targets if _is_address(target, bool(sources))]
    return key(unquote(" ".join(addresses)))


def _is_address(target: str, has_sources: bool) -> bool:
    is_repository = has_sources and "/" in target and not target.startswith("@")
    return is_repository or bool(re.search(r"://|\.(?:tgz|gz|whl|zip|crate)$", target))


def _is_named_in(name: str, addresses: str) -> bool:
    """Whether a name is a part of a path there, or the start of an archive's file name."""
    unscoped = name.lstrip("@")
    spellings = "|".join(map(re.escape, {name, unscoped, unscoped.replace("/", "-")}))
    ending = r"$|[\s/#@?]|-(?:git\b|v?\d|tgz|tar|zip)"
    return bool(re.search(rf"(?:^|[\s/:=])(?:{spellings})(?:{ending})", addresses))
