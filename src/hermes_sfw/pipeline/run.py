"""Runs the steps of a plan, and gathers the evidence of each download."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack

from ..config import SFWConfig
from ..ecosystems.model import FactKind, Invocation, Release
from ..firewall.authority import find_openssl
from ..firewall.echo import Echo
from ..policy import secrets
from ..policy.sources import is_trusted
from ..result import Finding, Refusal, Unusable
from ..runtime import environment, process, shims, signals
from ..runtime.relay import Relay, Way
from . import arrivals, origins, start
from .authorize import Authorization
from .causes import explain_failure
from .containment import Containment
from .evidence import Evidence, Output
from .git_watch import GitWatch
from .hosts import Hosts
from .observer import Observer, stored_packages_have_passed
from .plan import Download, Plan, Probe
from .preparation import Preparation
from .request import RemoteRun, Request

_REMOTE_LIMITS = Finding("remote", reason="only sfw's output was judged")


def can_stay_offline(request: Request, plan: Plan, allowed: Authorization) -> bool:
    """Whether a plan's program can run without a start of sfw. Raises Refusal."""
    if not _probes_succeed(request, plan, allowed.may_install):
        return False
    can_ask = bool(plan.downloads) and not allowed.against_downloads
    return stored_packages_have_passed(request, plan, can_ask)


def steps(request: Request, plan: Plan) -> Iterator[Download]:
    """The plan's downloads, and then the whole command if its program cannot start offline.

    That happens when the index forbids a manager to keep its pages.
    """
    yield from plan.downloads
    if not (plan.downloads and plan.rehearsal and plan.preparation):
        return
    part = plan.preparation.parts[0]
    if part.op.ecosystem.has_kept_index(part.op, plan.preparation.as_run(part)):
        return
    rehearsal = plan._replace(probes=[Probe(part.machine.cwd, [plan.rehearsal])])
    if not _probes_succeed(request, rehearsal, may_install=True):
        yield Download(plan.job.argv, own_program=True)


def _probes_succeed(request: Request, plan: Plan, may_install: bool) -> bool:
    """Whether there is nothing to fetch. A probe may build what is cached, so it has no secrets."""
    assert plan.preparation
    env = environment.override(plan.job.place.env, plan.preparation.changes)
    env = environment.without(env, environment.secrets(env, (), request.config.pass_env))
    if not may_install:
        env = environment.override(env, plan.preparation.empty_caches())

    prepared = plan.preparation
    builds = any(part.op.ecosystem.probe_builds for part in prepared.parts)
    how = process.Supervision(attached=True)

    def succeeds(command: Invocation, cwd: str) -> bool:
        argv: Sequence[str] = command.argv
        variables: Mapping[str, str] = {**env, **command.env}
        with ExitStack() as sandbox:
            if builds and _is_contained(request.config):
                nowhere = sandbox.enter_context(Relay(("", 0), lambda _: Way.REFUSED))
                containment = Containment(request, prepared, plan.all_facts(), None)
                argv, variables = sandbox.enter_context(
                    containment.around(argv, variables, nowhere, how)
                )
            answer = process.ask(argv, cwd, variables, how)
        if answer.exit_code < 0:
            raise Refusal("a signal stopped the command before it started.", answer.exit_code)
        return answer.exit_code == 0

    return all(any(succeeds(each, probe.cwd) for each in probe.commands) for probe in plan.probes)


def download(request: Request, plan: Plan, step: Download, sfw: str) -> Evidence:
    """Run one command behind the firewall. Raises Refusal if it cannot be started."""
    if remote := request.caller.remote:
        ran = remote(plan.job.tasks[0].op, plan.job.place.cwd, request.config.timeout)
        return remote_evidence(plan, ran, saw_all_output=True)
    assert plan.preparation
    return _local_download(request, plan, plan.preparation, step, sfw)


def remote_evidence(plan: Plan, ran: RemoteRun, saw_all_output: bool) -> Evidence:
    """The evidence from another backend, whose files and connections cannot be seen."""
    output = Output([task.op.ecosystem for task in plan.job.tasks], [None])
    output.streams[0].feed(ran.output.encode(errors="replace"))
    output.close()
    output.report.read(ran.sfw_lines + "\n")
    output.report.read_json(ran.report)
    ending = process.Ending(ran.exit_code, ran.interruption)
    output.report.faults.update(start.faults_in_ending(ending, output))
    evidence = Evidence(*ending, output, plan.all_facts())
    evidence.arrived = evidence.used = arrivals.arrived((), output, complete=not ran.exit_code)
    evidence.sources = dict.fromkeys(_seen_by_sfw(plan, evidence), origins.PUBLIC)
    evidence.findings.append(_REMOTE_LIMITS)
    if not (saw_all_output or output.report.spoke or output.report.blocked):
        reason = "sfw's output was not seen, so it was not judged"
        evidence.findings.append(Finding("unchecked", reason=reason))
    return evidence


def _seen_by_sfw(plan: Plan, evidence: Evidence) -> list[Release]:
    """What came from the default index, if sfw counted enough downloads for all of that."""
    text = evidence.output.text
    targets = [target for task in plan.job.tasks for target in task.op.targets]
    from_index = [
        each.release
        for each in evidence.arrived
        if each.owner.is_from_index(each.package, text, targets)
    ]
    return from_index if evidence.output.report.fetched >= len(from_index) else []


