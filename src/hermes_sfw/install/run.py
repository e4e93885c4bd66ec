"""Runs the steps of a plan, and gathers the evidence of each download."""

from __future__ import annotations

import os
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from subprocess import DEVNULL

from ..config import SFWConfig
from ..firewall.authority import find_openssl
from ..firewall.echo import Echo
from ..firewall.relay import Relay, nowhere
from ..managers.facts import Fact, Source, Variable, only
from ..managers.installers import INSTALLERS
from ..managers.model import Invocation, Operation, Release
from ..policy import origins, secrets
from ..policy.sources import is_trusted
from ..result import Finding, Refusal
from ..runtime import environment, process, signals, turns
from ..runtime.output import Stream
from ..sandbox.rings import Who
from . import arrivals, start
from .authorize import Authorization
from .causes import explain_failure
from .containment import Containment
from .evidence import Evidence, Output
from .git_watch import GitWatch
from .launch import Firewalled
from .observer import Observer, stored_packages_have_passed
from .plan import Download, Plan
from .preparation import Preparation
from .questions import asking_apart
from .request import RemoteRun, Request

_REMOTE_LIMITS = Finding("remote", reason="only sfw's output was judged")


def can_stay_offline(request: Request, plan: Plan, allowed: Authorization) -> bool:
    """Whether a plan's program can run without a start of sfw. Raises Refusal."""
    if plan.downloads and not _succeeds_offline(request, plan, plan.probes, allowed.may_install):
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
    if plan.call.manager.has_kept_index(plan.call.op, plan.preparation.as_run):
        return
    if not _succeeds_offline(request, plan, [plan.rehearsal], may_install=True):
        yield Download(plan.call.op.argv, runs_a_program=True)


def _succeeds_offline(
    request: Request, plan: Plan, probes: Sequence[Invocation], may_install: bool
) -> bool:
    """Whether there is nothing to fetch. A probe may build what is cached, so it has no secrets."""
    prepared = plan.preparation
    assert prepared
    env = prepared.as_run.env
    env = environment.without(env, environment.secrets(env, (), request.config.pass_env))
    if not may_install:
        env = environment.override(env, prepared.empty_cache())
    how = process.Supervision(attached=True)

    def succeeds(command: Invocation) -> bool:
        argv, variables = command.argv, {**env, **command.env}
        if plan.call.manager.probe_builds:
            who = Who.DEPENDENCY if prepared.builds_apart else Who.MANAGER
            containment = Containment(request, prepared, plan.facts)
            code, unread = 127, [Stream(lambda _: None)]
            with Relay(("", 0), nowhere) as relay, suppress(FileNotFoundError):
                code = containment.run(who, (argv, variables), relay, unread, how).exit_code
        else:
            code = process.ask(argv, plan.call.machine.cwd, variables, how).exit_code
        if code < 0:
            raise Refusal("a signal stopped the command before it started.", code)
        return code == 0

    return any(map(succeeds, probes))


def download(request: Request, plan: Plan, step: Download, sfw: str) -> Evidence:
    """Run one command behind the firewall. Raises Refusal if it cannot be started."""
    if remote := request.caller.remote:
        ran = remote(plan.call.op, plan.call.machine.cwd, request.config.timeout)
        return remote_evidence([plan.call.op], plan.facts, ran, saw_all_output=True)
    assert plan.preparation
    return _local_download(request, plan, plan.preparation, step, sfw)


def remote_evidence(
    ops: Sequence[Operation], facts: list[Fact], ran: RemoteRun, saw_all_output: bool
) -> Evidence:
    """The evidence from another backend, whose files and connections cannot be seen."""
    output = Output([INSTALLERS[op.ecosystem] for op in ops], [None])
    output.streams[0].feed(ran.output.encode(errors="replace"))
    output.close()
    output.report.read(ran.sfw_lines + "\n")
    output.report.read_json(ran.report)
    ending = process.Ending(ran.exit_code, ran.interruption)
    output.report.faults.update(start.faults_in_ending(ending, output))
    evidence = Evidence(*ending, output, facts)
    evidence.arrived = evidence.used = arrivals.arrived((), output, complete=not ran.exit_code)
    evidence.sources = dict.fromkeys(_seen_by_sfw(ops, evidence), origins.PUBLIC)
    evidence.findings.append(_REMOTE_LIMITS)
    if not (saw_all_output or output.report.spoke or output.report.blocked):
        reason = "sfw's output was not seen, so it was not judged"
        evidence.findings.append(Finding("unchecked", reason=reason))
    return evidence


