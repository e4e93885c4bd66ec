"""Turns what a command needs into the rules of its ring. What no rule opens is closed."""

from __future__ import annotations

import os
import re
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from enum import Enum
from fnmatch import translate
from glob import glob
from itertools import chain, islice
from typing import NamedTuple

from ..managers import files
from . import places
from .homes import Homes
from .rules import Level, PathRules, links_on_the_way, parents, real

_MAX_FOLDERS = 20_000  # of the projects. Those that are not searched for keys cannot be read.
_is_needed = re.compile("|".join(map(translate, places.HIDDEN_BUT_NEEDED))).match
_is_a_key = re.compile("|".join(map(translate, places.KEYS_IN_A_PROJECT))).match


class Who(Enum):
    """Whose code runs in a ring."""

    MANAGER = "the outer ring, for a manager and the project's own scripts"
    COMPILER = "the outer ring less its secrets, for cargo, which runs its dependencies' code"
    DEPENDENCY = "the inner ring"


class Needs(NamedTuple):
    """What one command has to reach, as absolute paths."""

    reads: Sequence[str] = ()
    writes: Sequence[str] = ()  # a folder among them that is missing is made for it
    sources: Sequence[str] = ()  # projects, which the inner ring reads without their keys
    secrets: Sequence[str] = ()  # files that it must not read, wherever they lie
    build_caches: Sequence[str] = ()  # more names in the folder of caches that it may have
    allowed: Sequence[str] = ()  # the user's `sandbox_allow`, which outranks all else
    tracked: Sequence[str] = ()  # hidden files of a project that it can read in .git anyway


