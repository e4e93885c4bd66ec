"""Asks sfw about packages that it did not see, by requesting the start of each one's archive.

Nothing is stored or unpacked, so none of their code runs.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from typing import NamedTuple

from ..managers.model import Machine, Package
from ..managers.node.registry import REGISTRY as NPM
from ..profile import Profile
from ..result import Finding, Refusal
from ..runtime import environment
from ..runtime.process import Ending, Supervision
from . import trust
from .protocols import PROTOCOLS
from .public import QUARANTINED, REFUSED, PublicRegistries
from .report import Report
from .session import Proxy
from .sfw import Question as Question
from .sfw import Sfw
from .upstream import Upstream

_THREADS = 8

Progress = Callable[[int], None]


# An empty placeholder that sfw always blocks, and that Socket documents as safe to try.
CONTROL = Question(NPM, Package("lodahs", "0.0.1-security"))


class Answers(NamedTuple):
    """sfw's report, and why there is no pass for each question that has none."""

    report: Report
    unanswered: dict[Question, str]


def ask(
    questions: Sequence[Question],
    sfw: str,
    program: str,
    machine: Machine,
    profile: Profile,
    how: Supervision,
    progress: Progress = lambda done: None,
) -> Answers:
    """Ask in a start of sfw of its own, which is told that it runs the manager `program`."""
    env = environment.for_sfw_alone(profile, machine, sfw)
    alone = Sfw.alone([sfw, program, "--version"], machine._replace(cwd="/", env=env), how)
    return ask_alone(questions, alone, machine, progress)


def ask_alone(
    questions: Sequence[Question],
    sfw: Sfw,
    machine: Machine,
    progress: Progress = lambda done: None,
) -> Answers:
    """Start this sfw, put the questions to it, and end it."""
    how = sfw.how._replace(since=time.monotonic())
    unanswered: dict[Question, str] = {}
    try:
        with sfw:
            ending = sfw.open()
            if isinstance(ending, Proxy):
                with closing(Upstream(sfw.proxy, trust.roots(machine.env))) as upstream:
                    public = PublicRegistries(upstream, machine)
                    unanswered = put(questions, sfw, public, how, progress)
                ending = sfw.close(Ending(0, how.reason_to_stop()))
        trouble = ending.interruption or sfw.report.gap(len(questions) - len(unanswered))
    except (Refusal, OSError) as error:
        trouble = str(error)
    if trouble:
        unanswered = dict.fromkeys(questions, f"sfw gave no usable answer: {trouble}") | unanswered
    return Answers(sfw.report, unanswered)


def put(
    questions: Sequence[Question],
    sfw: Sfw,
    public: PublicRegistries,
    how: Supervision,
    progress: Progress = lambda done: None,
) -> dict[Question, str]:
    """Put questions to sfw. Returns why each archive that did not come did not.

    One that came has passed only if sfw's report turns out to cover it.
    """

    def problem_with(question: Question) -> str:
        with sfw.in_use():
            problem = public.problem_with(PROTOCOLS[question.registry.name], question.package)
            if not problem:
                sfw.let_through(question)
            elif problem == REFUSED:
                sfw.refused(question)
        return problem

    pool = ThreadPoolExecutor(_THREADS)
    try:
        futures = {each: pool.submit(problem_with, each) for each in questions}
        for done, future in enumerate(futures.values()):
            progress(done)
            while not (future.done() or how.reason_to_stop()):
                with suppress(TimeoutError):
                    future.result(0.05)
        problems = {
            question: future.result() if future.done() else "asking was cut short"
            for question, future in futures.items()
        }
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
    for (registry, package), problem in problems.items():
        if problem == QUARANTINED:
            sfw.report.add_block(registry.name, Finding("blocked", *package[:2], problem))
    return {question: problem for question, problem in problems.items() if problem}
