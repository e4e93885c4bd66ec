"""`SFWManager`: validate, prepare, run, judge, record."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from typing import Any

from . import config as settings
from .audit import record
from .config import SFWConfig
from .ecosystems.model import Fact, Invocation, Operation, Package, Phases, Task
from .firewall import discovery
from .firewall.status import status
from .pipeline import arrivals, judge
from .pipeline.preparation import Preparation
from .pipeline.request import Caller, Job, Place, RemoteRun
from .pipeline.run import Run
from .policy import allowlist as request
from .policy import rules as policy
from .policy.locks import Locks
from .profile import Profile
from .result import Finding, Refusal, SFWResult
from .runtime import environment, process
from .text.redact import redact
from .text.untrusted import one_line

__all__ = ["SFWConfig", "SFWManager", "SFWResult"]

_PLAIN = Caller()
_REMOTE_LIMITS = Finding(
    "remote",
    reason="it ran on a non-local backend: caches, environment policy, configuration files and"
    " script reading are local only, so only the command line and sfw's output were judged",
)


class SFWManager:
    def __init__(self, config: SFWConfig | None = None, profile: Profile | None = None) -> None:
        self.config = config or settings.load(None, os.environ)
        self._profile = profile

    @property
    def profile(self) -> Profile:
        return self._profile or Profile.current()

    def status(self) -> dict[str, Any]:
        report = status(self.config.sfw_bin, self.profile)
        if self.config.problems and report["usable"]:
            cause, repair = "; ".join(self.config.problems), "Correct the settings."
            report |= {
                "usable": False,
                "state": "invalid settings",
                "cause": cause,
                "repair": repair,
            }
        return report

    def run_command(
        self,
        command: str,
        workdir: str | os.PathLike[str] | None = None,
        verbose: bool = False,
        *,
        caller: Caller = _PLAIN,
    ) -> SFWResult:
        """Run one dependency operation. Every failure is a result; nothing is raised."""
        directory = str(workdir or "")
        try:
            if not caller.remote:
                directory = os.path.join(caller.cwd or os.getcwd(), directory).rstrip("/") or "/"
            op = request.operation(command)
            request.checked_workdir(workdir)
            self._admit(op, list(op.ecosystem.command_facts(op)))
            if caller.approve:
                caller.approve(command)
            if caller.remote:
                self._admit(op, policy.taken_as_sources(op.ecosystem.command_facts(op)))
                run = caller.remote(op, directory, self.config.timeout)
                return self.judge_remote(command, [op], run, directory, verbose, caller)
            cwd, env = caller.place() if caller.place else Place(os.getcwd(), os.environ)
            directory = request.directory(workdir, cwd, env.get("HOME") or self.profile.user_home)
            place = Place(directory, {**env, "PWD": directory})
            return self.run(Job(command, op.argv, [Task(op)], place, verbose=verbose), caller)
        except (Refusal, OSError) as error:
            return self.refuse(command, directory, error, caller)

    def run(self, job: Job, caller: Caller = _PLAIN) -> SFWResult:
        """Run all of `job` behind the firewall. Raises Refusal or OSError before it starts."""
        with ExitStack() as stack:
            return self._firewalled(job, Preparation(job, self.config, self.profile, stack), caller)

    def execute(self, job: Job, caller: Caller) -> SFWResult | Invocation:
        """Download what a routed command needs. An Invocation remains to run, outside sfw."""
        ops = [task.op for task in job.tasks]
        for op in ops:
            self._admit(op, list(op.ecosystem.command_facts(op)), downloading=False)
        with ExitStack() as stack:
            prepared = Preparation(job, self.config, self.profile, stack)
            splits = [op.ecosystem.phases(op, m, prepared.controls) for op, m, _ in prepared.parts]
            known = [split for split in splits if split and not split.run_downloads]
            # A script may make its own directory, where no probe can look beforehand.
            placed = not job.whole or all(os.path.isdir(task.cwd) for task in job.tasks)
            separable = placed and 0 < len(known) == len(splits)
            if separable and self._have_everything(job, prepared, known):
                prepared.settle(spoiled=False)
            elif job.whole or splits[0] is None:
                return self._firewalled(job, prepared, caller)
            else:
                fetch = job._replace(argv=splits[0].fetch, own_program=False)
                result = self._firewalled(fetch, prepared, caller, fetching=True)
                if not result.success:
                    return result
                if splits[0].run_downloads:
                    return self.run(job._replace(argv=splits[0].run.argv), caller)
            for lease in prepared.leases.values():
                lease.leave_to_program()
        if job.whole:
            offline = {name: v for op in ops for name, v in op.ecosystem.offline_env.items()}
            return Invocation(job.argv, offline | prepared.controls)
        return known[0].run

    def _have_everything(self, job: Job, prepared: Preparation, splits: Sequence[Phases]) -> bool:
        """Probes are offline, but may build what is cached, so they get no secrets either."""
        if any(split.fetch and not split.probes for split in splits):
            return False
        env = environment.override(job.place.env, prepared.changes)
        for name in environment.secrets(env, (), self.config.pass_env):
            del env[name]
        how = process.Supervision(attached=True)

        def succeeds(probe: Invocation, cwd: str) -> bool:
            answer = process.ask(probe.argv, cwd, {**env, **probe.env}, how)
            if answer.exit_code < 0:
                raise Refusal("a signal stopped the command before it started.", answer.exit_code)
            return answer.exit_code == 0

        return all(
            not split.fetch or any(succeeds(probe, part.machine.cwd) for probe in split.probes)
            for split, part in zip(splits, prepared.parts, strict=True)
        )

    def _admit(self, op: Operation, facts: Sequence[Fact], downloading: bool = True) -> None:
        if downloading and self.config.problems:
            raise Refusal(self.config.complaint)
        if objection := policy.objection(self.config, Locks(self.profile).names(), op, facts):
            raise objection

    def _firewalled(
        self, job: Job, prepared: Preparation, caller: Caller, fetching: bool = False
    ) -> SFWResult:
        try:
            facts, binary = self._clear(job, prepared)
        except Refusal:
            prepared.settle(spoiled=False)
            raise
        run = Run(job, prepared, facts, self.config, caller, fetching)
        result = run.go(binary, _redactor(job.place, caller))
        return self._conclude(result, job.place.cwd, run.arrived, caller)

    def _clear(self, job: Job, prepared: Preparation) -> tuple[list[Fact], str]:
        """The facts and sfw's path, once nothing stands in the way."""
        if self.config.problems:
            raise Refusal(self.config.complaint)
        facts = []
        for part in prepared.parts:
            facts += (own := policy.before_running(part.op, prepared.facts(part)))
            self._admit(part.op, own)
        found = discovery.find(self.config.sfw_bin, self.profile)
        if found.cause:
            raise Refusal(f"{found.cause} {found.repair} Nothing is downloaded without it.")
        if not job.whole and not prepared.parts[0].machine.which(job.argv[0]):
            raise Refusal(
                f"{job.argv[0]}: command not found on the terminal's PATH. Activate the environment"
                " that has it, use another manager, or ask the user to install it.",
                127,
            )
        return facts, found.binary

    def judge_remote(
        self,
        command: str,
        ops: Sequence[Operation],
        run: RemoteRun,
        directory: str,
        verbose: bool = False,
        caller: Caller = _PLAIN,
        visible: bool = True,
    ) -> SFWResult:
        """Judge a run that another machine's sfw made. `visible`: its output was not redirected."""
        observation = judge.Observation(ops, [None])
        observation.streams[0].feed(run.output.encode(errors="replace"))
        observation.streams[0].close()
        observation.report.read(run.evidence + "\n")
        observation.report.read_json(run.report)
        findings = [_REMOTE_LIMITS]
        if not (visible or observation.report.spoke or observation.report.blocked):
            findings.append(
                Finding("unchecked", reason="sfw's output was not seen, so it was not judged")
            )
        arrived = arrivals.arrived({}, {}, observation, not run.exit_code)
        facts = policy.taken_as_sources(
            fact for op in ops for fact in op.ecosystem.command_facts(op)
        )
        outcome = judge.Outcome(
            command, run.exit_code, run.interruption, observation, arrived, facts, findings
        )
        result = judge.judge(outcome, self.config, verbose, _redactor(Place("", {}), caller))
        return self._conclude(result, directory, arrived, caller)

    def refuse(
        self, command: object, directory: str, error: Exception, caller: Caller = _PLAIN
    ) -> SFWResult:
        hide = _redactor(Place("", {}), caller)
        message = str(error)
        if not isinstance(error, Refusal):
            message = f"the command could not be prepared: {error}. Repair that, then try again."
        text = hide(command[: 2 * request.MAX_LENGTH]) if isinstance(command, str) else ""
        code = getattr(error, "exit_code", None)
        result = SFWResult(False, "refused", text, code, error=hide(one_line(message, 2000)))
        return self._conclude(result, directory, (), caller)

    def _conclude(
        self, result: SFWResult, directory: str, arrived: Iterable[Package], caller: Caller
    ) -> SFWResult:
        result = record.run(result, directory, arrived, self.config, self.profile)
        if caller.on_result:
            caller.on_result(result)
        return result


def _redactor(place: Place, caller: Caller) -> Callable[[str], str]:
    env = {**os.environ, **place.env}
    return lambda text: caller.redact(redact(text, env))
