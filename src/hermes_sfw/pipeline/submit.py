"""The pipeline's entry: the tool, `exec` and the library all come through `submit`."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cache

from ..audit import record, running
from ..ecosystems.model import FactKind, Invocation, Operation, Task
from ..result import Refusal, SFWResult, Unusable, Verdict, unchecked
from ..runtime.temporary import Folder
from ..text import redact as redaction
from . import run
from .authorize import authorize_job, authorize_plan
from .evidence import Evidence
from .handover import Access, Handover
from .job import Job, read_job
from .judge import judge, listed, refused, spoils_cache
from .plan import Plan, make_plan, remote_plan
from .request import Place, RemoteRun, Request


def submit(request: Request) -> SFWResult | Handover:
    """Plan, authorize, run, judge and record one request. Every failure is a result.

    A Handover is a program whose downloads are done. The caller starts it, outside sfw.
    """
    job, plan = None, None
    with ExitStack() as cleanup:
        scratch = scratch_folder(request, cleanup)
        try:
            job = read_job(request, scratch)
            authorize_job(request, job)
            if job.downloads:
                cleanup.enter_context(running.at_work(request.profile))
            plan = make_plan(request, job, scratch, cleanup)
            allowed = authorize_plan(request, plan)

            if plan.offline_program and run.can_stay_offline(request, plan, allowed):
                return _hand_over(plan, plan.offline_program)
            if allowed.against_downloads:
                raise allowed.against_downloads
            if job.unchecked:
                _record_unchecked(request, job.place.cwd, job.unchecked)
            redact = redactor(request, plan)
            for download in run.steps(request, plan):
                with record.in_progress(request.profile, job.place.cwd, redact(request.command)):
                    evidence = run.download(request, plan, download, allowed.sfw)
                    result = judge(request, evidence, redact)
                    result = record_run(request, plan, evidence, result)
                if download.own_program or not result.success:
                    return result
            return _hand_over(plan, plan.program) if plan.program else result
        except (Refusal, OSError, ValueError) as error:
            if job and job.is_task and isinstance(error, Unusable):
                return _offline_task(request, job, error)
            return refuse(request, error, plan or (job and Plan(job)))


def refuse(request: Request, error: Exception, plan: Plan | None = None) -> SFWResult:
    """Record that a request did not run, and give the result that says why."""
    result = refused(request, error, redactor(request, plan))
    directory = plan.job.place.cwd if plan else _asked_directory(request)
    return _record(request, result, record.Observed(directory))


def judge_afterwards(request: Request, ops: Sequence[Operation], ran: RemoteRun) -> SFWResult:
    """Judge and record a routed command that has run on another backend, where `exec` is not."""
    plan = remote_plan(Job((), Place("", {}), [Task(op) for op in ops]))
    evidence = run.remote_evidence(plan, ran, saw_all_output=False)
    result = judge(request, evidence, redactor(request, plan))
    return record_run(request, plan, evidence, result)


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


def _offline_task(request: Request, job: Job, cause: Unusable) -> Handover:
    """Most runs of a task install nothing, so a broken firewall must not stop them."""
    _record_unchecked(
        request, job.place.cwd, [f"it ran with the managers offline, because {cause}"]
    )
    return Handover(Invocation(job.argv), Access.CLOSED)


def _hand_over(plan: Plan, program: Invocation) -> Handover:
    if plan.preparation:
        plan.preparation.caches.leave_to_program()
    return Handover.after(plan.job, program)


def record_run(request: Request, plan: Plan, evidence: Evidence, result: SFWResult) -> SFWResult:
    """Record the result of a download, and tell the caller."""
    if plan.preparation:
        plan.preparation.caches.end_download(spoiled=spoils_cache(result, evidence))
    if result.verdict != Verdict.CLEAN:
        evidence.output.end_line()
    packages = listed(result, evidence)
    observed = record.Observed(
        plan.job.place.cwd, packages, evidence.hosts, evidence.layers, evidence.folders
    )
    return _record(request, result, observed)


def _record(request: Request, result: SFWResult, observed: record.Observed) -> SFWResult:
    result = record.run(result, observed, request.config, request.profile)
    if request.caller.on_result:
        request.caller.on_result(result)
    return result


def _record_unchecked(request: Request, directory: str, reasons: Sequence[str]) -> None:
    """Log that a command runs without the firewall, and tell its caller."""
    record.intervention(
        request.profile, directory, request.command, "unchecked", "; ".join(reasons)
    )
    if request.caller.on_result:
        request.caller.on_result(unchecked(reasons))


def _asked_directory(request: Request) -> str:
    """Where a request meant to run, for the log of one that never got that far."""
    workdir = str(request.workdir or "")
    if request.caller.remote:
        return workdir
    try:
        return os.path.normpath(os.path.join(request.caller.cwd or os.getcwd(), workdir))
    except OSError:  # the current directory is gone
        return workdir


def redactor(request: Request, plan: Plan | None) -> Callable[[str], str]:
    """Gives the function that hides the secrets of this job in a text."""
    env = {**os.environ, **(plan.job.place.env if plan else {})}
    sources = (
        f
        for f in (plan.all_facts() if plan else ())
        if f.kind in (FactKind.SOURCE, FactKind.MIRROR)
    )
    # What the agent wrote stays readable, unless it is a registry's address.
    urls = [f.value for f in sources if "*" in "".join(f.serves) or f.value not in request.command]

    def redact(text: str) -> str:
        hidden = redaction.redact(redaction.without_paths(text, urls), env)
        return request.caller.redact(hidden)

    return redact
