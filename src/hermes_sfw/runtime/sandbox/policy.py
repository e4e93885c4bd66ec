"""Turns a mode, and what one install needs, into the rules of its sandbox."""

from __future__ import annotations

import os
import pwd
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from glob import escape, glob
from typing import NamedTuple

from ...ecosystems import files
from . import places
from .rules import Level, Rules, is_within, parents


class Needs(NamedTuple):
    """What one install has to reach, as absolute paths."""

    projects: Sequence[str] = ()  # it adds entries to these, so they may be a home
    writes: Sequence[str] = ()  # caches, environments, local packages
    reads: Sequence[str] = ()
    own: Sequence[str] = ()  # our isolated caches
    logins: Sequence[str] = ()  # those of places.GIT_LOGINS and HOST_LOGINS that it may read
    allowed: Sequence[str] = ()  # the user's `sandbox_allow`, which outranks everything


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
        self.strict, self._env = strict, env
        self.homes = _real([*homes, *_home_in_passwd()])
        self.rules = Rules()
        self.by_mount = Rules()  # more rules, which hold only where there are mounts
        self._wanted: list[str] = []  # the folders that it is to write in
        self._kept: set[str] = set()  # the paths that no need of the install opens
        self._hermes_homes = _real([hermes_home, *self._in_homes([".hermes"], if_there=True)])

        self._protect(needs)
        self._grant(needs)
        # A manager lists the folder that it starts in.
        self.unlisted = [home for home in self.homes if strict and home not in _real(needs.writes)]
        # Where mounts can protect what is inside, these are granted whole.
        self.opened = [
            path for path in _real(needs.projects) if self.rules.level(path) is Level.WRITE
        ]
        if strict:
            self._guard_projects(needs)
        else:
            self.opened += self._in_homes(places.SHARED_FOLDERS)
        for path in _real(needs.allowed):
            for rules in (self.rules, self.by_mount):
                for inner in [each for each in rules if is_within(each, path)]:
                    del rules[inner]
            self.rules[path] = Level.WRITE

    def _in_homes(self, names: Iterable[str], if_there: bool = False) -> list[str]:
        paths = [f"{home}/{name}" for name in names for home in self.homes]
        for variable, start in (("XDG_CONFIG_HOME", ".config"), ("XDG_DATA_HOME", ".local/share")):
            if os.path.isabs(moved := self._env.get(variable, "")):
                paths += [moved + n.removeprefix(start) for n in names if n.startswith(start)]
        return _real(path for path in paths if not if_there or os.path.exists(path))

    def _protect(self, needs: Needs) -> None:
        start_up = self._in_homes(
            [*places.START_UP_FILES, *_for_this_system(places.START_UP_FOLDERS)]
        )
        start_up += filter(os.path.exists, _real(places.SYSTEM_START_UP))
        logins = [
            name for name in places.GIT_LOGINS + places.HOST_LOGINS if name not in needs.logins
        ]
        secrets = self._in_homes([*places.CREDENTIALS, *logins], if_there=True)
        secrets += [*self._in_homes([".ssh"]), *self._named_by_variables(), *self._hermes_homes]
        secrets += filter(os.path.exists, _real(places.SOCKETS))
        secrets += _linked_from(secrets)
        if os.geteuid() == 0 and sys.platform == "linux":  # root owns the disks, and the kernel
            start_up += ["/proc", "/sys"]
            secrets += _real([*filter(os.path.exists, places.ROOTS_SECRETS), *_disks()])
            secrets += _real([*glob("/etc/ssh/*_key"), *glob("/home/*/.ssh")])
        # A variable or a link that leads to a home must not hide all of it.
        secrets = [
            path for path in secrets if not self._holds_a_home(path) or path in self._hermes_homes
        ]

        self.rules.update(dict.fromkeys(self.homes, Level.NONE if self.strict else Level.WRITE))
        readable = self._in_homes([*places.SETTINGS, *needs.logins], if_there=True)
        for path in start_up:
            is_hidden = self.rules.level(path) is Level.NONE and path not in readable
            self.rules[path] = Level.NONE if is_hidden else Level.READ
        self.rules.update(dict.fromkeys([*secrets, *self._temporary_secrets()], Level.NONE))
        self._kept = {*start_up, *secrets} - set(self.homes)

        sourced = self._in_homes(places.START_UP_IN_TOOLCHAINS, if_there=True)
        self.by_mount.update(dict.fromkeys(sourced, Level.READ))
        tokens = self._in_homes(places.CREDENTIALS_IN_CACHES, if_there=True)
        self.by_mount.update(dict.fromkeys(tokens, Level.NONE))

    def _holds_a_home(self, path: str) -> bool:
        return any(is_within(home, path) for home in self.homes)

    def _named_by_variables(self) -> list[str]:
        values = (
            self._env.get(name, "").removeprefix("unix://") for name in places.CREDENTIAL_VARIABLES
        )
        paths = (path for value in values for path in value.split(":"))
        return _real(path for path in paths if os.path.isabs(path) and os.path.exists(path))

    def _temporary_secrets(self) -> Iterator[str]:
        """A name that is not there yet is among them, so that no later entry is granted."""
        for folder in _real(
            filter(None, ["/tmp", self._env.get("TMPDIR"), os.environ.get("TMPDIR")])
        ):
            names = [name for name in files.names(folder) if name.startswith(places.TEMPORARY)]
            paths = (f"{folder}/{name}" for name in ("hermes-later", *names))
            yield from (
                path for path in paths if path not in self.homes and not os.path.islink(path)
            )

    def _grant(self, needs: Needs) -> None:
        usual = [*places.CACHES, *_for_this_system(places.MAC_CACHES)]
        usual += [] if self.strict else places.USERS_PROGRAMS
        self._wanted = _real(f"{self.homes[0]}/{name}" for name in usual)
        self._wanted += [*_real(needs.own), *filter(self._may_be_named, _real(needs.writes))]
        self._raise([*_real(needs.projects), *self._wanted], Level.WRITE)
        self._wanted += _real(needs.allowed)

        readable = self._in_homes(
            [*places.TOOLCHAINS, *places.SETTINGS, *needs.logins], if_there=True
        )
        self._raise([*readable, *filter(self._may_be_named, _real(needs.reads))], Level.READ)

    def _may_be_named(self, path: str) -> bool:
        """A project's files can name any path, and an earlier install may have written them."""
        for hermes_home in self._hermes_homes:
            first = os.path.relpath(path, hermes_home).partition("/")[0]
            if first in places.HERMES_OWN or (
                first != ".." and os.path.isfile(f"{hermes_home}/{first}")
            ):
                return False
        return not self._holds_a_home(path)

    def _raise(self, paths: Iterable[str], level: Level) -> None:
        """Open these paths, unless they are protected. A part of Hermes's home may be opened."""
        closed = self._kept - set(self._hermes_homes) - set(_real(places.SYSTEM_START_UP))
        for path in paths:
            is_kept = path in self._kept or not closed.isdisjoint(parents(path))
            if self.rules.level(path) < level and not is_kept:
                self.rules[path] = level

    def _guard_projects(self, needs: Needs) -> None:
        for project in _real(needs.projects):
            for path in _real(_dotenv_files(project)):
                self.by_mount[path] = Level.NONE
            if repository := files.nearest(project, ".git"):
                if self.rules.level(path := os.path.realpath(repository)) is Level.WRITE:
                    self.by_mount[path] = Level.READ
                else:
                    self.rules[path] = Level.READ

    def keys(self) -> list[str]:
        """The real keys that get a decoy in their place."""
        patterns = [f"{escape(home)}/{name}" for home in self.homes for name in places.DECOYS]
        patterns += [
            f"{escape(h)}/{name}" for h in self._hermes_homes for name in places.HERMES_DECOYS
        ]
        found = _real(path for each in patterns for path in glob(each) if not path.endswith(".pub"))
        return [p for p in found if os.path.isfile(p) and self.rules.level(p) is Level.NONE]

    def missing_folders(self) -> list[str]:
        """The folders that have to be there beforehand: to be written in, or to be mounted over."""
        to_write = [
            path
            for path in self._wanted
            if self.rules.level(path) is Level.WRITE
            and not self.rules.takes_new_entries(next(filter(os.path.exists, parents(path))))
        ]
        names = [".ssh", *_for_this_system(places.START_UP_FOLDERS)]
        to_cover = [
            path
            for path in _real(f"{self.homes[0]}/{name}" for name in names)
            if any(is_within(path, folder) for folder in self.opened)
        ]
        return [path for path in (*to_write, *to_cover) if not os.path.lexists(path)]

    def exposed_files(self) -> list[str]:
        """The start-up files that an install in a home could create: no mount covers them."""
        paths = (path for path in self._in_homes(places.START_UP_FILES) if path in self.rules)
        return [p for p in paths if os.path.dirname(p) in self.opened and not os.path.lexists(p)]


