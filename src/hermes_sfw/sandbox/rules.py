"""What a contained command may do with each path. The rule nearest to a path decides."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from enum import IntEnum
from functools import cache, lru_cache


class Level(IntEnum):
    """How much may be done with a path and all below it."""

    NONE = 0
    READ = 1
    WRITE = 2


def is_within(path: str, folder: str) -> bool:
    """Whether `path` is `folder`, or lies below it."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


@lru_cache(maxsize=4096)
def parents(path: str) -> tuple[str, ...]:
    """The folders above an absolute path, the nearest first. pathlib is slow to import."""
    found = []
    while (above := os.path.dirname(path)) != path:  # the top may be spelled `//`
        found.append(above)
        path = above
    return tuple(found)


def real(paths: Iterable[str]) -> list[str]:
    """These paths without links and without repeats."""
    real_folder = cache(os.path.realpath)  # most of the paths share a few folders

    def resolved(path: str) -> str:
        folder, name = os.path.split(path)
        inside = os.path.join(real_folder(folder), name)
        is_real = name not in ("", ".", "..") and not os.path.islink(inside)
        return inside if is_real else os.path.realpath(path)

    return list(dict.fromkeys(resolved(path) for path in paths if "\0" not in path))


def links_on_the_way(paths: Iterable[str]) -> dict[str, str]:
    """Each link that is followed on the way to one of these paths, with its target."""
    links: dict[str, str] = {}
    pending, seen = list(paths), set[str]()
    while pending:
        path = pending.pop().rstrip("/")
        for step in {path, *parents(path)} - seen:
            seen.add(step)
            if os.path.islink(step):
                folder = os.path.realpath(os.path.dirname(step))
                links[os.path.join(folder, os.path.basename(step))] = target = os.readlink(step)
                pending.append(os.path.join(folder, target))
    return links


class PathRules(dict[str, Level]):
    """Levels by real, absolute path. With no rule above it, a path is closed."""

    def level(self, path: str) -> Level:
        """What may be done with a path."""
        return next((self[each] for each in (path, *parents(path)) if each in self), Level.NONE)

    def narrow_to(self, other: PathRules) -> None:
        """Take away all that `other` does not allow."""
        lowest = {path: min(self.level(path), other.level(path)) for path in (*self, *other)}
        for path in sorted(lowest):  # a folder comes before its entries
            if self.level(path) != lowest[path]:
                self[path] = lowest[path]

    def takes_new_entries(self, folder: str) -> bool:
        """Whether `grants` lets something be created directly in this folder."""
        inside = [level for path, level in self.items() if is_within(path, folder)]
        return min([self.level(folder), *inside]) is Level.WRITE

    def grants(self) -> Iterator[tuple[str, Level]]:
        """The same rules as grants alone, each of which holds for all below its path.

        A folder with something protected in it cannot be granted whole, so its present entries are.
        """
        lowest: dict[str, Level] = {}
        leads_to_rules: dict[str, set[str]] = {}
        for path, level in self.items():
            for child, folder in zip((path, *parents(path)), parents(path), strict=False):
                lowest[folder] = min(level, lowest.get(folder, level))
                leads_to_rules.setdefault(folder, set()).add(child)

        pending = [("/", Level.NONE, Level.NONE)]
        while pending:
            path, inherited, granted = pending.pop()
            level = self.get(path, inherited)
            whole = min(level, lowest.get(path, level))
            if whole > granted:
                yield path, whole
            children = _entries(path) if whole < level else set()
            children |= leads_to_rules.get(path, set())
            pending += [(child, level, max(whole, granted)) for child in children]


def _entries(folder: str) -> set[str]:
    """A link is left out: the rule for its target decides."""
    with suppress(OSError), os.scandir(folder) as entries:
        return {entry.path for entry in entries if not entry.is_symlink()}
    return set()
