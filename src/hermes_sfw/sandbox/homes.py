"""The folders that no ring gets whole: the user's homes, Hermes's, and the temporary ones."""

from __future__ import annotations

import os
import pwd
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from glob import escape, glob

from ..managers import files
from . import places
from .rules import parents, real

_OF_EVERYONE = ("/", "/home", "/Users", "/root", "/opt", "/var", "/run", "/mnt", "/media", "/srv")
_TEMPORARY = ("/tmp", "/var/tmp")
_OF_HERMES = ("skills", "plugins", "profiles", "plugin-data")  # each entry in them is a world apart
_MOVED_BY = {
    ".config": "XDG_CONFIG_HOME",
    ".cache": "XDG_CACHE_HOME",
    ".local/share": "XDG_DATA_HOME",
    ".local/state": "XDG_STATE_HOME",
    ".cargo": "CARGO_HOME",
    ".rustup": "RUSTUP_HOME",
}
_MAX_DECOYS = 8  # for one pattern, since each takes descriptors


class Homes:
    """`homes` are the user's, the command's own first. `env` holds the command's variables."""

    def __init__(self, homes: Sequence[str], hermes_home: str, env: Mapping[str, str]) -> None:
        self._env, self._spelled = env, list(dict.fromkeys(homes))
        with suppress(KeyError):
            self._spelled += {pwd.getpwuid(os.geteuid()).pw_dir} - {"/", *homes}
        self.of_user = real(self._spelled)
        root = hermes_home.rpartition("/profiles/")[0] or hermes_home
        roots = [hermes_home, root, *(f"{home}/.hermes" for home in self.of_user)]
        profiles = (path for each in roots for path in files.children(f"{each}/profiles"))
        self.of_hermes = real(filter(os.path.isdir, [*roots, *profiles]))
        self._in_hermes = {f"{home}/{name}" for home in self.of_hermes for name in _OF_HERMES}
        temporary = filter(None, (*_TEMPORARY, env.get("TMPDIR"), os.environ.get("TMPDIR")))
        self.closed = {*self.of_user, *self.of_hermes, *self._in_hermes, *real(temporary)}
        self.closed.update(_OF_EVERYONE)

    @property
    def cache(self) -> str:
        """The folder in which programs keep their caches."""
        (path,) = self.in_own(["Library/Caches" if sys.platform == "darwin" else ".cache"])[-1:]
        return os.path.realpath(path)

    def is_closed(self, path: str) -> bool:
        """Whether this is one of those folders."""
        return os.path.realpath(path) in self.closed

    def in_own(self, names: Iterable[str]) -> list[str]:
        """These names in the command's own home, and where its variables move them."""
        paths = []
        for name in names:
            if sys.platform == "darwin" or not name.startswith("Library/"):
                paths.append(f"{self._spelled[0]}/{name}")
            for start, variable in _MOVED_BY.items():
                moved = self._env.get(variable, "")
                if os.path.isabs(moved) and f"{name}/".startswith(f"{start}/"):
                    paths.append(moved + name.removeprefix(start))
        return paths

    def in_each(self, names: Sequence[str]) -> list[str]:
        """Those of these names that are there, in any of the user's homes."""
        others = (f"{home}/{name}" for home in self._spelled[1:] for name in names)
        return list(filter(os.path.exists, [*self.in_own(names), *others]))

    def keys(self) -> list[str]:
        """The real keys that get a decoy in their place."""
        globs = [f"{escape(home)}/{name}" for home in self.of_user for name in places.DECOYS]
        globs += [f"{escape(h)}/{name}" for h in self.of_hermes for name in places.HERMES_DECOYS]
        keys = ([p for p in sorted(glob(each)) if not p.endswith(".pub")] for each in globs)
        return [path for some in keys for path in some[:_MAX_DECOYS] if os.path.isfile(path)]

    def may_be_named(self, path: str, typed: Iterable[str]) -> bool:
        """Whether a project's files may open this path, for a command that names `typed` ones.

        They open nothing of Hermes's and no hidden entry of a home, unless the command is there.
        """
        path = os.path.realpath(path)
        top, area = self._area(path)
        if area in (self._area(each)[1] for each in real(typed)):
            return True
        if top in self._in_hermes or top in self.of_hermes:
            return top.endswith("/skills") and path.endswith((".txt", ".in"))
        name = os.path.basename(area)
        if top in self.of_user:
            return not name.startswith(".") and name != "Library"
        return area not in places.SYSTEM

    def _area(self, path: str) -> tuple[str, str]:
        """The nearest closed folder, and its entry, or its skill, that holds a path."""
        way = (path, *parents(path))
        end = next(at for at, each in enumerate(way) if each in self.closed or at == len(way) - 1)
        skills = [each for each in way[:end] if os.path.isfile(f"{each}/SKILL.md")]
        is_a_skill = skills and way[end] in self._in_hermes
        return way[end], skills[0] if is_a_skill else way[max(end - 1, 0)]