def _real(paths: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(os.path.realpath(path) for path in paths if "\0" not in path))


def _home_in_passwd() -> list[str]:
    try:
        home = pwd.getpwuid(os.geteuid()).pw_dir
    except KeyError:
        return []
    return [home] if os.path.isdir(home) and home != "/" else []


def _for_this_system(names: Iterable[str]) -> list[str]:
    return [name for name in names if sys.platform == "darwin" or not name.startswith("Library/")]


def _linked_from(folders: Iterable[str]) -> list[str]:
    """The files elsewhere that links in these folders lead to, as with a dotfiles repository."""
    entries = (path for folder in folders for path in files.children(folder)[:200])
    links = (path for path in entries if os.path.islink(path) and os.path.isfile(path))
    return _real(path for path in links if not os.access(path, os.X_OK))


def _disks() -> list[str]:
    with os.scandir("/dev") as entries:
        return [
            each.path for each in entries if stat.S_ISBLK(each.stat(follow_symlinks=False).st_mode)
        ]


def _dotenv_files(project: str) -> list[str]:
    """Those in the project and two levels below it, apart from what packages have brought."""
    found: list[str] = []
    level = [project]
    for _ in range(3):
        entries = [path for folder in level for path in files.children(folder)]
        named = (path for path in entries if f"{os.path.basename(path)}.".startswith(".env."))
        found += filter(os.path.isfile, named)
        level = [
            p for p in entries if "/." not in p[len(project) :] and not p.endswith("/node_modules")
        ]
    return found