def _seen_by_sfw(ops: Sequence[Operation], evidence: Evidence) -> list[Release]:
    """What came from the default index, if sfw counted enough downloads for all of that."""
    text = evidence.output.text
    targets = [target for op in ops for target in op.targets]
    from_index = [
        each.release
        for each in evidence.arrived
        if each.owner.is_from_index(each.package, text, targets)
    ]
    return from_index if evidence.output.report.fetched >= len(from_index) else []


def _local_download(
    request: Request, plan: Plan, prepared: Preparation, step: Download, sfw: str
) -> Evidence:
    config, machine = request.config, plan.call.machine
    env, withheld = _environment(request, plan, prepared, step, sfw)
    output = Output([plan.call.manager], _echoes(request, step), config.relay, step.runs_a_program)
    evidence = Evidence(0, "", output, list(plan.facts), withheld=withheld)
    containment = None if step.runs_a_program else Containment(request, prepared, plan.facts)
    argv, enclose = prepared.with_args(step.argv), request.caller.enclose
    command = Firewalled(argv, env, prepared, plan.facts, containment, enclose, step.before_program)

    with ExitStack() as cleanup:
        received = cleanup.enter_context(signals.caught(signals.STOPS if request.is_routed else ()))
        how = _supervision(request, step, received)
        folders = []  # in which an undo must not take back another install
        if containment:
            folders = [*containment.reach.projects, *plan.call.manager.destinations(*plan.call)]
        is_alone = cleanup.enter_context(turns.taken(folders, request.profile.state("turns"), how))
        observer = Observer(request, plan, prepared, step)
        git = GitWatch([] if step.runs_a_program else [machine.cwd])
        cleanup.enter_context(observer.undo)
        prepared.cache.start_download(spoils=_has_an_untrusted_source(plan, config))
        if request.caller.on_start:
            request.caller.on_start()

        if config.relay:
            openssl = find_openssl(request.profile)
            ending = start.through_relay(command, sfw, openssl, observer, evidence, how)
        else:
            ending = start.directly(command, sfw, output, how)
        output.of_sfw.close()
        evidence.exit_code, evidence.interruption = ending
        if not config.relay:
            asking = process.Supervision(config.timeout, how.stop)
            observer.look(evidence, asking_apart(sfw, machine, request.profile, asking))
        evidence.findings += [*prepared.findings(), *git.findings()]
        if containment:
            containment.add_to(evidence)
        observer.conclude(evidence)
        explain_failure(evidence)
        observer.undo_if_suspect(evidence, is_alone())

    _add_late_trouble(evidence, received)
    return evidence


def _has_an_untrusted_source(plan: Plan, config: SFWConfig) -> bool:
    return not all(is_trusted(config, source.address) for source in only(Source, plan.facts))


def _add_late_trouble(evidence: Evidence, received: Sequence[int]) -> None:
    """Add a signal that came while we waited for sfw, and output that could not be passed on."""
    if received:
        evidence.exit_code, evidence.interruption = -received[0], signals.in_words(received[0])
    if error := evidence.output.write_error:
        evidence.exit_code = evidence.exit_code or 1
        reason = f"output was lost: {error.strerror}"
        evidence.findings.append(Finding("write_error", reason=reason))


def _environment(
    request: Request, plan: Plan, prepared: Preparation, step: Download, sfw: str
) -> tuple[dict[str, str], list[str]]:
    """The variables for sfw and all behind it, and the names of those that are withheld."""
    config, manager, machine = request.config, plan.call.manager, plan.call.machine
    env = environment.for_firewall(machine.env, sfw)
    released = secrets.released(config, machine, manager.registry, plan.facts)
    withheld = [] if step.runs_a_program else environment.secrets(env, released, config.pass_env)
    env = environment.override(environment.without(env, withheld), prepared.changes)
    env.update(environment.of_sfw(request.profile, machine))
    if manager.needs_named_variables:
        named = (variable.name for variable in only(Variable, plan.facts))
        env.update({name: "" for name in named if name in withheld})
    return env, withheld


def _echoes(request: Request, step: Download) -> list[Echo | None]:
    descriptors = request.caller.progress
    if not descriptors:
        return [None, None]
    if step.before_program:
        descriptors = descriptors[-1:]
    strict, has_sfw = not step.runs_a_program, not request.config.relay
    return [Echo(descriptor, strict, has_sfw) for descriptor in descriptors]


def _supervision(request: Request, step: Download, received: list[int]) -> process.Supervision:
    def stop() -> bool:
        return bool(received or (request.caller.stop and request.caller.stop()))

    if not request.is_routed:
        return process.Supervision(request.config.timeout, stop, since=time.monotonic())
    has_keyboard = not step.before_program or os.isatty(0)
    return process.Supervision(None, stop, attached=True, stdin=None if has_keyboard else DEVNULL)
