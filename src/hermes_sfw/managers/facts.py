"""What a command, a variable or a file says about a download.

A fact's `where` is the option, the variable or the file that says so.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeVar

from . import files

THE_COMMAND = "the command"
EVERYTHING = ("*",)


class Wanted(NamedTuple):
    """A package that is asked for by name."""

    name: str
    where: str = THE_COMMAND
    version: str = ""  # if only one is possible


class Index(NamedTuple):
    """A registry, which may be the public one. Any other becomes a Source."""

    address: str
    where: str
    serves: tuple[str, ...] = EVERYTHING  # globs for the names that come from there
    is_extra: bool = False  # it stands beside the main one


class Source(NamedTuple):
    """A place where sfw does not look."""

    address: str
    where: str = THE_COMMAND
    serves: tuple[str, ...] = EVERYTHING
    is_extra: bool = False
    is_index: bool = False  # the manager may then turn out to ignore it


class Mirror(NamedTuple):
    """A source that the user has listed in `mirrors`."""

    address: str
    where: str
    serves: tuple[str, ...]


class Local(NamedTuple):
    """A folder or an archive on this machine, or inside another package."""

    path: str
    serves: tuple[str, ...] = ()
    version: str = ""


class OtherProxy(NamedTuple):
    """A setting that names a proxy."""

    setting: str
    where: str = THE_COMMAND


class NoProxy(NamedTuple):
    """A list of hosts to reach directly. It matters only if it covers a public registry."""

    setting: str
    where: str
    hosts: tuple[str, ...]


class Variable(NamedTuple):
    """A variable that a setting names."""

    name: str
    where: str
    sent_to: tuple[str, ...] = EVERYTHING  # the URLs to which it is a login


class Unread(NamedTuple):
    """A manifest that could not be parsed."""

    path: str
    problem: str


class Certificate(NamedTuple):
    """A file that takes the place of sfw's certificate."""

    path: str
    where: str


class OwnTls(NamedTuple):
    """A host whose certificate the manager is told not to verify."""

    host: str


Fact = (
    Wanted
    | Index
    | Source
    | Mirror
    | Local
    | OtherProxy
    | NoProxy
    | Variable
    | Unread
    | Certificate
    | OwnTls
)
_T = TypeVar("_T")


def only(kind: type[_T], facts: Iterable[Fact]) -> list[_T]:
    """The facts of one kind."""
    return [fact for fact in facts if isinstance(fact, kind)]


def distinct(facts: Iterable[Fact]) -> list[Fact]:
    """Each fact once. As tuples, two of different kinds could be equal."""
    return list({(type(fact), fact): fact for fact in facts}.values())


def without_wanted(facts: Iterable[Fact]) -> Iterator[Fact]:
    """`facts` without the package names, for dependencies that nobody asked for directly."""
    return (fact for fact in facts if not isinstance(fact, Wanted))


def unread(path: str) -> Iterator[Fact]:
    """A fact if there is a manifest at `path` that cannot be parsed."""
    if problem := files.parse_error(path):
        yield Unread(path, problem)


def direct_hosts(setting: str, hosts: str, where: str) -> NoProxy:
    """The fact for the text of a `no_proxy` list."""
    return NoProxy(setting, where, tuple(re.findall(r"""[^\s,"'[\]]+""", hosts)))


def git_needs(source: str, where: str, ssh: bool) -> Iterator[Fact]:
    """The variables that git needs to fetch from a source that `where` names."""
    yield Variable("GIT_CONFIG_*", where, (source,))
    if ssh:
        yield Variable("SSH_AUTH_SOCK", where, (source,))
