"""Starts one command behind the firewall. No other code does."""

from __future__ import annotations

import signal
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from typing import NamedTuple

from ..ecosystems.model import Machine
from ..firewall.authority import Authority
from ..firewall.gateway import Gateway
from ..firewall.session import Proxy, SfwSession, cannot_start
from ..result import Refusal
from ..runtime import borrowed, environment, linger, process, shims, trust
from ..runtime.process import Child, Ending, Supervision
from ..runtime.relay import Relay
from ..runtime.temporary import Folder
from .containment import Containment, Started
from .evidence import Evidence, Output
from .hosts import Hosts
from .observer import Observer
from .request import Place


class Firewalled(NamedTuple):
    """A command to run behind sfw."""

    argv: Sequence[str]
    place: Place  # with the user's own variables
    env: Mapping[str, str]  # the variables that it gets
    machine: Machine
    own_program: bool
    prefix: Sequence[str] = ()  # of `exec`, if the program's calls of a manager should reach it
    containment: Containment | None = None
    uncovered: Sequence[str] = ()  # the programs that it may start and sfw cannot cover


class _Way(NamedTuple):
    """What lies between a command and the registries."""

    proxy: Proxy
    relay: Relay
    authority: Authority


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
    if key := command.place.env.get(environment.FIREWALL_KEY):
        for_sfw[environment.FIREWALL_KEY] = key
    with ExitStack() as cleanup:
        session = cleanup.enter_context(
            SfwSession(sfw, machine.scratch, output.report, output.of_sfw)
        )
        child = cleanup.enter_context(_head_start(command, output, how))
        session.start(command.argv, command.place.cwd, for_sfw)
        authority = Authority(openssl, session.folder)
        proxy = session.proxy(how)
        if not isinstance(proxy, Proxy):
            output.has_started = False
            return proxy
        gateway = Gateway(proxy, authority, observer.admission, machine, hosts.registry_of)
        try:
            relay = Relay(proxy.address, hosts.choose, reader=gateway.serve)
        except OSError as error:
            output.report.faults.add(f"the relay could not listen on loopback: {error}")
            return session.close(Ending(1), how)
        with closing(gateway):
            with ExitStack() as afterwards, relay:
                way = _Way(proxy, relay, authority)
                if command.prefix:
                    command = _as_task(command, way, hosts, afterwards)
                else:
                    command = command._replace(env=_variables(command, way, session.folder))
                with _contained(command, relay, how) as (argv, env):
                    ending = _run(command._replace(argv=argv), env, output, how, child)
            output.close()
            output.report.faults |= relay.faults
            evidence.exit_code, evidence.interruption = ending
            evidence.traffic = gateway.traffic.snapshot()
            asking = Supervision(observer.admission.config.timeout, how.stop)
            observer.look(evidence, observer.asking_through(gateway, output.report, asking))
        return session.close(ending, how)


def directly(command: Firewalled, sfw: str, output: Output, how: Supervision) -> Ending:
    """Have sfw start it, as `relay: false` asks. Raises Refusal."""
    with SfwSession(sfw, command.machine.scratch, output.report, output.of_sfw) as session:
        argv, env = [sfw, *command.argv], session.with_report_path(command.env)
        try:
            ending = process.run(argv, command.place.cwd, env, output.streams, how)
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


def _as_task(
    command: Firewalled,
    way: _Way,
    hosts: Hosts,
    afterwards: ExitStack,
) -> Firewalled:
    """The user's own program gets shims, and a proxy and certificates that can outlast it."""
    folder = Folder.make("task")
    listener = afterwards.enter_context(way.relay.spare_listener())

    @afterwards.callback
    def leave_or_remove() -> None:
        if linger.is_used(way.relay.address):
            folder.give_away()
            linger.start(listener, folder.path, hosts.registry_domains())
        else:
            folder.remove()

    own = environment.without(command.place.env, [shims.INSIDE_SCRIPT])
    env = borrowed.with_note(own, _variables(command, way, folder.path))
    shims.inside_task(own, env, command.machine.scratch, command.uncovered, command.prefix)
    return command._replace(env=env)


def _head_start(
    command: Firewalled, output: Output, how: Supervision
) -> AbstractContextManager[Child | None]:
    if command.containment:
        return command.containment.head_start(command.place.cwd, output.streams, how)
    return nullcontext()


def _contained(
    command: Firewalled, relay: Relay, how: Supervision
) -> AbstractContextManager[Started]:
    if command.containment:
        return command.containment.around(command.argv, command.env, relay, how)
    return nullcontext((command.argv, command.env))


def _variables(command: Firewalled, way: _Way, folder: str) -> dict[str, str]:
    proxy, relay, authority = way
    sees_loopback = not command.own_program  # a program's own servers are its own business
    env = environment.behind_relay(
        command.env, proxy.variables, f"http://{relay.address}", sees_loopback
    )
    return {
        **env,
        **trust.variables(command.place.env, proxy.variables, authority.certificate, folder),
    }


def _run(
    command: Firewalled,
    env: Mapping[str, str],
    output: Output,
    how: Supervision,
    child: Child | None,
) -> Ending:
    how = how._replace(handles_signals=how.attached and command.own_program)
    try:
        if child:  # the sandbox's first process runs already, so there is nothing to start
            ending = process.finish(nullcontext(child), how)
        else:
            ending = process.run(command.argv, command.place.cwd, env, output.streams, how)
    except FileNotFoundError:
        raise Refusal(f"{command.argv[0]}: command not found.", exit_code=127) from None
    except (OSError, ValueError) as error:
        raise Refusal(f"{command.argv[0]} could not be started: {error}.", exit_code=126) from None
    # A reader that leaves, as `head` does, ends a command in the ordinary way.
    if ending.exit_code < 0 and ending.exit_code != -signal.SIGPIPE and not ending.interruption:
        return ending._replace(interruption=f"it was killed by signal {-ending.exit_code}")
    return ending
