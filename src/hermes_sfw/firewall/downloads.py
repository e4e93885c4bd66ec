"""The places beside the registries from which a dependency's code may read."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

from .relay import Target

# Where popular packages get their binaries, headers and toolchains.
USUAL = """
    nodejs.org unofficial-builds.nodejs.org binaries.prisma.sh download.cypress.io cdn.cypress.io
    cdn.playwright.dev playwright.download.prss.microsoft.com downloads.sentry-cdn.com
    fastdl.mongodb.org artifacts.electronjs.org www.electronjs.org/headers static.rust-lang.org
    releases.astral.sh googlechromelabs.github.io chromedriver.storage.googleapis.com
    storage.googleapis.com/chrome-for-testing-public
    storage.googleapis.com/chromium-browser-snapshots
""".split() + [
    f"github.com/{repository}/releases/download" for repository in """
        astral-sh/python-build-standalone atom/node-keytar Automattic/node-canvas electron/electron
        eugeneware/ffmpeg-static kelektiv/node.bcrypt.js lovell/sharp lovell/sharp-libvips
        microsoft/onnxruntime microsoft/ripgrep-prebuilt mozilla/geckodriver ranisalt/node-argon2
        sass/node-sass supabase/cli TryGhost/node-sqlite3 uhop/node-re2 WiseLibs/better-sqlite3
    """.split()
]
# Anyone can own a path on these, so a source opens only its own, which is this many folders deep.
_SHARED = {
    "github.com": 2,
    "codeload.github.com": 2,
    "raw.githubusercontent.com": 2,
    "gitlab.com": 2,
    "bitbucket.org": 2,
    "huggingface.co": 2,
    "storage.googleapis.com": 1,
    "s3.amazonaws.com": 1,
}
# A server may read such a path as another one than we do.
AMBIGUOUS = re.compile(r"/\.\.?(?:/|$)|[\\;%?#\0-\x1f]")
_NEARBY = re.compile(r"[\d.]+|0x.*|.*:.*|[^.]*|.*\.(?:localhost|internal|local)")
_MAX_NOTED = 1000


class DownloadPlace(NamedTuple):
    """A host, or a glob for hosts, and the folder on it. A port of 0 stands for any."""

    host: str
    port: int = 0
    folder: str = ""

    @classmethod
    def named(cls, text: str, port: int = 0) -> DownloadPlace:
        """The place in `HOST[:PORT][/FOLDER]`."""
        authority, _, folder = text.lower().partition("/")
        host, given = re.findall(r"^\[?(.*?)\]?(?::(\d+))?$", authority)[0]
        return cls(host, int(given or port), folder.strip("/"))

    @classmethod
    def around(cls, url: str) -> DownloadPlace | None:
        """What a source at this URL needs: its host, or its own part of a shared one."""
        with suppress(ValueError):
            parts = urlsplit(url.removeprefix("git+").removeprefix("sparse+"))
            if parts.scheme in ("http", "https") and (host := parts.hostname):
                folders = parts.path.lower().split("/")[1 : 1 + _SHARED.get(host, 0)]
                port = parts.port or (443 if parts.scheme == "https" else 80)
                return cls(host, port, re.sub(r"(?:\.git)?(?:@.*)?$", "", "/".join(folders)))
        return None

    def __str__(self) -> str:
        port = f":{self.port}" if self.port not in (0, 80, 443) else ""
        return f"{self.host}{port}/{self.folder}".rstrip("/")

    def is_on(self, target: Target) -> bool:
        """Whether it lies on that host. No glob stands for this machine or its network."""
        is_alike = fnmatchcase(target.host, self.host) and not _NEARBY.fullmatch(target.host)
        return self.port in (0, target.port) and (is_alike or target.host == self.host)

    def holds(self, path: str) -> bool:
        """Whether a path on its host lies in it."""
        inside = re.match(rf"/{re.escape(self.folder)}(?:\.git)?(?:/|$)", path.lower())
        return not self.folder or bool(inside and not AMBIGUOUS.search(path))


def places_among(allowed: Iterable[str]) -> list[DownloadPlace]:
    """The hosts among what the user has allowed. A name without a dot is a package's."""
    return [
        DownloadPlace.named(each) for each in allowed if re.match(r"[\w-]+\.|localhost\b", each)
    ]


def is_usual(host: str) -> bool:
    """Whether one of the usual places lies on this host."""
    return any(each.partition("/")[0] == host for each in USUAL)


def is_shared(host: str) -> bool:
    """Whether anyone can own a path on this host."""
    return host in _SHARED


class Readable:
    """What one inner ring may read. `chosen` are the user's places and the install's sources.

    With `is_running`, a dependency's code is there already, and may start whatever it gets.
    """

    def __init__(self, chosen: Iterable[DownloadPlace], with_usual: bool, is_running: bool) -> None:
        self.chosen, self.is_running = list(chosen), is_running
        self._places = {
            *self.chosen,
            *(DownloadPlace.named(each, 443) for each in USUAL if with_usual),
        }
        self.expected: set[str] = set()  # shared hosts, on which the manager wants one path
        self.refused: dict[str, None] = {}  # as the user would allow them
        self.uploads: dict[str, None] = {}  # the hosts to which something was to be sent

    def has_host(self, target: Target) -> bool:
        """Whether anything on this host may be read. If not, that is noted."""
        has_it = is_shared(target.host) and target.port == 443  # there the path decides
        has_it = has_it or any(place.is_on(target) for place in tuple(self._places))
        if not has_it and len(self.refused) < _MAX_NOTED:
            self.refused[str(DownloadPlace(*target[:2]))] = None
        return has_it

    def has_path(self, target: Target, url: str, path: str) -> bool:
        """Whether this address, with this decoded path, may be read. If not, that is noted."""
        if target.host in self.expected and (place := DownloadPlace.around(url)):
            self.expected.discard(target.host)
            self._places.add(place)
        has_it = any(each.is_on(target) and each.holds(path) for each in tuple(self._places))
        if not has_it and len(self.refused) < _MAX_NOTED:
            self.refused[str(DownloadPlace.around(url))] = None
        return has_it

    def follow(self, url: str, location: str) -> None:
        """A place may keep its files on another host, so what it leads to may be read."""
        place = DownloadPlace.around(urljoin(url, location)) if location else None
        if place and place.port == 443 and not _NEARBY.fullmatch(place.host):
            self._places.add(place)
