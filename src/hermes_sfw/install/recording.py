"""Writes a call's result into the log, without secrets, and tells the caller."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager

from ..history import record
from ..managers.facts import Fact, Mirror, Source
from ..result import SFWResult, Verdict
from ..text import redact as redaction
from .evidence import Evidence
from .install import Install
from .judge import Redactor, judge, listed, refused, spoils_cache
from .project import add_repairs, changed_by
from .request import Place, Request


def in_progress(install: Install) -> AbstractContextManager[object]:
    """If we are killed inside this block, a later run records that."""
    redact = redactor(install.request, install.machine.env, install.facts)
    return record.in_progress(install.profile, install.machine.cwd, redact(install.request.command))


def conclude(install: Install, evidence: Evidence) -> SFWResult:
    """Judge and record a call's download, and let its cache go on only if all was well."""
    project, env = changed_by(install), install.machine.env
    result = judge_and_record(install.request, evidence, project, env, install.facts)
    install.cache.end_download(spoiled=spoils_cache(result, evidence))
    return result


def judge_and_record(
    request: Request,
    evidence: Evidence,
    project: str,
    env: Mapping[str, str],
    facts: Sequence[Fact] = (),
) -> SFWResult:
    """The verdict for what has come into a project on this machine, by whatever way."""
    add_repairs(evidence, project, env)
    result = judge(request, evidence, redactor(request, env, facts))
    return record_run(request, project, evidence, result)


def record_run(
    request: Request, directory: str, evidence: Evidence, result: SFWResult
) -> SFWResult:
    """Record the result of any download."""
    if result.verdict != Verdict.CLEAN:
        evidence.output.end_line()
    packages = listed(result, evidence)
    observed = record.Observed(
        directory, packages, evidence.hosts, evidence.rings.layers, evidence.disk.folders
    )
    return _record(request, result, observed)


def refuse(
    request: Request, error: Exception, place: Place | None = None, facts: Sequence[Fact] = ()
) -> SFWResult:
    """Record that a request did not run, and give the result that says why."""
    directory, env = place or (_asked_directory(request), {})
    result = refused(request, error, redactor(request, env, facts))
    return _record(request, result, record.Observed(directory))


def redactor(request: Request, env: Mapping[str, str], facts: Sequence[Fact] = ()) -> Redactor:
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
