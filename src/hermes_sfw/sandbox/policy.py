"""Turns a mode, and what one install needs, into the rules of its sandbox.

From the highest rank to the lowest:

1. the user's `sandbox_allow`;
2. keys and start-up files, which stay protected whatever the install needs;
3. what the install needs, which can lie in Hermes's home or, with `strict`, in the user's;
4. Hermes's home, the temporary folders and, with `strict`, the user's home, which are closed;
5. everything else, which is open.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from ..managers import files
from . import places
from .protected import Protected, for_this_system, real
from .rules import Level, PathRules, is_within, parents

_MAX_FOLDERS = 2000  # on each level of a project, that are searched for `.env` files
_NOT_SEARCHED = ("node_modules", ".git", ".venv", ".cache", "site-packages", "target")
_OF_HERMES = ("plugins", "hooks", "cron", "skills")  # it would run what appeared in these
_REQUIREMENTS = (".txt", ".in")


class Needs(NamedTuple):
    """What one install has to reach, as absolute paths."""

    projects: Sequence[str] = ()  # it adds entries to these, so they may be a home
    writes: Sequence[str] = ()  # caches and environments
    reads: Sequence[str] = ()
    # These two come from the project's files, which an earlier install may have written.
    named_writes: Sequence[str] = ()
    named_reads: Sequence[str] = ()
    typed: Sequence[str] = ()  # where the command starts, and the paths on its command line
    logins: Sequence[str] = ()  # those of places.GIT_LOGINS and HOST_LOGINS that it may read
    allowed: Sequence[str] = ()  # the user's `sandbox_allow`


class Policy:
    """The rules for one install. `homes` are the user's, the command's own first."""

    def __init__(
        self,
        strict: bool,
        homes: Sequence[str],
        hermes_home: str,
        env: Mapping[str, str],
        needs: Needs,
    ) -> None:
        self.strict = strict
        self._found = found = Protected(homes, hermes_home, env, needs.logins)
        self._typed, self._skills = real(needs.typed), found.in_hermes_homes(["skills"])
        self._own_skills = [skill for path in self._typed for skill in self._skill_around(path)]
        self._projects = self._own_projects(needs.projects, needs.named_writes)
        self._linked = self._link_targets(needs)
        self._settings = found.in_homes([*places.SETTINGS, *needs.logins], if_there=True)
        self._wanted = self._folders_to_write(needs)
        self.rules = PathRules()
        self.by_mount = PathRules()  # more rules, which hold only where there are mounts

        self._protect()
        self._grant([*self._projects, *self._wanted], Level.WRITE)
        readable = [*self._settings, *found.in_homes(places.TOOLCHAINS, if_there=True)]
        readable += self._narrow(found.in_hermes_homes(places.HERMES_TOOLCHAINS), ())
        readable += self._narrow(needs.reads, needs.named_reads)
        readable += filter(self._is_a_skills_requirements, real(needs.named_reads))
        self._grant(readable, Level.READ)
        if strict:
            self._guard_projects()
        self._allow(real(needs.allowed))
        self.rules.pop(os.devnull, None)  # people link files to it that they want to stay empty

        # Where there are mounts to protect what is inside, these take new entries.
        self.growing = [path for path in self._projects if self.rules.level(path) is Level.WRITE]
        self.growing += [] if strict else found.in_homes(places.SHARED_FOLDERS)
        # The names in these are hidden too, unless the manager starts there and lists them.
        self.unlisted = [home for home in found.homes if strict and home not in real(needs.writes)]

    def _folders_to_write(self, needs: Needs) -> list[str]:
        usual = [*places.CACHES, *for_this_system(places.MAC_CACHES)]
        usual += [] if self.strict else places.USERS_PROGRAMS
        in_home = real(f"{self._found.homes[0]}/{name}" for name in usual)
        return in_home + self._narrow(needs.writes, needs.named_writes)

    def _narrow(self, paths: Iterable[str], named: Iterable[str]) -> list[str]:
        """No need opens a whole home. Of Hermes's, a project's files open only their own skill."""
        closed = set(self._found.of_hermes)
        harmless = [
            path
            for path in real(named)
            if closed.isdisjoint((path, *parents(path))) or _is_in_any(path, self._own_skills)
        ]
        return [path for path in (*real(paths), *harmless) if not self._found.holds_a_home(path)]

    def _own_projects(self, projects: Iterable[str], named: Iterable[str]) -> list[str]:
        """A line such as `-e ../other` makes no project of another skill or of a plugin."""
        own = real(path for path in self._found.hermes_own if not path.endswith("/profiles"))
        chosen = [*self._own_skills, *(path for path in self._typed if _is_below(path, own))]
        foreign = {
            path
            for path in real(named)
            if _is_below(path, own)
            and not any(is_within(path, each) or is_within(each, path) for each in chosen)
        }
        return [path for path in real(projects) if path not in foreign]

    def _skill_around(self, path: str) -> list[str]:
        """The folder of the skill that holds a path, if one does."""
        folders = [p for p in (path, *parents(path)) if _is_below(p, self._skills)]
        described = [folder for folder in folders if os.path.isfile(f"{folder}/SKILL.md")]
        return (described or list(filter(os.path.isdir, folders)))[:1]

    def _is_a_skills_requirements(self, path: str) -> bool:
        return path.endswith(_REQUIREMENTS) and _is_below(path, self._skills)

    def _link_targets(self, needs: Needs) -> dict[str, Level]:
        """What links in protected folders lead to, as with a dotfiles folder, and its level.

        A link to a folder that holds the project or a toolchain is a shortcut, and does not count.
        """
        allowed = real(needs.allowed)
        keys = (t for link, t in self._found.linked_keys.items() if not _is_in_any(link, allowed))
        levels = dict.fromkeys(self._found.linked_start_up, Level.READ)
        levels.update(dict.fromkeys(keys, Level.NONE))
        needed = {*self._projects, *filter(os.path.isdir, needs.reads)}
        needed.update(folder for path in list(needed) for folder in parents(path))
        return {path: level for path, level in levels.items() if path not in needed}

    def _protect(self) -> None:
        found, rules = self._found, self.rules
        rules.update(dict.fromkeys(found.homes, Level.NONE if self.strict else Level.WRITE))
        for path in found.start_up:
            self._restrict(path, Level.READ)
        rules.update(dict.fromkeys([*found.secrets, *found.temporary()], Level.NONE))

        # A rule for a path in one of these would keep the manager from adding files beside it.
        in_use = [path for path in self._projects if not found.holds_a_home(path)]
        in_use += found.in_homes([".cache"])
        for path, level in (self._linked | dict.fromkeys(found.named, Level.NONE)).items():
            if _is_in_any(path, in_use):
                self.by_mount[path] = level
            else:
                self._restrict(path, level)
        sourced = found.in_homes(places.START_UP_IN_TOOLCHAINS, if_there=True)
        self.by_mount.update(dict.fromkeys(sourced, Level.READ))
        tokens = found.in_homes(places.CREDENTIALS_IN_CACHES, if_there=True)
        self.by_mount.update(dict.fromkeys(tokens, Level.NONE))

    def _restrict(self, path: str, level: Level) -> None:
        """What is hidden stays so, unless it holds the managers' settings."""
        is_hidden = self.rules.level(path) is Level.NONE and path not in self._settings
        self.rules[path] = Level.NONE if is_hidden else level

    def _grant(self, paths: Iterable[str], level: Level) -> None:
        found = self._found
        protected = {*found.start_up, *self._linked, *found.secrets, *found.named}
        closed = protected - {*found.of_hermes, *found.system}  # those may hold needs
        protected -= set(found.in_hermes_homes(places.HERMES_PROJECTS)) & set(self._projects)
        protected.update(found.hermes_own)
        for path in paths:
            if self.rules.level(path) < level and path not in protected:
                if closed.isdisjoint(parents(path)):
                    self.rules[path] = level

    def _guard_projects(self) -> None:
        for project in self._projects:
            self.by_mount.update(dict.fromkeys(real(_dotenv_files(project)), Level.NONE))
            for repository in real(filter(None, [files.nearest(project, ".git")])):
                is_writable = self.rules.level(repository) is Level.WRITE
                (self.by_mount if is_writable else self.rules)[repository] = Level.READ

    def _allow(self, paths: Sequence[str]) -> None:
        for path in paths:
            for rules in (self.rules, self.by_mount):
                for inner in [each for each in rules if is_within(each, path)]:
                    del rules[inner]
            self.rules[path] = Level.WRITE
        self._wanted += paths

    def holds_a_home(self, path: str) -> bool:
        """Whether this is one of the user's homes, or a folder above one."""
        return self._found.holds_a_home(os.path.realpath(path))

    def keys(self) -> list[str]:
        """The real keys that get a decoy in their place."""
        return [path for path in self._found.decoyed() if self.rules.level(path) is Level.NONE]

    def fixed(self) -> list[str]:
        """The links and folders that lead to something protected, and so must not be moved."""
        protected = [path for path, level in self.rules.items() if level < Level.WRITE]
        ways = {folder for path in (*protected, *self._found.links) for folder in parents(path)}
        inside = (path for path in ways.union(self._found.links) if self.can_grow_around(path))
        return sorted(filter(os.path.lexists, inside))

    def can_grow_around(self, path: str) -> bool:
        """Whether only mounts protect this path, where there are any."""
        return not set(self.growing).isdisjoint(parents(path))

    def missing_folders(self) -> list[str]:
        """The folders that have to be there beforehand: to be written in, or to be mounted over."""
        to_write = [
            path
            for path in self._wanted
            if not os.path.lexists(path)
            and self.rules.level(path) is Level.WRITE
            and not self.rules.takes_new_entries(next(filter(os.path.exists, parents(path))))
        ]
        names = [".ssh", *for_this_system(places.START_UP_FOLDERS)]
        to_cover = self._found.in_own_home(names)
        to_cover += [path for path in self._found.secrets if os.path.basename(path) in _OF_HERMES]
        covered = (path for path in to_cover if self.can_grow_around(path))
        return to_write + [path for path in covered if not os.path.lexists(path)]

    def missing_start_up_files(self) -> list[str]:
        """Those that are not there yet, and that no mount can therefore cover."""
        found = self._found
        hermess = (f"{h}/{name}" for h in found.hermes_homes for name in places.HERMES_START_UP)
        paths = (path for path in real([*found.start_up_files, *hermess]) if path in self.rules)
        return [path for path in paths if not os.path.lexists(path)]


def _is_in_any(path: str, folders: Iterable[str]) -> bool:
    return any(is_within(path, folder) for folder in folders)


def _is_below(path: str, folders: Iterable[str]) -> bool:
    return not set(folders).isdisjoint(parents(path))


def _dotenv_files(project: str) -> list[str]:
    """Those in the project and four levels below it, apart from what packages have brought."""
    found: list[str] = []
    level = [project]
    for _ in range(5):
        entries = [path for folder in level[:_MAX_FOLDERS] for path in files.children(folder)]
        named = (path for path in entries if f"{os.path.basename(path)}.".startswith(".env."))
        found += filter(os.path.isfile, named)
        inner = (path for path in entries if os.path.basename(path) not in _NOT_SEARCHED)
        level = list(filter(os.path.isdir, inner))
    return found
