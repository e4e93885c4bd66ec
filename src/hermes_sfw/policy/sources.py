"""The hosts behind sources, and which of them the user has accepted in the settings."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase

from ..config import SFWConfig
from ..managers import files
from ..managers.facts import EVERYTHING, Fact, Index, Mirror, NoProxy, Source
from ..managers.model import Machine, Registry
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


def classified(facts: Iterable[Fact], registry: Registry, machine: Machine) -> Iterator[Fact]:
    """`facts` without those of the public registry. Any other index is a source or a mirror."""
    for fact in facts:
        if isinstance(fact, Index):
            if registry.is_public(fact.address, machine):
                continue
            fact = Source(*fact, is_index=True)
        if isinstance(fact, NoProxy) and not _covers(fact, registry.addresses(machine)):
            continue
        if isinstance(fact, Source) and _is_a_mirror(fact, machine.mirrors):
            fact = Mirror(fact.address, fact.where, fact.serves)
        yield fact


def _covers(direct: NoProxy, addresses: Iterable[str]) -> bool:
    named = (each.lower().partition(":")[0] for each in direct.hosts if each[0] != ":")
    endings = tuple(each.lstrip("*.") for each in named)
    return any(host.endswith(endings) for host in map(host_of, addresses) if host)


def _is_a_mirror(source: Source, mirrors: Iterable[str]) -> bool:
    """A scope's own registry is none, even on a mirror's host."""
    is_a_scope = any(re.fullmatch(r"@[^/]+/\*", glob) for glob in source.serves)
    is_read = re.match(r"(?:sparse\+)?https?://", source.address) and not is_a_scope
    return bool(is_read) and is_listed(mirrors, source.address)


def replaces_the_registry(source: Source) -> bool:
    """Whether this is an unlisted mirror, from which every package comes."""
    is_an_index = source.is_index and source.address.startswith("http")
    is_an_index |= source.address.startswith("sparse+")
    return is_an_index and source.serves == EVERYTHING and not source.is_extra


def to_list_as_mirror(host: str) -> str:
    """What to tell a user whose mirror is not listed."""
    return (
        f"If {host} serves copies of public packages, add the line `mirrors: [{host}]`"
        " under plugins.entries.hermes-sfw.settings, and any private names to `private_packages`."
    )
