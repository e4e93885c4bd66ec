"""The hosts behind sources, and which of them the user has accepted in the settings."""

from __future__ import annotations

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from ..config import SFWConfig
from ..managers import files
from ..managers.model import Fact, FactKind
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
    without_a_scheme = re.match(r"([\w-]+(?:\.[\w-]+)+)(?::\d+)?/\S*$", source)
    return (
        without_a_scheme[1] if without_a_scheme else host_of(source) or without_credentials(source)
    )


def is_listed(globs: Iterable[str], source: str) -> bool:
    """Whether this host, or the host of this source, is among these."""
    host = host_of(source) or source.lower()
    if not re.fullmatch(r"[\w.:\[\]-]+", host):  # so that `*` accepts no cache, and no manager
        return False
    return any(host == glob or fnmatchcase(host, glob) for glob in globs)


def is_trusted(config: SFWConfig, source: str) -> bool:
    """Whether the user accepts what sfw cannot check from this host or source."""
    return is_listed((*config.trusted_sources, *config.mirrors), source)


def with_mirror(fact: Fact, mirrors: Iterable[str]) -> Fact:
    """A source as a mirror, if it is one. A scope's own registry is not, even on that host."""
    is_a_scope = any(re.fullmatch(r"@[^/]+/\*", glob) for glob in fact.serves)
    is_read = re.match(r"(?:sparse\+)?https?://", fact.value) and not is_a_scope
    if fact.kind is FactKind.SOURCE and is_read and is_listed(mirrors, fact.value):
        return fact._replace(kind=FactKind.MIRROR)
    return fact


def replaces_the_registry(fact: Fact) -> bool:
    """Whether this is an unlisted mirror, from which every package comes."""
    is_an_index = (fact.is_guess and fact.value.startswith("http")) or fact.value.startswith(
        "sparse+"
    )
    return (
        fact.kind is FactKind.SOURCE and is_an_index and fact.serves == ("*",) and not fact.partial
    )


def to_list_as_mirror(host: str) -> str:
    """What to tell a user whose mirror is not listed."""
    return (
        f"If {host} serves copies of public packages, add the line `mirrors: [{host}]`"
        " under plugins.entries.hermes-sfw.settings, and any private names to `private_packages`."
    )
