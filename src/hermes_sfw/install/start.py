"""Starts one command behind the firewall. No other code does."""

from __future__ import annotations

import signal
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, nullcontext
from typing import NamedTuple

from ..firewall import trust
from ..firewall.authority import Authority
from ..firewall.gateway import Gateway
from ..firewall.relay import Relay
from ..firewall.session import Proxy, SfwSession, cannot_start
from ..managers.model import Machine
from ..result import Refusal
from ..runtime import environment, process
from ..runtime.process import Child, Ending, Supervision
from .containment import Containment, Started
from .evidence import Evidence, Output
from .observer import Observer
from .questions import asking_through
from .request import Enclose


class Firewalled(NamedTuple):
    """A command to run behind sfw."""

    argv: Sequence[str]
    env: Mapping[str, str]  # the variables that it gets
    machine: Machine  # with the user's own variables
    runs_a_program: bool
    containment: Containment | None = None
    enclose: Enclose | None = None


def through_relay(
    command: Firewalled,
    sfw: str,
    openssl: str,
    observer: Observer,
    evidence: Evidence,
    how: Supervision,
) -> Ending:
    """Run it as our own child, with the relay between it and sfw. Raises Refusal."""
    output, hosts, machine = evidence.output, observer.hosts, command.machine
    for_sfw = dict(command.env)
    if key := command.machine.env.get(environment.FIREWALL_KEY):
        for_sfw[environment.FIREWALL_KEY] = key
    with ExitStack() as cleanup:
        session = cleanup.enter_context(
            SfwSession(sfw, machine.scratch, output.report, output.of_sfw)
        )
        child = cleanup.enter_context(_head_start(command, output, how))
        session.start(command.argv, command.machine.cwd, for_sfw)
        authority = Authority(openssl, session.folder)
        proxy = session.proxy(how)
        if not isinstance(proxy, Proxy):
            return proxy
        gateway = Gateway(proxy, authority, observer.admission, machine, hosts.registry_of)
        try:
            relay = Relay(proxy.address, hosts.choose, reader=gateway.serve)
        except OSError as error:
            output.report.faults.add(f"the relay could not listen on loopback: {error}")
            return session.close(Ending(1), how)
        with closing(gateway):
            variables = _variables(command, proxy, relay, authority, session.folder)
            with relay, _contained(command._replace(env=variables), relay, how) as (argv, env):
                ending = _run(command._replace(argv=argv), env, output, how, child)
            output.close()
            output.report.faults |= relay.faults
            evidence.exit_code, evidence.interruption = ending
            evidence.traffic = gateway.traffic.snapshot()
            asking = Supervision(observer.admission.config.timeout, how.stop)
            observer.look(evidence, asking_through(gateway, output.report, asking))
        return session.close(ending, how)


def directly(command: Firewalled, sfw: str, output: Output, how: Supervision) -> Ending:
    """Have sfw start it, as `relay: false` asks. Raises Refusal."""
    with SfwSession(sfw, command.machine.scratch, output.report, output.of_sfw) as session:
        argv, env = [sfw, *command.argv], session.with_report_path(command.env)
        try:
            ending = process.run(argv, command.machine.cwd, env, output.streams, how)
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


def _head_start(
    command: Firewalled, output: Output, how: Supervision
) -> AbstractContextManager[Child | None]:
    if command.containment:
        return command.containment.head_start(command.machine.cwd, output.streams, how)
    return nullcontext()


@contextmanager
def _contained(command: Firewalled, relay: Relay, how: Supervision) -> Iterator[Started]:
    if command.containment:
        with command.containment.around(command.argv, command.env, relay, how) as started:
            yield started
    elif command.enclose:
        argv = [command.machine.which(command.argv[0]), *command.argv[1:]]  # and not its shim
        with command.enclose(argv, command.env) as env:
            yield argv, env
    else:
        yield command.argv, command.env


def _variables(
    command: Firewalled, proxy: Proxy, relay: Relay, authority: Authority, folder: str
) -> dict[str, str]:
    sees_loopback = not command.runs_a_program  # a program's own servers are its own business
    url = f"http://{relay.address}"
    env = environment.behind_relay(command.env, proxy.variables, url, sees_loopback)
    own = command.machine.env
    return {**env, **trust.variables(own, proxy.variables, authority.certificate, folder)}


def _run(
    command: Firewalled,
    env: Mapping[str, str],
    output: Output,
    how: Supervision,
    child: Child | None,
) -> Ending:
    how = how._replace(handles_signals=how.attached and command.runs_a_program)
    try:
        if child:  # the sandbox's first process runs already, so there is nothing to start
            ending = process.finish(nullcontext(child), how)
        else:
            ending = process.run(command.argv, command.machine.cwd, env, output.streams, how)
    except FileNotFoundError:
        raise Refusal(f"{command.argv[0]}: command not found.", exit_code=127) from None
    except (OSError, ValueError) as error:
        raise Refusal(f"{command.argv[0]} could not be started: {error}.", exit_code=126) from None
    # A reader that leaves, as `head` does, ends a command in the ordinary way.
    if ending.exit_code < 0 and ending.exit_code != -signal.SIGPIPE and not ending.interruption:
        return ending._replace(interruption=f"it was killed by signal {-ending.exit_code}")
    return ending
