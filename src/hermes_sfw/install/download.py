"""One command behind the firewall, and the evidence of it."""

from __future__ import annotations

import os
import signal
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, nullcontext
from subprocess import DEVNULL

from ..firewall.authority import Authority, find_openssl
from ..firewall.echo import Echo
from ..firewall.gateway import Gateway
from ..firewall.session import Proxy, SfwSession, cannot_start
from ..firewall.sfw import Sfw
from ..managers.facts import Source, Variable, only
from ..managers.installer import Phases
from ..policy import secrets
from ..policy.sources import is_trusted
from ..result import Finding, Refusal
from ..runtime import environment, process, signals
from ..runtime.process import Child, Ending, Supervision
from .evidence import Evidence
from .install import Install
from .observer import Observer
from .output import Output
from .questions import asking_alone, asking_through
from .relays import NoRelay, Relays


class Download:
    """Use it in a `with` block, during which a signal stops the command and not us."""

    def __init__(
        self, install: Install, argv: Sequence[str], sfw: str, output: Output, withheld: list[str]
    ) -> None:
        self.install, self._sfw, self.output = install, sfw, output
        self.argv, self.env = install.with_args(argv), _variables(install, sfw, withheld)
        self.evidence = Evidence(0, "", output, list(install.facts), install.findings())
        self.evidence.withheld = withheld
        self.is_before_a_program = False
        self._cleanup, self._signals = ExitStack(), list[int]()
        self.how = Supervision(install.config.timeout, self._must_stop, since=time.monotonic())
        if install.request.is_routed:
            self.how = Supervision(None, self._must_stop, attached=True, stdin=None)

    @classmethod
    def of_manager(cls, install: Install, phases: Phases, sfw: str) -> Download:
        """The fetch, without secret variables. stdin and stdout are left to a program after it."""
        config, machine, descriptors = (
            install.config,
            install.machine,
            install.request.caller.progress,
        )
        descriptors = descriptors[-1:] if phases.run else descriptors
        echoes = [Echo(each, strict=True, has_sfw=not config.relay) for each in descriptors]
        output = Output([install.manager], echoes or [None, None], config.relay)
        released = secrets.released(config, machine, install.manager.registry, install.facts)
        env = environment.for_firewall(machine.env, sfw)
        withheld = environment.secrets(env, released, config.pass_env)
        download = cls(install, phases.fetch, sfw, output, withheld)
        download.is_before_a_program = bool(phases.run)
        if phases.run and not os.isatty(0):
            download.how = download.how._replace(stdin=DEVNULL)
        return download

    @classmethod
    def with_its_program(cls, install: Install, sfw: str) -> Download:
        """The whole command, with every variable, and with its output as it is."""
        relay, descriptors = install.config.relay, install.request.caller.progress
        echoes = [Echo(each, strict=False, has_sfw=not relay) for each in descriptors]
        output = Output([install.manager], echoes, relay, ends_with_its_reader=relay)
        return cls(install, install.op.argv, sfw, output, withheld=[])

    def __enter__(self) -> Download:
        caught = signals.caught(signals.STOPS if self.install.request.is_routed else ())
        self._signals = self._cleanup.enter_context(caught)
        return self

    def __exit__(self, *_: object) -> None:
        """Add a signal that came while we waited for sfw, and output that was lost."""
        self._cleanup.close()
        evidence = self.evidence
        for number in self._signals[:1]:
            evidence.exit_code, evidence.interruption = -number, signals.in_words(number)
        if error := self.output.write_error:
            evidence.exit_code = evidence.exit_code or 1
            reason = f"output was lost: {error.strerror}"
            evidence.findings.append(Finding("write_error", reason=reason))

    def _must_stop(self) -> bool:
        stop = self.install.request.caller.stop
        return bool(self._signals or (stop and stop()))

    def run(
        self,
        observer: Observer,
        start: Callable[[Relays], Ending],
        before_download: Callable[[], None] = lambda: None,
    ) -> None:
        """Have `start` run the command behind the relay, and `observer` look at what came."""
        install, evidence = self.install, self.evidence
        sources = (source.address for source in only(Source, install.facts))
        install.cache.start_download(spoils=not all(is_trusted(install.config, s) for s in sources))
        if install.request.caller.on_start:
            install.request.caller.on_start()
        if install.config.relay:
            evidence.exit_code, evidence.interruption = self._through_relay(
                observer, start, before_download
            )
            self.output.of_sfw.close()
        else:
            evidence.exit_code, evidence.interruption = self._started_by_sfw()
            self.output.of_sfw.close()
            how = Supervision(install.config.timeout, self._must_stop)
            observer.look(evidence, asking_alone(self._sfw, install.machine, install.profile, how))

    def _through_relay(
        self,
        observer: Observer,
        start: Callable[[Relays], Ending],
        before_download: Callable[[], None],
    ) -> Ending:
        """The command is our own child, with the relay between it and sfw."""
        machine, evidence, output = self.install.machine, self.evidence, self.output
        openssl = find_openssl(self.install.profile)
        for_sfw = dict(self.env)
        if key := machine.env.get(environment.FIREWALL_KEY):
            for_sfw[environment.FIREWALL_KEY] = key
        of_sfw = machine._replace(env=for_sfw)
        with Sfw([self._sfw, *self.argv], of_sfw, self.how, output.report, output.of_sfw) as sfw:
            sfw.start()
            folder = tempfile.mkdtemp(dir=machine.scratch)
            authority = Authority(openssl, folder)
            proxy = sfw.open()
            if not isinstance(proxy, Proxy):
                return proxy
            hosts = observer.hosts
            gateway = Gateway(
                sfw, authority, observer.admission, machine, hosts.registry_of, before_download
            )
            with closing(gateway):
                try:
                    ending = start(Relays(gateway, hosts, proxy, machine, folder))
                except NoRelay:
                    return sfw.close(Ending(1))
                output.close()
                evidence.exit_code, evidence.interruption = ending
                evidence.traffic = gateway.traffic.snapshot()
                observer.look(evidence, asking_through(gateway))
            ending, evidence.gap = sfw.close(ending), sfw.gap
            return ending

    def _started_by_sfw(self) -> Ending:
        """As `relay: false` asks."""
        machine, output = self.install.machine, self.output
        with SfwSession(self._sfw, machine.scratch, output.report, output.of_sfw) as session:
            argv, env = [self._sfw, *self.argv], session.with_report_path(self.env)
            try:
                ending = process.run(argv, machine.cwd, env, output.streams, self.how)
            except (OSError, ValueError) as error:
                raise cannot_start(self._sfw, error) from None
        output.close()
        output.add_ending_of_sfw(ending)
        return ending

    def wait_for(
        self,
        argv: Sequence[str],
        env: Mapping[str, str],
        child: Child | None = None,
        handles_signals: bool = False,
    ) -> Ending:
        """Run the command in its final form, unless `child` is that already. Raises Refusal."""
        how = self.how._replace(handles_signals=handles_signals)
        try:
            if child:
                ending = process.finish(nullcontext(child), how)
            else:
                ending = process.run(argv, self.install.machine.cwd, env, self.output.streams, how)
        except FileNotFoundError:
            raise Refusal(f"{argv[0]}: command not found.", exit_code=127) from None
        except (OSError, ValueError) as error:
            raise Refusal(f"{argv[0]} could not be started: {error}.", exit_code=126) from None
        # A reader that leaves, as `head` does, ends a command in the ordinary way.
        if ending.exit_code < 0 and ending.exit_code != -signal.SIGPIPE and not ending.interruption:
            return ending._replace(interruption=f"it was killed by signal {-ending.exit_code}")
        return ending


def _variables(install: Install, sfw: str, withheld: Sequence[str]) -> dict[str, str]:
    """The variables for sfw, and for all behind it."""
    env = environment.without(environment.for_firewall(install.machine.env, sfw), withheld)
    env = environment.override(env, install.changes)
    env.update(environment.of_sfw(install.profile, install.machine))
    if install.manager.needs_named_variables:
        env.update({v.name: "" for v in only(Variable, install.facts) if v.name in withheld})
    return env
