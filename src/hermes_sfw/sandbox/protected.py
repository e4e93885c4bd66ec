"""Finds the keys, start-up files and other protected places on this machine."""

from __future__ import annotations

import os
import pwd
import re
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import translate
from functools import cache
from glob import escape, glob

from ..managers import files
from . import places
from .rules import is_within, parents

_LINK_DEPTH = 4  # levels of a protected folder that are searched for links
_MAX_DECOYS = 8  # for one pattern, since each takes descriptors; further keys are only hidden


class Protected:
    """The protected places for a user with these homes and variables. All are real paths."""

    def __init__(
        self, homes: Sequence[str], hermes_home: str, env: Mapping[str, str], logins: Sequence[str]
    ) -> None:
        self._env = env
        self.homes = real([*homes, *_home_in_passwd()])
        root = hermes_home.rpartition("/profiles/")[0] or hermes_home  # a profile's siblings too
        roots = [hermes_home, root, *self.in_homes([".hermes"], if_there=True)]
        profiles = (path for each in roots for path in files.children(f"{each}/profiles"))
        self.hermes_homes = real([*roots, *filter(os.path.isdir, profiles)])
        self.hermes_own = [path for home in self.hermes_homes for path in _own_entries(home)]
        self.of_hermes = self._of_hermes()

        folders = for_this_system(places.START_UP_FOLDERS)
        self.start_up_files = self._spelled(places.START_UP_FILES)
        if zsh := env.get("ZDOTDIR"):
            self.start_up_files += [f"{zsh}/{n}" for n in places.START_UP_FILES if n[1] == "z"]
        self.system = real(filter(os.path.exists, places.SYSTEM_START_UP))
        self.start_up = real([*self.start_up_files, *self.in_homes(folders), *self.system])
        self.linked_start_up = self._in_a_home(real(_links_in(self.in_homes(folders))))

        hidden = [name for name in places.GIT_LOGINS + places.HOST_LOGINS if name not in logins]
        stores = self.in_homes([*places.CREDENTIALS, *hidden], if_there=True)
        self.linked_keys = self._linked_keys(stores)
        self.secrets = [*stores, *self.in_homes([".ssh"])]
        self.secrets += self.in_homes(places.APPLICATIONS, if_there=True)
        self.secrets += filter(os.path.isfile, self.in_homes([".env"]))  # a folder is a venv
        self.secrets += self.of_hermes + self._sockets()
        if os.geteuid() == 0 and sys.platform == "linux":  # root owns the disks, and the kernel
            self.start_up += ["/proc", "/sys"]
            self.secrets += real(path for each in places.ROOTS_SECRETS for path in glob(each))
            self.secrets += real(_disks())
        self.named = self._named_by_variables()

        # A link is protected apart from its target, or it could be replaced.
        spelled = [*self.start_up_files, *self._spelled([*folders, ".ssh"])]
        self.links = [path for path in spelled if os.path.islink(path)]

    def _spelled(self, names: Sequence[str], homes: Sequence[str] = ()) -> list[str]:
        """The paths of these names in each home, where only the last part may be a link."""
        paths = [f"{home}/{name}" for name in names for home in homes or self.homes]
        for variable, start in (("XDG_CONFIG_HOME", ".config"), ("XDG_DATA_HOME", ".local/share")):
            if os.path.isabs(moved := self._env.get(variable, "")):
                paths += [moved + n.removeprefix(start) for n in names if n.startswith(start)]
        real_folder = cache(os.path.realpath)
        return [f"{real_folder(top)}/{name}" for top, name in map(os.path.split, paths)]

    def in_homes(self, names: Sequence[str], if_there: bool = False) -> list[str]:
        """The real paths of these names in each home."""
        return real(path for path in self._spelled(names) if not if_there or os.path.exists(path))

    def in_own_home(self, names: Sequence[str]) -> list[str]:
        """Their real paths in the command's own home, and where its variables move them."""
        return real(self._spelled(names, self.homes[:1]))

    def holds_a_home(self, path: str) -> bool:
        """Whether this is a home, or a folder above one."""
        return any(is_within(home, path) for home in self.homes)

    def _in_a_home(self, paths: Iterable[str]) -> list[str]:
        inside = (path for path in paths if any(is_within(path, home) for home in self.homes))
        return [path for path in inside if not self.holds_a_home(path)]

    def _linked_keys(self, stores: Iterable[str]) -> dict[str, str]:
        """The links that lead from the stores to keys elsewhere, each with its target."""
        of_hermes = [f"{home}/{name}" for home in self.hermes_homes for name in places.HERMES_KEYS]
        links = [*_links_in(stores), *filter(os.path.islink, of_hermes)]
        known = {*self.decoyed(), *real(of_hermes)}
        targets = {link: os.path.realpath(link) for link in links}
        return {link: to for link, to in targets.items() if self._may_be_a_key(to, to in known)}

    def _may_be_a_key(self, path: str, has_a_keys_name: bool) -> bool:
        """A program is none. Nor is what everyone can read outside a home, such as `/tmp`."""
        mode = _mode(path)
        if not mode or self.holds_a_home(path):
            return False
        is_public = mode & stat.S_IROTH
        if stat.S_ISREG(mode):
            if has_a_keys_name and mode & stat.S_IWUSR:  # what Nix keeps is read-only, and public
                return True
            if mode & stat.S_IXOTH:
                return False
            is_public = is_public and all(_mode(above) & stat.S_IXOTH for above in parents(path))
        return bool(self._in_a_home([path])) or not is_public

    def _of_hermes(self) -> list[str]:
        """Each of its homes, or of one that is the user's too, the entries that are its own."""
        apart = [path for path in self.hermes_homes if path not in self.homes]
        projects = (f"{h}/{name}" for h in self.hermes_homes for name in places.HERMES_PROJECTS)
        entries = (*self.hermes_own, *projects)
        return apart + real(path for path in entries if os.path.dirname(path) in self.homes)

    def in_hermes_homes(self, names: Sequence[str]) -> list[str]:
        """The real paths of those of these names that are in one of Hermes's homes."""
        paths = (f"{home}/{name}" for home in self.hermes_homes for name in names)
        return real(filter(os.path.exists, paths))

    def _sockets(self) -> list[str]:
        sessions = filter(None, [f"/run/user/{os.geteuid()}", self._env.get("XDG_RUNTIME_DIR")])
        own = [f"{folder}/{name}" for folder in sessions for name in places.SESSION_SOCKETS]
        return real(filter(os.path.exists, [*places.SOCKETS, *own]))

    def _named_by_variables(self) -> list[str]:
        values = (self._env.get(name, "") for name in places.CREDENTIAL_VARIABLES)
        paths = (path for value in values for path in value.removeprefix("unix://").split(":"))
        there = real(path for path in paths if os.path.isabs(path) and os.path.exists(path))
        return [path for path in there if not self.holds_a_home(path)]

    def temporary(self) -> Iterator[str]:
        """Others' private entries in the temporary folders.

        One name that is not there is among them. The folder is then never granted whole, so what
        Hermes puts there during the install is out of reach too.
        """
        folders = ("/tmp", self._env.get("TMPDIR"), os.environ.get("TMPDIR"))
        for folder in real(filter(None, folders)):
            names = [name for name in files.names(folder) if name.startswith(places.TEMPORARY)]
            paths = (f"{folder}/{name}" for name in ("hermes-not-yet-there", *names))
            yield from (
                path for path in paths if path not in self.homes and not os.path.islink(path)
            )

    def decoyed(self) -> list[str]:
        """The files that get a decoy in their place."""
        globs = [f"{escape(home)}/{name}" for home in self.homes for name in places.DECOYS]
        globs += [f"{escape(h)}/{name}" for h in self.hermes_homes for name in places.HERMES_DECOYS]
        keys = ([p for p in sorted(glob(each)) if not p.endswith(".pub")] for each in globs)
        return real(path for some in keys for path in some[:_MAX_DECOYS] if os.path.isfile(path))


