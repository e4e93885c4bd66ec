"""A call on another backend, where only the command line and sfw's output can be seen."""

from __future__ import annotations

from collections.abc import Sequence

from ..history import record
from ..managers.installers import INSTALLERS
from ..managers.model import Operation, Release
from ..policy import origins, rules
from ..result import Finding, Refusal, SFWResult
from ..runtime.process import Ending
from . import arrivals, permit
from .evidence import Evidence, OnDisk
from .judge import judge
from .output import Output
from .recording import record_run, redactor, refuse
from .request import Place, RemoteRun, Request


def run(request: Request, op: Operation, place: Place) -> SFWResult:
    """Permit, run, judge and record one call of the tool."""
    config, facts = request.config, rules.taken_as_sources(op.facts)
    refusal = permit.refusal_of(request, op, facts) or rules.cannot_be_strict(
        config, is_local=False
    )
    redact = redactor(request, {}, facts)
    assert request.caller.remote
    try:
        if refusal:
            raise refusal
        with record.in_progress(request.profile, place.cwd, redact(request.command)):
            evidence = _evidence([op], request.caller.remote(op, place.cwd, config.timeout))
            return record_run(request, place.cwd, evidence, judge(request, evidence, redact))
    except Refusal as error:
        return refuse(request, error, place, facts)


def judge_afterwards(request: Request, ops: Sequence[Operation], ran: RemoteRun) -> SFWResult:
    """Judge and record a routed command that has run there, where `exec` is not."""
    evidence = _evidence(ops, ran)
    if not (evidence.output.report.spoke or evidence.output.report.blocked):
        reason = "sfw's output was not seen, so it was not judged"
        evidence.findings.append(Finding("unchecked", reason=reason))
    result = judge(request, evidence, redactor(request, {}, evidence.facts))
    return record_run(request, "", evidence, result)


def _evidence(ops: Sequence[Operation], ran: RemoteRun) -> Evidence:
    output = Output([INSTALLERS[op.grammar] for op in ops], [None])
    output.streams[0].feed(ran.output.encode(errors="replace"))
    output.close()
    output.report.read(ran.sfw_lines + "\n")
    output.report.read_json(ran.report)
    output.add_ending_of_sfw(Ending(ran.exit_code, ran.interruption))
    facts = rules.taken_as_sources(fact for op in ops for fact in op.facts)
    evidence = Evidence(ran.exit_code, ran.interruption, output, facts)
    arrived = arrivals.arrived((), output, complete=not ran.exit_code)
    evidence.disk = OnDisk(arrived, used=arrived)
    evidence.account.sources = dict.fromkeys(_seen_by_sfw(ops, evidence), origins.PUBLIC)
    evidence.findings.append(Finding("remote", reason="only sfw's output was judged"))
    return evidence


def _seen_by_sfw(ops: Sequence[Operation], evidence: Evidence) -> list[Release]:
    """What came from the default index, if sfw counted enough downloads for all of that."""
    text = evidence.output.text
    targets = [target for op in ops for target in op.targets]
    from_index = [
        each.release
        for each in evidence.disk.arrived
        if each.owner.is_from_index(each.package, text, targets)
    ]
    return from_index if evidence.output.report.fetched >= len(from_index) else []
