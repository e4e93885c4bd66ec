"""The relay for each ring of one run. Both lead to the same sfw."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial

from ..firewall import trust
from ..firewall.downloads import DownloadPlace, Readable, is_shared, places_among
from ..firewall.gateway import Gateway, Terms
from ..firewall.relay import Choose, Client, Relay, Target, Way
from ..firewall.session import Proxy
from ..managers.facts import Fact, OwnTls, Source, only
from ..managers.model import Machine
from ..policy.sources import host_of
from ..result import Finding
from ..runtime import environment
from .evidence import Evidence
from .hosts import Hosts

_MAX_NAMED = 10


class NoRelay(ConnectionError):
    """A relay could not be started. The run's report has the reason."""


class Relays:
    """`proxy` is sfw's, and `folder` takes the certificates that commands are to trust."""

    def __init__(
        self, gateway: Gateway, hosts: Hosts, proxy: Proxy, machine: Machine, folder: str
    ) -> None:
        self.gateway, self._hosts, self._of_sfw = gateway, hosts, proxy.variables
        self.trust = trust.variables(
            machine.env, proxy.variables, gateway.authority.certificate, folder
        )
        gateway.sfw.on_restart = lambda again: trust.add(again.variables, folder)
        self._readables: list[Readable] = []

    def variables(
        self, env: Mapping[str, str], relay: Relay, sees_loopback: bool
    ) -> dict[str, str]:
        """`env`, for a command behind one of the relays."""
        url = f"http://{relay.address}"
        return environment.behind_relay(env, self._of_sfw, url, sees_loopback) | self.trust

    @contextmanager
    def outer(
        self, terms: Terms, postpones: Callable[[Target, Client], bool] = lambda *_: False
    ) -> Iterator[Relay]:
        """It leads to any host that the settings allow, unless the command `postpones` that."""

        def choose(target: Target, client: Client) -> Way:
            return Way.REFUSED if postpones(target, client) else self._hosts.choose(target)

        with self._listening(choose, terms) as relay:
            yield relay

    @contextmanager
    def inner(
        self,
        facts: Sequence[Fact],
        is_running: bool,
        wanted: Sequence[Target] = (),
    ) -> Iterator[Relay]:
        """It only reads: from registries, the install's sources and the places for downloads.

        With `is_running`, a dependency's code is there already.
        The manager has `wanted` more hosts than its facts name, before any such code could run.
        """
        config, hosts = self.gateway.admission.config, self._hosts
        urls = (source.address for source in only(Source, facts))
        sources = [place for url in urls if (place := DownloadPlace.around(url))]
        sources += map(DownloadPlace.named, config.trusted_sources)
        owned = (DownloadPlace(*each[:2]) for each in wanted if not is_shared(each.host))
        allowed = places_among(self.gateway.admission.allowed)
        with_usual = config.sandbox != "strict" and config.unchecked != "block"
        readable = Readable([*sources, *owned, *allowed], with_usual, is_running)
        readable.expected = {each.host for each in wanted if is_shared(each.host)}
        sources += (DownloadPlace(*each[:2]) for each in wanted)
        self._readables.append(readable)
        unread = () if is_running else only(OwnTls, facts)
        tunnelled = [DownloadPlace.named(host_of(each.host) or each.host) for each in unread]

        def choose(target: Target, _: Client) -> Way:
            if hosts.is_public(target):
                return hosts.choose(target)
            if not readable.has_host(target):
                return Way.REFUSED
            if not any(place.is_on(target) for place in sources):
                return hosts.choose_for_download(target, is_running)
            way = hosts.choose(target)
            is_read = way is not Way.REFUSED and not any(p.is_on(target) for p in tunnelled)
            return Way.READ if is_read else way

        with self._listening(choose, Terms(only=readable)) as relay:
            yield relay

    @contextmanager
    def _listening(self, choose: Choose, terms: Terms) -> Iterator[Relay]:
        read = partial(self.gateway.serve, terms=terms)
        try:
            relay = Relay(self.gateway.tunnel, choose, reader=read)
        except OSError as error:
            self.gateway.sfw.report.faults.add(f"the relay could not listen on loopback: {error}")
            raise NoRelay from None
        with relay:
            yield relay
        self.gateway.sfw.report.faults |= relay.faults

    def add_to(self, evidence: Evidence) -> None:
        """Add what the inner ring was kept from."""
        refused = dict.fromkeys(each for r in self._readables for each in tuple(r.refused))
        uploads = dict.fromkeys(each for r in self._readables for each in tuple(r.uploads))
        evidence.rings.refused_places = list(refused)[:_MAX_NAMED]
        for place in evidence.rings.refused_places:
            evidence.findings.append(Finding("sandbox", reason=f"it refused a request to {place}"))
        for host in list(uploads)[:_MAX_NAMED]:
            evidence.findings.append(Finding("sandbox", reason=f"it refused an upload to {host}"))
