"""What a task's net has caught: it passes sfw like any download, and gets a verdict of its own."""

from __future__ import annotations

import os
import socket
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing

from ..firewall import discovery
from ..firewall.authority import Authority
from ..firewall.gateway import Gateway
from ..firewall.peers import call_behind
from ..firewall.relay import Relay, Target, Way
from ..firewall.session import Proxy
from ..firewall.sfw import Sfw
from ..history import record, running
from ..history.ledger import Ledger
from ..history.projects import project_of
from ..install.accounting import Accounting
from ..install.call import machine_at
from ..install.causes import explain_failure
from ..install.evidence import Evidence
from ..install.hosts import Hosts
from ..install.knowledge import admission_in
from ..install.output import Output
from ..install.recording import judge_and_record, redactor, refuse
from ..install.request import Place, Request
from ..managers import GRAMMARS, recognise
from ..managers.installers import INSTALLERS
from ..managers.model import Grammar, Kind
from ..managers.names import version_order
from ..managers.task_runners import hook_sources
from ..policy.origins import Origins
from ..policy.sources import host_of
from ..result import Finding, Refusal
from ..runtime import environment
from ..runtime.process import Ending, Supervision
from .command import Routed
from .way_out import WayOut

_MAX_NAMED = 5


class Catch:
    """The relay's threads call `choose` and `serve`. Once it is settled, registries are refused."""

    def __init__(
        self, command: Routed, request: Request, cwd: str, authority: Authority, folder: str
    ) -> None:
        self._request, self._authority, self._argv = request, authority, command.argv
        self._machine = machine_at(Place(cwd, command.own), request, folder)
        self._admission = admission_in(request, self._machine)
        self._hosts = self._hosts_of(None)
        self._of_managers: dict[Grammar, Hosts] = {}
        self._way_out, self._publishes = WayOut.of(command.own), command.publishes
        self._output = Output(
            [INSTALLERS[each] for each in GRAMMARS if each.is_covered_manager], [None], True
        )
        self._redact = redactor(request, command.own)
        self._how = Supervision(request.config.timeout)
        self._lock, self._cleanup = threading.Lock(), ExitStack()
        self._sfw: Sfw | None = None
        self._gateway: Gateway | None = None
        self._refusal: Refusal | None = None
        self._is_settled = False

    def choose(self, target: Target, client: socket.socket) -> Way:
        """The way for one connection. For a manager's, any host but a registry is a source."""
        if self._publishes and call_behind(client, [Kind.PUBLISH]):
            return self._way_out.choose()
        hosts = self._hosts
        op = None if hosts.registry_of(target.host) else call_behind(client)
        # While bun runs a program, the connections are that program's own.
        if op and not (op.grammar.fetches_imports and op.runs_a_program):
            hosts = self._of_managers.setdefault(op.grammar, self._hosts_of(op.grammar))
        way = hosts.choose(target)
        if way is Way.PROXY:
            return self._way_out.choose()
        return Way.REFUSED if way is Way.READ and not self._open() else way

    def serve(self, client: socket.socket, target: Target, start: bytes) -> None:
        """Answer the requests on a connection to a registry."""
        assert self._gateway
        self._gateway.serve(client, target, start)

    def _hosts_of(self, manager: Grammar | None) -> Hosts:
        allowed = self._admission.allowed
        return Hosts(self._request.config, self._machine, manager, self._sources, allowed)

    def _sources(self) -> set[str]:
        op = recognise(self._argv)
        return set(map(host_of, hook_sources(op, self._machine))) if op else set()

    def _open(self) -> bool:
        """Start sfw, once. True if it can be used."""
        with self._lock:
            if not (self._is_settled or self._sfw or self._refusal):
                try:
                    self._start_sfw()
                except Refusal as refusal:
                    self._refusal = refusal
            return bool(self._gateway) and not self._is_settled

    def _start_sfw(self) -> None:
        config, profile, machine = self._request.config, self._request.profile, self._machine
        sfw = discovery.require(config.sfw_bin, profile)
        self._cleanup.enter_context(running.at_work(profile))
        text = self._redact(self._request.command)
        self._cleanup.enter_context(record.in_progress(profile, machine.cwd, text))
        env = environment.for_sfw_alone(profile, machine, sfw)
        cwd = machine.cwd if os.path.isdir(machine.cwd) else "/"
        argv, of_sfw = [sfw, os.path.basename(self._argv[0])], machine._replace(cwd=cwd, env=env)
        self._sfw = Sfw(argv, of_sfw, self._how, self._output.report, self._output.of_sfw)
        if isinstance(self._sfw.open(), Proxy):
            registry_of = self._hosts.registry_of
            self._gateway = Gateway(
                self._sfw, self._authority, self._admission, machine, registry_of
            )
            around = self._cleanup.enter_context(Relay(self._way_out.proxy, self._way_out.choose))
            self._gateway.for_uploads = Proxy(("127.0.0.1", around.port), {})

    def settle(self, exit_code: int, fetched: Sequence[Grammar], leaks: Sequence[Grammar]) -> None:
        """Judge and record it, if there is anything to judge.

        `fetched` are the managers that have filled the task's cache, and `leaks` the user's own.
        """
        with self._lock:
            self._is_settled = True
        with self._cleanup:
            evidence = self._evidence(exit_code)
            evidence.findings += self._escapes(evidence, fetched, leaks)
            if self._refusal:
                refuse(self._request, self._refusal, Place(*self._machine[:2]))
            if self._has_news(evidence):
                self._record(evidence)

    def _evidence(self, exit_code: int) -> Evidence:
        evidence = Evidence(exit_code, "", self._output, [])
        accounting = None
        if self._gateway and self._sfw:
            with closing(self._gateway):
                evidence.traffic = self._gateway.traffic.snapshot()
            ledger = Ledger(self._request.profile)
            accounting = Accounting(
                self._admission, ledger, self._hosts, Origins(), evidence.traffic, evidence.disk
            )
            accounting.trace()
            evidence.account = accounting.account
        if self._sfw:
            self._sfw.close(Ending(0))
            evidence.gap, evidence.allowed = self._sfw.gap, self._admission.allowed
            self._output.of_sfw.close()
        if accounting:
            accounting.conclude(evidence)
        explain_failure(evidence)
        all_hosts = [self._hosts, *self._of_managers.values()]
        findings = (finding for hosts in all_hosts for finding in hosts.findings(()))
        evidence.findings += (each for each in findings if each.kind != "contacted")
        evidence.hosts = list(dict.fromkeys(host for hosts in all_hosts for host in hosts.all))
        evidence.refused_hosts = [host for hosts in all_hosts for host in hosts.refused]
        for hold in list(evidence.traffic.holds.values())[:_MAX_NAMED] if exit_code else ():
            held = hold.finding(max(hold.until, key=version_order))
            next_step = f"If the task failed for want of it, the user can `/sfw allow {hold.name}`"
            evidence.findings.append(held._replace(reason=f"{held.reason}. {next_step}"))
        return evidence

    def _escapes(
        self, evidence: Evidence, fetched: Sequence[Grammar], leaks: Sequence[Grammar]
    ) -> Iterator[Finding]:
        """A finding for each manager that may have downloaded where the net did not look."""
        traffic = evidence.traffic
        seen = {key[0] for key in (*traffic.exists, *traffic.deliveries, *traffic.refused)}
        # Elsewhere we cannot tell a manager's connections from the task's own.
        is_unclear = sys.platform != "linux" and self._hosts.foreign
        for manager in fetched:
            if is_unclear or not (manager.registry.name in seen or manager in self._of_managers):
                reason = f"{manager.name} was started by its path, and may have used another source"
                yield Finding("unchecked", reason=reason)
        for manager in leaks:
            if not manager.closed_cache and manager.registry.name in seen:
                continue  # it has no cache of the task's, and has gone through the net
            reason = (
                f"the usual cache of {manager.name} changed while the task ran: if the task did"
                " that, it started the manager by its path and without our variables"
            )
            yield Finding("unchecked", reason=reason)

    def _has_news(self, evidence: Evidence) -> bool:
        """A look-up is none."""
        traffic, report = evidence.traffic, self._output.report
        return bool(traffic.deliveries or evidence.stops or evidence.findings or report.findings())

    def _record(self, evidence: Evidence) -> None:
        if evidence.traffic.deliveries:
            names = ", ".join(str(each) for each in list(evidence.traffic.deliveries)[:_MAX_NAMED])
            reason = f"{len(evidence.traffic.deliveries)} package(s) came with no sandbox: {names}"
            evidence.findings.append(Finding("sandbox", reason=reason))
            evidence.was_started_by_path = True
        machine = self._machine
        judge_and_record(self._request, evidence, project_of(machine.cwd), machine.env)