class Ring:
    """The rules for one command.

    `keeps_links` is for a manager that makes hard links, which cannot cross from mount to mount.
    """

    def __init__(
        self, who: Who, homes: Homes, needs: Needs, strict: bool = False, keeps_links: bool = False
    ) -> None:
        self.who, self.homes, self.strict = who, homes, strict
        self.has_foreign_code = who is not Who.MANAGER
        self.only_relay = strict or who is Who.DEPENDENCY
        self.has_own_root = self.has_foreign_code or not keeps_links
        self.rules = PathRules(dict.fromkeys(homes.closed, Level.NONE))
        self.links: dict[str, str] = {}  # those on the way to what it has, each with its target
        self.shared_cache = homes.cache if self.has_foreign_code else ""

        self.grant([*needs.writes, *self._usual_writes()], Level.WRITE)
        self.grant(self._usual_reads(), Level.READ)
        self._close(filter(os.path.exists, [*places.IN_THE_SYSTEM, *_only_for_root()]))
        if self.shared_cache:
            self._share_cache(needs)
        self.grant([*needs.sources, *needs.reads], Level.READ)
        if who is Who.DEPENDENCY:
            self._hide_keys(needs)
        elif who is Who.MANAGER:  # it could add no file beside a closed folder
            self.open(path for path, level in self.rules.items() if level is Level.WRITE)
        self.open(real(needs.allowed))
        # Landlock lists no folder that holds a closed entry, unless it lies in one of these.
        projects = [path for path in real(needs.sources) if self.rules.level(path)]
        self.listed = ["/"] if who is Who.MANAGER else projects
        self.links.update(links_on_the_way([*needs.allowed, *homes.in_own([""]), *homes.keys()]))

    def grant(self, paths: Iterable[str], level: Level) -> None:
        """Give it at least so much of each path, unless that is a closed folder."""
        paths = list(dict.fromkeys(paths))
        self.links.update(links_on_the_way(paths))
        for path in real(paths):
            if path not in self.homes.closed and self.rules.level(path) < level:
                self.rules[path] = level

    def _close(self, paths: Iterable[str]) -> None:
        """Inside a folder that it writes, nothing is closed: no file could be added beside it."""
        for path in real(paths):
            if self.rules.level(path) is Level.READ and path != os.devnull:
                self.rules[path] = Level.NONE

    def open(self, folders: Iterable[str]) -> None:
        """Let it write these real folders whole, whatever was ruled for their entries."""
        opened = set(folders)
        for path in [each for each in self.rules if not opened.isdisjoint(parents(each))]:
            del self.rules[path]
        self.rules.update(dict.fromkeys(opened, Level.WRITE))

    def _usual_reads(self) -> Iterator[str]:
        yield from filter(os.path.exists, places.SYSTEM)
        for folder in files.children("/opt"):
            if any(os.path.isdir(f"{folder}/{part}") for part in ("bin", "lib", "include")):
                yield folder
        yield from self.homes.in_each(places.TOOLCHAINS)
        of_hermes = (
            f"{h}/{name}" for h in self.homes.of_hermes for name in places.HERMES_TOOLCHAINS
        )
        yield from filter(os.path.isdir, of_hermes)

    def _usual_writes(self) -> Iterator[str]:
        is_outer = self.who is not Who.DEPENDENCY
        for name in (*places.DEVICES, *(places.TERMINALS if is_outer else ())):
            yield from glob(f"/dev/{name}")
        yield from filter(os.path.exists, places.DATABASES if is_outer else ())
        if self.has_foreign_code:
            yield from self.homes.in_own(places.BUILD_CACHES)
        else:
            names = [*places.CACHES, *places.BUILD_CACHES, *chain(*places.HOMES.values())]
            names.remove(".cargo")  # it holds a token
            yield from filter(os.path.exists, self.homes.in_own(names))
            yield self.homes.cache

    def _share_cache(self, needs: Needs) -> None:
        """It gets the folder of caches, less the entries that are other programs'."""
        cache, own = self.shared_cache, {*places.BUILD_CACHES_IN_CACHE, *needs.build_caches}
        own -= set(places.OTHERS_CACHES)
        self.grant([cache], Level.WRITE)
        for name in {*files.names(cache), *places.OTHERS_CACHES} - own:
            if not os.path.islink(path := f"{cache}/{name}"):
                self.rules.setdefault(path, Level.NONE)
        for path in (f"{cache}/{name}" for name in own):
            if not os.path.islink(path):  # a script could have made it, to lead anywhere
                self.rules[path] = Level.WRITE

    def _hide_keys(self, needs: Needs) -> None:
        granted = (path for path, level in self.rules.items() if level is Level.READ)
        system = real(places.SYSTEM)
        tops = [path for path in granted if path not in system]
        self._close(p for top in tops for p in files.children(top) if "/.env" in p[len(top) :])
        self._close(filter(os.path.isfile, (f"{top}/etc/npmrc" for top in tops)))
        tokens = (*needs.secrets, *self.homes.keys())
        self._close(filter(os.path.exists, tokens))
        needed = set(real(needs.reads)) - set(real(needs.secrets))
        self._close(p for p in self._keys_in(real(needs.sources)) if p not in needed)
        plain = (p for p in needs.tracked if os.path.isfile(p) and not os.path.islink(p))
        self.grant((p for p in plain if not _may_hold_a_key(os.path.basename(p))), Level.READ)

    def _keys_in(self, projects: Iterable[str]) -> Iterator[str]:
        folders = [each for each in projects if self.rules.level(each) is Level.READ]
        for folder in islice(folders, _MAX_FOLDERS):  # the list grows on the way
            with suppress(OSError), os.scandir(folder) as entries:
                for entry in entries:
                    is_hidden = entry.name[0] == "." and not _is_needed(entry.name)
                    if entry.is_symlink():
                        if entry.name.startswith(".env") and entry.is_file():
                            yield entry.path
                    elif is_hidden or (entry.is_file() and _is_a_key(entry.name)):
                        yield entry.path
                    elif entry.is_dir() and self._has_to_be_searched(entry.path):
                        folders.append(entry.path)
        yield from folders[_MAX_FOLDERS:]

    def _has_to_be_searched(self, folder: str) -> bool:
        """What packages have brought is not the user's, and is often most of a project."""
        is_brought = folder.endswith(("/node_modules", "/site-packages", "/.yarn", "/__pycache__"))
        return not is_brought and self.rules.level(folder) is Level.READ

    def keys(self) -> list[str]:
        """The real keys that it cannot read, which get a decoy in their place."""
        return [path for path in real(self.homes.keys()) if self.rules.level(path) is Level.NONE]

    def missing_folders(self) -> list[str]:
        """The folders that have to be there beforehand: to be written in, or to be mounted over."""
        return [
            path
            for path, level in self.rules.items()
            if level is Level.WRITE or os.path.dirname(path) == self.shared_cache
            if not os.path.lexists(path)
        ]


def _may_hold_a_key(name: str) -> bool:
    is_an_example = name.endswith((".example", ".sample", ".template"))
    return bool(_is_a_key(name) or name.startswith(places.HIDDEN_KEYS)) and not is_an_example


def _only_for_root() -> Iterator[str]:
    """Where root's ring would otherwise read more of the system than any user can."""
    folders = ["/etc"] if os.geteuid() == 0 else []
    for folder in folders:  # it grows on the way
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in (each for each in entries if not each.is_symlink()):
                if not entry.stat().st_mode & stat.S_IROTH:
                    yield entry.path
                elif entry.is_dir() and folder.count("/") < 3:
                    folders.append(entry.path)
