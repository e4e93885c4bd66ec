"""Tells which packages are known to come from somewhere other than the public registry."""

from __future__ import annotations

from collections.abc import Iterable
from fnmatch import fnmatchcase

from ..managers.facts import Fact, Local, Source, Wanted
from ..managers.model import Package, Registry, Release
from .sources import host_of, name_of

PUBLIC, LOCAL, UNKNOWN = "public", "local", "unknown"  # the log's words for a package's source


class Origins:
    """The sources and local folders among a run's facts, by the names that they serve."""

    def __init__(self) -> None:
        self._by_name: dict[Release, Source | Local] = {}  # with no version, an entry holds for all
        self._by_glob: dict[Release, Source | Local] = {}
        self._wanted: set[tuple[str, str]] = set()
        self._built_in: set[tuple[str, str]] = set()
        self.hosts: set[str] = set()  # of all sources
        self.nameless: list[str] = []  # the sources that do not say which package they are

    def add(self, registry: Registry, facts: Iterable[Fact]) -> None:
        """Take in what is known about one registry's packages."""
        for fact in facts:
            if isinstance(fact, Wanted):
                self._wanted.add((registry.name, registry.normalise(fact.name)))
            elif isinstance(fact, Source | Local):
                self._add_origin(registry, fact)

    def add_package(self, registry: Registry, package: Package) -> None:
        """Take in what a package on disk tells. A new environment has the language's own."""
        self.add(registry, package.facts)
        if package.name in registry.built_in[:1]:
            self._built_in.update((registry.name, name) for name in registry.built_in)

    def _add_origin(self, registry: Registry, fact: Source | Local) -> None:
        version = fact.version if isinstance(fact, Local) else ""
        if isinstance(fact, Source):
            self.hosts.add(host_of(fact.address))
            if not fact.serves:
                self.nameless.append(name_of(fact.address))
        for name in fact.serves:
            is_glob = "*" in name and isinstance(fact, Source)
            table = self._by_glob if is_glob else self._by_name
            table.setdefault(Release(registry.name, registry.normalise(name), version), fact)

    def of(self, release: Release) -> Source | Local | None:
        """The source or local folder that serves a release; None for the public registry."""
        key = release.registry, release.name
        if fact := self._by_name.get(release) or self._by_name.get(Release(*key, "")):
            return fact
        if key in self._built_in and key not in self._wanted:
            return Local("the language itself")
        for (registry, glob, _), fact in self._by_glob.items():
            if registry == release.registry and fnmatchcase(release.name, glob):
                return fact
        return None


def in_words(origin: Source | Local) -> str:
    """An origin as the log names it."""
    return LOCAL if isinstance(origin, Local) else name_of(origin.address)
