"""May this release pass the relay? The rules for one run, the same for every manager."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import chain

from ..config import SFWConfig
from ..managers import REGISTRIES
from ..managers.model import Operation, Package, Release
from ..managers.names import plain_version
from ..result import Finding
from . import rules
from .locks import key


def matches(globs: Iterable[str], name: str) -> bool:
    """Whether a name is among these. `@scope` stands for every package in that scope."""
    whole = (f"{glob}/*" if re.fullmatch("@[^/]+", glob) else glob for glob in globs)
    return any(fnmatchcase(key(name), key(glob)) for glob in whole)


def overrules(allowed: Iterable[str], finding: Finding) -> bool:
    """Whether the user has said yes to the package in a finding."""
    pairs = ([*re.split(r"(?<=.)@", entry, maxsplit=1), ""] for entry in allowed)
    versions = {
        plain_version(v) for name, v, *_ in pairs if key(name) == key(finding.package or "")
    }
    return bool(versions & {"", plain_version(finding.version or "")})


def _plain(releases: Iterable[Release]) -> set[Release]:
    return {each._replace(version=plain_version(each.version)) for each in releases}


@dataclass
class Admission:
    """A release with no version stands for its package. What takes no argument is called once."""

    config: SFWConfig
    allowed: Collection[str] = ()  # what `/sfw allow` has lifted
    locked: Collection[str] = ()  # the names that were blocked as malware
    added: dict[Release, str] = field(default_factory=dict)  # by name, with any exact version
    own_cache: Collection[str] = ()  # the registries whose indexes are cached only behind us
    own_store: Collection[str] = ()  # those whose archives a manager takes from its own store
    known_bad: Callable[[], Mapping[Release, Finding]] = dict  # what earlier runs found
    chosen: Callable[[], Iterable[Release]] = tuple  # what is locked, pinned or installed already
    chosen_nearby: Callable[[], Iterable[Release]] = tuple  # what lock files in subfolders name
    held_nearby: Callable[[], Iterable[Release]] = tuple  # that, and what is installed there
    private_scopes: Callable[[], Collection[str]] = tuple  # globs
    # An archive whose code may run at once waits for sfw's answer, unless it has passed before.
    runs_at_once: bool = False  # that holds for all of them
    own_scripts: set[object] = field(default_factory=set)  # and while this has a token of one
    builds_unseen: str = ""  # the registry of a manager that starts its builds without us
    build_tools: set[tuple[str, str]] = field(default_factory=set)  # by registry and name
    has_passed: Callable[[Release], bool] = lambda _: False
    now: float = field(default_factory=time.time)

    @property
    def release_age(self) -> float:
        """In seconds."""
        return self.config.min_release_age * 3600

    @property
    def name_age(self) -> float:
        """In seconds."""
        return self.config.min_name_age * 24 * 3600

    @cached_property
    def _chosen(self) -> set[Release]:
        return _plain(self.chosen())

    @cached_property
    def _chosen_nearby(self) -> set[Release]:
        return _plain(self.chosen_nearby())

    @cached_property
    def _held_nearby(self) -> set[Release]:
        return set(self.held_nearby())

    @cached_property
    def _known_bad(self) -> Mapping[Release, Finding]:
        return self.known_bad()

    @cached_property
    def _private(self) -> list[str]:
        return [*self.config.private_packages, *self.private_scopes()]

    @contextmanager
    def while_own_script_runs(self) -> Iterator[None]:
        """It may start another manager, and run what that one fetches."""
        self.own_scripts.add(script := object())
        try:
            yield
        finally:
            self.own_scripts.remove(script)

    def note_use_of(self, registry: str) -> None:
        """Only a build can have started a manager for another registry. It may last to the end."""
        if self.builds_unseen and registry not in ("", self.builds_unseen):
            self.own_scripts.add(registry)

    def is_private(self, release: Release) -> bool:
        """Whether its name must not leave the machine in a question of ours."""
        return matches(self._private, release.name)

    def objection(self, release: Release, package: Package) -> Finding | None:
        """Why this archive must never arrive, if it must not."""
        found = self._known_bad.get(release)
        if found and self.stops_code(found):
            return found._replace(package=package.name)
        return self.denial(release.registry, package)

    def stops_code(self, finding: Finding) -> bool:
        """Whether, with this finding, no code of a run may start."""
        if finding.verdict == "flagged":
            return self.config.flagged == "block" and not overrules(self.allowed, finding)
        return finding.kind in ("blocked", "firewall_error")

    def denial(self, registry: str, package: Package) -> Finding | None:
        """The finding for a release that the user's settings deny."""
        return rules.denial(self.config, REGISTRIES[registry], package)

    def objection_to_unchecked(
        self, release: Release, package: Package, why: str
    ) -> Finding | None:
        """Why a mirror's archive for which sfw has no answer must not arrive, if it must not."""
        if self.config.lockdown and key(release.name) in self.locked:
            cause = "its name is locked since it was blocked as malware"
        elif self.config.unchecked == "block" and not self.is_private(release):
            cause = "the user has set `unchecked: block`"
        else:
            return None
        return Finding("denied", *package[:2], f"sfw has no answer for it ({why}), and {cause}")

    def has_rules_for(self, release: Release) -> bool:
        """Whether anything may have to be left out of this package's index."""
        return (
            bool(self.release_age) or self.is_added_by_name(release) or self.hides_denied(release)
        )

    def hides_denied(self, release: Release) -> bool:
        """Whether a denied version has to be left out, since no archive would be requested."""
        return self.config.denies_something and release.registry in self.own_store

    def trusts_cached_index(self, registry: str, name: str) -> bool:
        """Whether a copy that the manager has can only be one that had nothing young."""
        return registry in self.own_cache and not self.is_added_by_name(Release(registry, name, ""))

    def is_aged(self, release: Release) -> bool:
        """Whether the release age applies to it."""
        is_spared = matches(self.config.min_release_age_exclude, release.name)
        return bool(self.release_age) and not (is_spared or self._is_allowed(release))

    def allow_as_part_of(self, release: Release, part: Release) -> None:
        """For this run, a yes to a release is a yes to a dependency that it pins."""
        if self._is_allowed(release):
            self.allowed = [*self.allowed, str(part)]

    def _is_allowed(self, release: Release) -> bool:
        return bool(self._allowed_versions(release) & {"", plain_version(release.version)})

    def must_wait(self, release: Release) -> bool:
        """Whether it is held for as long as it is young."""
        return self.is_aged(release) and not _plain([release]) <= self._chosen

    def is_chosen_nearby(self, release: Release) -> bool:
        """Whether an install that a script starts may have it from a lock file."""
        return _plain([release]) <= self._chosen_nearby

    def note_added_by(self, op: Operation) -> None:
        """Apply the name age to what a command asks for by name."""
        registry = op.grammar.registry
        self.added.update({registry.release(Package(w.name)): w.version for w in op.wanted})

    def is_added_by_name(self, release: Release) -> bool:
        """Whether the name age applies: the command names it, and the project lacks it."""
        if not self.name_age or release._replace(version="") not in self.added:
            return False
        if matches(self.config.min_release_age_exclude, release.name):
            return False
        chosen = chain(self._chosen, self._held_nearby if self.own_scripts else ())
        has_it = any(each[:2] == release[:2] for each in chosen)
        return not (has_it or self._allowed_versions(release))

    def _allowed_versions(self, release: Release) -> set[str]:
        """An empty one stands for all."""
        registry = REGISTRIES[release.registry]
        pairs = ([*re.split(r"(?<=.)@", entry, maxsplit=1), ""] for entry in self.allowed)
        return {
            plain_version(v) for name, v, *_ in pairs if registry.normalise(name) == release.name
        }
