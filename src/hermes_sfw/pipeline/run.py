"""Runs the steps of a plan, and gathers the evidence of each download."""

from __future__ import annotations

import os
from contextlib import suppress

from ..ecosystems import files
from ..ecosystems.model import FactKind, Invocation
from ..firewall import discovery
from ..firewall.echo import Echo
from ..result import Finding, Refusal
from ..runtime import environment, process
from . import arrivals
from .evidence import Evidence, Output
from .plan import Download, Plan
from .preparation import Preparation
from .request import RemoteRun, Request

_REMOTE_LIMITS = Finding(
    "remote",
    reason="it ran on a non-local backend: caches, environment policy, configuration files and"
    " script reading are local only, so only the command line and sfw's output were judged",
)


def probes_succeed(request: Request, plan: Plan, may_install: bool) -> bool:
    """Whether there is nothing to fetch. A probe may build what is cached, so it has no secrets."""
    assert plan.preparation
    env = environment.override(plan.job.place.env, plan.preparation.changes)
    env = environment.without(env, environment.secrets(env, (), request.config.pass_env))
    if not may_install:
        env = environment.override(env, plan.preparation.empty_caches())

    def succeeds(command: Invocation, cwd: str) -> bool:
        how = process.Supervision(attached=True)
        answer = process.ask(command.argv, cwd, {**env, **command.env}, how)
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
    """The evidence from another backend, whose files cannot be seen."""
    output = Output([task.op for task in plan.job.tasks], [None])
    output.streams[0].feed(ran.output.encode(errors="replace"))
    output.streams[0].close()
    output.report.read(ran.sfw_lines + "\n")
    output.report.read_json(ran.report)
    evidence = Evidence(ran.exit_code, ran.interruption, output, plan.all_facts())
    evidence.arrived = arrivals.arrived({}, {}, output, complete=not ran.exit_code)
    evidence.findings.append(_REMOTE_LIMITS)
    if not (saw_all_output or output.report.spoke or output.report.blocked):
        reason = "sfw's output was not seen, so it was not judged"
        evidence.findings.append(Finding("unchecked", reason=reason))
    return evidence


def _local_download(
    request: Request, plan: Plan, prepared: Preparation, step: Download, sfw: str
) -> Evidence:
    facts = plan.all_facts()
    report_path = os.path.join(prepared.scratch, "report.json")
    with suppress(FileNotFoundError):  # that of an earlier step
        os.remove(report_path)
    env, withheld = _environment(request, plan, prepared, step, sfw)
    env["SFW_JSON_REPORT_PATH"] = report_path
    output = Output((part.op for part in prepared.parts), _echoes(request, step))

    prepared.caches.start_download(spoils=any(fact.kind is FactKind.SOURCE for fact in facts))
    inspection = arrivals.Inspection(request.config, prepared)
    ending = _start(request, step, [sfw, *prepared.with_args(step.argv)], plan, env, output)
    output.report.read_json(files.text(report_path))

    evidence = Evidence(ending.exit_code, ending.interruption, output, facts, withheld=withheld)
    is_dry_run = all(part.op.arguments.has("--dry-run") for part in prepared.parts)
    evidence.completed = not (ending.exit_code or is_dry_run)
    evidence.findings += prepared.switches.findings
    evidence.cutoff = prepared.switches.cutoff
    try:
        inspection.add_to(evidence, complete=plan.job.whole or evidence.completed)
    except Exception as error:  # it has run, so sfw's own verdict must still get out
        evidence.findings.append(Finding("unchecked", reason=f"what arrived is unknown: {error!r}"))
    return evidence


def _environment(
    request: Request, plan: Plan, prepared: Preparation, step: Download, sfw: str
) -> tuple[dict[str, str], list[str]]:
    """The variables for sfw and all behind it, and the names of those that are withheld."""
    env = environment.for_firewall(plan.job.place.env, sfw)
    withheld = []
    if not step.own_program:
        needed = {fact.value for fact in plan.all_facts() if fact.kind is FactKind.NEEDED}
        withheld = environment.secrets(env, needed, request.config.pass_env)
    env = environment.override(environment.without(env, withheld), prepared.changes)
    if plan.job.whole:
        env = environment.with_harmless_sfw(env, prepared.scratch)
    return env, withheld


def _echoes(request: Request, step: Download) -> list[Echo | None]:
    descriptors = request.caller.progress
    if not descriptors:
        return [None, None]
    if step.before_program:
        descriptors = descriptors[-1:]
    return [Echo(descriptor, strict=not step.own_program) for descriptor in descriptors]


def _start(
    request: Request,
    step: Download,
    argv: list[str],
    plan: Plan,
    env: dict[str, str],
    output: Output,
) -> process.Ending:
    caller = request.caller
    how = process.Supervision(request.config.timeout, caller.stop)
    if request.routed:
        has_keyboard = not step.before_program or os.isatty(0)
        how = process.Supervision(None, caller.stop, attached=True, stdin=has_keyboard)
    if caller.on_start:
        caller.on_start()
    try:
        ending = process.run(argv, plan.job.place.cwd, env, output.streams, how)
    except (OSError, ValueError) as error:
        problem = f"sfw ({argv[0]}) could not be started: {error}."
        raise Refusal(f"{problem} {discovery.INSTALL}") from None
    for stream in output.streams:
        stream.close()
    return ending
