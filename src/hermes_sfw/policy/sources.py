"""The hosts behind sources, and which of them the user has accepted in `trusted_sources`."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase

from ..config import SFWConfig
from ..ecosystems import files
from ..text.redact import without_credentials

_SHORTHANDS = {
    "github": "github.com",
    "gist": "gist.github.com",
    "gitlab": "gitlab.com",
    "bitbucket": "bitbucket.org",
}


def host_of(source: str) -> str:
    """The host in a URL, in `git@host:path` or in npm's shorthand for git. Empty if it has none."""
    if "://" in source:
        authority = files.origin(source).partition("://")[2]
        host = re.match(r"\[[^]]*\]|[^:]*", authority)
        return host[0].rstrip(".") if host else ""
    if ssh := re.match(r"(?:git\+)?[\w.-]+@([\w.-]+):", source):
        return ssh[1].lower()
    if re.fullmatch(r"\w[\w.-]*/[\w.-]+(?:#.*)?", source):  # `user/repository`
        return _SHORTHANDS["github"]
    return _SHORTHANDS.get(source.partition(":")[0], "")


def name_of(source: str) -> str:
    """A source for results and records: its host, since any other part may be a secret."""
    return host_of(source) or without_credentials(source)


def is_trusted(config: SFWConfig, source: str) -> bool:
    """Whether the user accepts this host, or the host of this source."""
    host = host_of(source) or source.lower()
    if not re.fullmatch(r"[\w.:\[\]-]+", host):  # so that `*` accepts no cache, and no manager
        return False
    return any(host == glob or fnmatchcase(host, glob) for glob in config.trusted_sources)