def _local_download(
    request: Request, plan: Plan, prepared: Preparation, step: Download, sfw: str
) -> Evidence:
    config = request.config
    env, withheld = _environment(request, plan, prepared, step, sfw)
    ecosystems = (part.op.ecosystem for part in (*prepared.parts, *prepared.unseen_parts))
    output = Output(ecosystems, _echoes(request, plan, step), config.relay, step.own_program)
    observer = Observer(request, plan, prepared, step)
    git = GitWatch([] if step.own_program else (part.machine.cwd for part in prepared.parts))
    command = _command(request, plan, step, env, observer.hosts)

    prepared.caches.start_download(spoils=_has_an_untrusted_source(plan, config))
    if request.caller.on_start:
        request.caller.on_start()
    with signals.caught(signals.STOPS if request.routed else ()) as received:
        how = _supervision(request, step, received)
        evidence = Evidence(0, "", output, plan.all_facts(), withheld=withheld)
        if config.relay:
            openssl = find_openssl(request.profile)
            ending = start.through_relay(command, sfw, openssl, observer, evidence, how)
        else:
            ending = start.directly(command, sfw, output, how)
        output.of_sfw.close()
        if plan.job.is_task and not (output.has_started or ending.interruption):
            causes = (str(finding.reason) for finding in output.report.findings())
            raise Unusable(f"sfw failed to start: {'; '.join(causes)}")
        evidence.exit_code, evidence.interruption = ending
        if not config.relay:
            asking = process.Supervision(config.timeout, how.stop)
            observer.look(evidence, observer.asking_apart(sfw, asking))
        evidence.findings += prepared.switches.findings
        evidence.findings += git.findings()
        evidence.findings += (Finding("unchecked", reason=n) for n in shims.notes(prepared.scratch))
        evidence.is_task = plan.job.is_task
        if command.containment:
            command.containment.add_to(evidence)
        observer.conclude(evidence)
        explain_failure(evidence)

    _add_late_trouble(evidence, received)
    return evidence


def _command(
    request: Request, plan: Plan, step: Download, env: Mapping[str, str], hosts: Hosts
) -> start.Firewalled:
    """A manager is started in the sandbox, and a routed task with shims for its managers."""
    prepared, job = plan.preparation, plan.job
    assert prepared
    command = start.Firewalled(
        prepared.with_args(step.argv), job.place, env, prepared.machine, step.own_program
    )
    if not step.own_program and _is_contained(request.config):
        return command._replace(containment=Containment(request, prepared, plan.all_facts(), hosts))
    if step.own_program and request.routed and job.whole:
        uncovered = [program for task in job.tasks for program in task.op.uncovered]
        return command._replace(prefix=request.routed.prefix, uncovered=uncovered)
    return command


def _has_an_untrusted_source(plan: Plan, config: SFWConfig) -> bool:
    sources = (fact.value for fact in plan.all_facts() if fact.kind is FactKind.SOURCE)
    return not all(is_trusted(config, source) for source in sources)


def _add_late_trouble(evidence: Evidence, received: Sequence[int]) -> None:
    """Add a signal that came while we waited for sfw, and output that could not be passed on."""
    if received:
        evidence.exit_code, evidence.interruption = -received[0], signals.in_words(received[0])
    if error := evidence.output.write_error:
        evidence.exit_code = evidence.exit_code or 1
        reason = f"output was lost: {error.strerror}"
        evidence.findings.append(Finding("write_error", reason=reason))


def _is_contained(config: SFWConfig) -> bool:
    return config.relay and config.sandbox != "off"


def _environment(
    request: Request, plan: Plan, prepared: Preparation, step: Download, sfw: str
) -> tuple[dict[str, str], list[str]]:
    """The variables for sfw and all behind it, and the names of those that are withheld."""
    env = environment.for_firewall(plan.job.place.env, sfw)
    withheld = []
    if not step.own_program:
        released = [
            name
            for op, facts in plan.facts
            for name in secrets.released(
                request.config, prepared.machine, op.ecosystem.registry, facts
            )
        ]
        withheld = environment.secrets(env, released, request.config.pass_env)
    env = environment.override(environment.without(env, withheld), prepared.changes)
    env.update(environment.of_sfw(request.profile, prepared.machine))
    for op, facts in plan.facts:
        if op.ecosystem.needs_named_variables:
            named = (f.value for f in facts if f.kind is FactKind.NEEDED)
            env.update({name: "" for name in named if name in withheld})
    if plan.job.whole:
        env = shims.harmless_sfw(env, prepared.scratch)
    return env, withheld


def _echoes(request: Request, plan: Plan, step: Download) -> list[Echo | None]:
    descriptors = request.caller.progress
    if not descriptors:
        return [None, None]
    if step.before_program:
        descriptors = descriptors[-1:]
    strict, has_sfw = not step.own_program, not request.config.relay
    return [Echo(descriptor, strict, has_sfw, plan.job.is_task) for descriptor in descriptors]


def _supervision(request: Request, step: Download, received: list[int]) -> process.Supervision:
    def stop() -> bool:
        return bool(received or (request.caller.stop and request.caller.stop()))

    if not request.routed:
        return process.Supervision(request.config.timeout, stop, since=time.monotonic())
    has_keyboard = not step.before_program or os.isatty(0)
    return process.Supervision(None, stop, attached=True, stdin=has_keyboard)
