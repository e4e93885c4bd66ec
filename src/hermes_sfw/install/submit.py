"""The pipeline's entry: the tool, `exec` and the library all come through `submit`."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import cache

from ..history import record, running
from ..managers.facts import Fact, Mirror, Source
from ..managers.model import Invocation, Operation
from ..policy import allowlist
from ..result import Refusal, SFWResult, Verdict
from ..runtime.temporary import Folder
from ..text import redact as redaction
from . import run
from .authorize import authorize_command, authorize_plan
from .evidence import Evidence
from .judge import judge, listed, refused, spoils_cache
from .plan import Download, Plan, make_plan, remote_plan, with_program_apart
from .project import add_repairs, changed_by
from .request import Place, RemoteRun, Request, place_of


def submit(request: Request) -> SFWResult | Invocation:
    """Permit, fetch, judge and record one manager call. Every failure is a result.

    An Invocation is a runner's program, whose downloads are done. The caller starts it.
    """
    place, plan = None, None
    with ExitStack() as cleanup:
        try:
            op = request.operation or allowlist.operation(request.command)
            place = place_of(request, allowlist.workdir(request.workdir))
            authorize_command(request, op, place)
            cleanup.enter_context(running.at_work(request.profile))
            plan = make_plan(request, op, place, scratch_folder(request, cleanup), cleanup)
            allowed = authorize_plan(request, plan)

            if plan.program and run.can_stay_offline(request, plan, allowed):
                return _hand_over(plan, plan.program)
            if allowed.against_downloads:
                raise allowed.against_downloads
            for step in run.steps(request, plan):
                result = _download(request, plan, step, allowed.sfw)
                if step.runs_a_program or not result.success:
                    return result
            if plan.preparation and plan.preparation.builds_apart and plan.program:
                plan = with_program_apart(plan)  # its packages are in another cache by now
            return _hand_over(plan, plan.program) if plan.program else result
        except (Refusal, OSError, ValueError) as error:
            return refuse(request, error, place, plan.facts if plan else ())


def _download(request: Request, plan: Plan, step: Download, sfw: str) -> SFWResult:
    directory, env, *_ = plan.call.machine
    redact = redactor(request, env, plan.facts)
    with record.in_progress(request.profile, directory, redact(request.command)):
        evidence = run.download(request, plan, step, sfw)
        if plan.preparation:
            directory = changed_by(plan.call)
            add_repairs(evidence, directory, env)
        result = judge(request, evidence, redact)
        if plan.preparation:
            plan.preparation.cache.end_download(spoiled=spoils_cache(result, evidence))
        return record_run(request, directory, evidence, result)


def _hand_over(plan: Plan, program: Invocation) -> Invocation:
    if plan.preparation:
        plan.preparation.cache.leave_to_program()
    return program


def refuse(
    request: Request, error: Exception, place: Place | None = None, facts: Sequence[Fact] = ()
) -> SFWResult:
    """Record that a request did not run, and give the result that says why."""
    directory, env = place or (_asked_directory(request), {})
    result = refused(request, error, redactor(request, env, facts))
    return _record(request, result, record.Observed(directory))


def judge_afterwards(request: Request, ops: Sequence[Operation], ran: RemoteRun) -> SFWResult:
    """Judge and record a routed command that has run on another backend, where `exec` is not."""
    facts = [fact for op in ops for fact in remote_plan(op, "").facts]
    evidence = run.remote_evidence(ops, facts, ran, saw_all_output=False)
    result = judge(request, evidence, redactor(request, {}, facts))
    return record_run(request, "", evidence, result)


def scratch_folder(request: Request, cleanup: ExitStack) -> Callable[[], str]:
    """Gives a private folder, which is made only when it is first needed."""

    @cache
    def folder() -> str:
        parent = tempfile.gettempdir()
        if os.statvfs(parent).f_flag & getattr(os, "ST_NOEXEC", 0):  # the launcher must run there
            parent = request.profile.state("tmp")
            os.makedirs(parent, mode=0o700, exist_ok=True)
        return cleanup.enter_context(Folder.make("run", parent))

    return folder


def record_run(
    request: Request, directory: str, evidence: Evidence, result: SFWResult
) -> SFWResult:
    """Record the result of a download, and tell the caller."""
    if result.verdict != Verdict.CLEAN:
        evidence.output.end_line()
    packages = listed(result, evidence)
    observed = record.Observed(
        directory, packages, evidence.hosts, evidence.layers, evidence.folders
    )
    return _record(request, result, observed)


def _record(request: Request, result: SFWResult, observed: record.Observed) -> SFWResult:
    result = record.run(result, observed, request.config, request.profile)
    if request.caller.on_result:
        request.caller.on_result(result)
    return result


def _asked_directory(request: Request) -> str:
    """Where a request meant to run, for the log of one that never got that far."""
    workdir = str(request.workdir or "")
    if request.caller.remote:
        return workdir
    try:
        return os.path.normpath(os.path.join(request.caller.cwd or os.getcwd(), workdir))
    except OSError:  # the current directory is gone
        return workdir


def redactor(
    request: Request, env: Mapping[str, str], facts: Sequence[Fact] = ()
) -> Callable[[str], str]:
    """Gives the function that hides the secrets of a run in a text."""
    env = {**os.environ, **env}
    sources = (fact for fact in facts if isinstance(fact, Source | Mirror))
    # What the agent wrote stays readable, unless it is a registry's address.
    urls = [
        s.address for s in sources if "*" in "".join(s.serves) or s.address not in request.command
    ]

    def redact(text: str) -> str:
        hidden = redaction.redact(redaction.without_paths(text, urls), env)
        return request.caller.redact(hidden)

    return redact