def real(paths: Iterable[str]) -> list[str]:
    """These paths without links and without repeats."""
    real_folder = cache(os.path.realpath)  # most of the paths share a few folders

    def resolved(path: str) -> str:
        folder, name = os.path.split(path)
        inside = os.path.join(real_folder(folder), name)
        is_real = name not in ("", ".", "..") and not os.path.islink(inside)
        return inside if is_real else os.path.realpath(path)

    return list(dict.fromkeys(resolved(path) for path in paths if "\0" not in path))


def for_this_system(names: Iterable[str]) -> list[str]:
    """These names, with those under `Library` only on macOS."""
    return [name for name in names if sys.platform == "darwin" or not name.startswith("Library/")]


def _own_entries(hermes_home: str) -> list[str]:
    is_own = re.compile("|".join(map(translate, places.HERMES_FILES))).match
    found = (f"{hermes_home}/{name}" for name in files.names(hermes_home) if is_own(name))
    return [
        *(f"{hermes_home}/{name}" for name in places.HERMES_OWN),
        *filter(os.path.isfile, found),
    ]


def _mode(path: str) -> int:
    try:
        return os.stat(path).st_mode
    except OSError:
        return 0


def _home_in_passwd() -> list[str]:
    try:
        home = pwd.getpwuid(os.geteuid()).pw_dir
    except KeyError:
        return []
    return [home] if os.path.isdir(home) and home != "/" else []


def _links_in(folders: Iterable[str], depth: int = _LINK_DEPTH) -> Iterator[str]:
    """The links in these folders and a few levels below, apart from those that lead nowhere."""
    for folder in folders if depth else ():
        entries = []
        with suppress(OSError):
            entries = list(os.scandir(folder))
        yield from (each.path for each in entries if each.is_symlink() and os.path.exists(each))
        inner = [each.path for each in entries if each.is_dir(follow_symlinks=False)]
        yield from _links_in(inner, depth - 1)


def _disks() -> list[str]:
    with os.scandir("/dev") as entries:
        return [e.path for e in entries if stat.S_ISBLK(e.stat(follow_symlinks=False).st_mode)]
