"""Decides where the relay sends each connection of a run, and remembers the hosts."""

from __future__ import annotations

import ipaddress
import threading
import time
from collections.abc import Callable, Collection, Iterator
from fnmatch import fnmatchcase
from typing import NamedTuple

from ..config import SFWConfig
from ..firewall.downloads import is_shared, is_usual, places_among
from ..firewall.relay import Target, Way
from ..managers import GRAMMARS
from ..managers.model import Grammar, Machine
from ..policy.sources import is_listed, is_trusted
from ..result import Finding, not_checked

_MAX_HOSTS = 1000  # that are remembered
_MAX_SHOWN = 20  # of a script's own hosts


class Contact(NamedTuple):
    """What a connection to one host was taken for, and what became of it."""

    is_public: bool  # a public registry or a mirror of one, whose packages sfw checks
    is_source: bool  # any other place that packages may come from
    way: Way
    is_look_up: bool = False  # a manager's question or a script's download: no package

    @property
    def is_foreign(self) -> bool:
        """Whether something that sfw does not check may have come from there."""
        return not (self.is_public or self.is_look_up or self.way is Way.REFUSED)


class Hosts:
    """For a `manager`, any host but a public registry is a source.

    Without one, the connections are a program's own, and only those to `known_sources` count.
    """

    def __init__(
        self,
        config: SFWConfig,
        machine: Machine,
        manager: Grammar | None,
        known_sources: Callable[[], Collection[str]] = tuple,
        allowed: Collection[str] = (),
    ) -> None:
        self._allowed = [place for place in places_among(allowed) if not place.folder]
        self._config, self._machine, self._known_sources = config, machine, known_sources
        self.are_a_programs = manager is None
        managers = [manager] if manager else GRAMMARS
        self._registries = list(dict.fromkeys(each.registry for each in (*managers, *GRAMMARS)))
        self._look_ups = [glob for each in managers for glob in each.look_up_hosts]
        self._contacts: dict[Target, Contact] = {}
        self._owners: dict[str, str] = {}
        self._lock = threading.Lock()
        self.foreign_since = 0  # when the first of `foreign` was contacted, in nanoseconds

    def choose(self, target: Target) -> Way:
        """The way for one connection. The relay calls this from many threads."""
        with self._lock:
            contact = self._contacts.get(target) or self._contact(target)
            if len(self._contacts) < _MAX_HOSTS or (contact.is_source and self.are_a_programs):
                self._contacts[target] = contact
            if contact.is_foreign and not self.foreign_since:
                self.foreign_since = time.time_ns()
            return contact.way

    def choose_for_download(self, target: Target, is_a_scripts: bool) -> Way:
        """The way to a place from which the inner ring may read. A manager gets packages there."""
        if not (is_a_scripts or is_usual(target.host)):
            return Way.REFUSED if self.choose(target) is Way.REFUSED else Way.READ
        with self._lock:
            if len(self._contacts) < _MAX_HOSTS:
                self._contacts.setdefault(target, Contact(False, False, Way.READ, True))
        return Way.READ

    def is_public(self, target: Target) -> bool:
        """Whether it is a public registry, or a mirror of one."""
        with self._lock:
            return self._contact(target).is_public

    def is_unknown(self, target: Target) -> bool:
        """Whether a manager could get a package from there that the relay does not see."""
        with self._lock:
            contact = self._contact(target)
        return contact.is_foreign and not (is_usual(target.host) and not is_shared(target.host))

    def choose_for_ssh(self, host: str, is_an_alias: bool) -> bool:
        """Whether git may log in there as the user: only where a source or the user names it."""
        target = Target(host, 22)
        sources = self._known_sources()
        if host in sources or (is_an_alias and sources) or is_trusted(self._config, host):
            return self.choose(target) is not Way.REFUSED
        with self._lock:
            if len(self._contacts) < _MAX_HOSTS:
                self._contacts[target] = Contact(False, True, Way.REFUSED)
        return False

    def _contact(self, target: Target) -> Contact:
        host, is_local = target.host, _is_loopback(target.host)
        is_registry = not is_local and bool(self.registry_of(host))
        if is_registry and target.is_plain_http:
            return Contact(True, False, Way.PROXY)  # it fails there
        if target.port == 443 if is_registry else is_listed(self._config.mirrors, _shown(host)):
            return Contact(True, False, Way.READ)
        if any(fnmatchcase(host, glob) for glob in self._look_ups):
            return Contact(False, False, Way.PROXY, is_look_up=True)
        is_source = not self.are_a_programs or host in self._known_sources()
        trusted = is_trusted(self._config, _shown(host))
        trusted |= any(place.is_on(target) for place in self._allowed)
        is_strict = self._config.sandbox == "strict" and not self.are_a_programs
        if is_source and (self._config.unchecked == "block" or is_strict) and not trusted:
            return Contact(False, True, Way.REFUSED)
        # sfw answers plain HTTP with 405, and has no business with this machine's own servers.
        is_direct = is_local or (target.is_plain_http and (self.are_a_programs or trusted))
        if self.are_a_programs and host.startswith("upload."):  # sfw would refuse a publish
            is_direct = is_direct or bool(self.registry_of(host.removeprefix("upload.")))
        return Contact(False, is_source, Way.DIRECT if is_direct else Way.PROXY)

    def registry_of(self, host: str) -> str:
        """The name of the public registry that a host belongs to, if any."""
        if host not in self._owners:
            owners = (r for r in self._registries if r.is_public(f"https://{host}", self._machine))
            self._owners[host] = next((each.name for each in owners), "")
        return self._owners[host]

    def _where(self, holds: Callable[[Contact], bool]) -> list[str]:
        with self._lock:
            hosts = (target.host for target, contact in self._contacts.items() if holds(contact))
            return list(dict.fromkeys(map(_shown, hosts)))

    @property
    def all(self) -> list[str]:
        """Every host, in the order of first contact."""
        return self._where(lambda contact: True)

    @property
    def public(self) -> list[str]:
        """The hosts of public registries and of listed mirrors."""
        return self._where(lambda contact: contact.is_public)

    @property
    def foreign(self) -> list[str]:
        """The other hosts that something may have come from."""
        return self._where(lambda each: each.is_foreign)

    @property
    def refused(self) -> list[str]:
        """The hosts that the settings kept the run from."""
        return self._where(lambda contact: contact.way is Way.REFUSED)

    def findings(self, already_named: Collection[str]) -> Iterator[Finding]:
        """`unchecked` for each source that is not `already_named`; `contacted` for each host."""
        sources, refused = self._where(lambda contact: contact.is_source), self.refused
        for host in sources:
            if host in refused:
                reason = f"the connection to {host} was refused, since sfw does not check that host"
                yield Finding("unchecked", reason=reason)
            elif host not in already_named:
                reason = f"sfw does not check {host} (contacted)"
                yield not_checked(reason, is_trusted(self._config, host))
        downloads = self._where(lambda contact: contact.is_look_up and contact.way is Way.READ)
        for host in list(dict.fromkeys(sources + self.foreign + downloads))[:_MAX_SHOWN]:
            yield Finding("contacted", reason=host)


def _shown(host: str) -> str:
    return f"[{host}]" if ":" in host else host


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified
