"""Starts one command behind the firewall. No other code does."""

from __future__ import annotations

import tempfile
from contextlib import closing

from ..firewall.authority import Authority
from ..firewall.gateway import Gateway
from ..firewall.session import Proxy, SfwSession, cannot_start
from ..firewall.sfw import Sfw, Start
from ..runtime import environment, process
from ..runtime.process import Ending, Supervision
from .evidence import Evidence, Output
from .launch import Firewalled, Launch
from .lines import Lines, NoRelay
from .observer import Observer
from .questions import asking_through


def through_relay(
    command: Firewalled,
    program: str,
    openssl: str,
    observer: Observer,
    evidence: Evidence,
    how: Supervision,
) -> Ending:
    """Run it as our own child, with the relay between it and sfw. Raises Refusal."""
    output, hosts, machine = evidence.output, observer.hosts, command.prepared.call.machine
    for_sfw = dict(command.env)
    if key := machine.env.get(environment.FIREWALL_KEY):
        for_sfw[environment.FIREWALL_KEY] = key
    start = Start(program, command.argv, machine.cwd, for_sfw, machine.scratch)
    with (
        Sfw(start, how, output.report, output.of_sfw) as sfw,
        Launch(command, observer, evidence, how) as launch,
    ):
        sfw.start()
        folder = tempfile.mkdtemp(dir=machine.scratch)
        authority = Authority(openssl, folder)
        proxy = sfw.open()
        if not isinstance(proxy, Proxy):
            return proxy
        gateway = Gateway(sfw, authority, observer.admission, machine, hosts.registry_of)
        gateway.before_download = observer.undo.keep_packages
        with closing(gateway):
            try:
                ending = launch.run(Lines(gateway, hosts, proxy, machine, folder))
            except NoRelay:
                return sfw.close(Ending(1))
            output.close()
            evidence.exit_code, evidence.interruption = ending
            evidence.traffic = gateway.traffic.snapshot()
            observer.look(evidence, asking_through(gateway))
        ending, evidence.gap = sfw.close(ending), sfw.gap
        return ending


def directly(command: Firewalled, sfw: str, output: Output, how: Supervision) -> Ending:
    """Have sfw start it, as `relay: false` asks. Raises Refusal."""
    machine = command.prepared.call.machine
    with SfwSession(sfw, machine.scratch, output.report, output.of_sfw) as session:
        argv, env = [sfw, *command.argv], session.with_report_path(command.env)
        try:
            ending = process.run(argv, machine.cwd, env, output.streams, how)
        except (OSError, ValueError) as error:
            raise cannot_start(sfw, error) from None
    output.close()
    output.report.faults.update(faults_in_ending(ending, output))
    return ending


def faults_in_ending(ending: Ending, output: Output) -> list[str]:
    """What its exit code says of an sfw that ran the command itself."""
    if ending.interruption:
        return []
    if ending.exit_code and output.is_empty and not output.report.findings():
        return ["sfw ended without any output"]
    return ["sfw was killed before it could report"] if ending.exit_code < 0 else []
