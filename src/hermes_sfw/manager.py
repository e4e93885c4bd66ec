"""`SFWManager`: validate, prepare, run, judge, record."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from typing import Any

from . import config as settings
from . import judge, policy, record, request
from .caller import Caller, Job, Place, RemoteRun
from .config import SFWConfig
from .ecosystems.common import files
from .ecosystems.common.model import Ecosystem, Fact, Is, Operation, Package, Split, Step, Task
from .firewall import discovery, environment, process
from .firewall.output import Relay
from .firewall.status import status
from .lockdown import Locks
from .preparation import Preparation
from .profile import Profile
from .redact import redact
from .result import Finding, Refusal, SFWResult
from .untrusted import one_line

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
            op = request.operation(command)
            request.checked_workdir(workdir)
            self._admit(op, list(op.ecosystem.stated(op)))
            if caller.approve:
                caller.approve(command)
            if caller.remote:
                self._admit(op, policy.taken_as_sources(op.ecosystem.stated(op)))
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

    def execute(self, job: Job, caller: Caller) -> SFWResult | Step:
        """Download what a routed command needs. A Step is what remains to run, outside sfw."""
        ops = [task.op for task in job.tasks]
        for op in ops:
            self._admit(op, list(op.ecosystem.stated(op)), downloading=False)
        with ExitStack() as stack:
            prepared = Preparation(job, self.config, self.profile, stack)
            splits = [op.ecosystem.split(op, m, prepared.controls) for op, m, _ in prepared.parts]
            known = [split for split in splits if split and not split.run_downloads]
            if 0 < len(known) == len(splits) and self._have_everything(job, prepared, known):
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
                lease.bequeath()
        if job.whole:
            offline = {name: v for op in ops for name, v in op.ecosystem.offline_env.items()}
            return Step(job.argv, offline | prepared.controls)
        return known[0].run

    def _have_everything(self, job: Job, prepared: Preparation, splits: Sequence[Split]) -> bool:
        """Probes are offline, but may build what is cached, so they get no secrets either."""
        if any(split.fetch and not split.probes for split in splits):
            return False
        env = environment.override(job.place.env, prepared.changes)
        for name in environment.secrets(env, (), self.config.pass_env):
            del env[name]
        how = process.Supervision(attached=True)

        def succeeds(probe: Step, cwd: str) -> bool:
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
            raise Refusal(objection)

    def _firewalled(
        self, job: Job, prepared: Preparation, caller: Caller, fetching: bool = False
    ) -> SFWResult:
        try:
            facts, binary = self._clear(job, prepared)
        except Refusal:
            prepared.settle(spoiled=False)
            raise
        env = environment.for_firewall(job.place.env, binary)
        needed = {fact.value for fact in facts if fact.kind is Is.NEEDED}
        withheld = [] if job.own_program else environment.secrets(env, needed, self.config.pass_env)
        report_path = os.path.join(prepared.scratch, "report.json")
        env = {name: value for name, value in env.items() if name not in withheld}
        env = environment.override(env, {**prepared.changes, "SFW_JSON_REPORT_PATH": report_path})
        env = environment.one_proxy(prepared.scratch, env) if job.whole else env
        overtaken = any(lease.retired for lease in prepared.leases.values())
        for lease in prepared.leases.values() if any(f.kind is Is.SOURCE for f in facts) else ():
            lease.retire()  # now, so that no other run joins it
            overtaken = True

        before = prepared.inventory()
        versions = _identified(before, before) if self.config.min_release_age else {}
        progress = caller.progress[-1:] if fetching else caller.progress
        relays = [Relay(destination, strict=not job.own_program) for destination in progress]
        observation = judge.Observation(
            (part.op for part in prepared.parts), relays or [None, None]
        )
        keyboard = job.attached and (not fetching or os.isatty(0))  # piped input is the program's
        timeout = None if job.attached else self.config.timeout
        how = process.Supervision(timeout, caller.stop, job.attached, keyboard)
        argv = [binary, *prepared.with_args(job.argv)]
        if caller.on_start:
            caller.on_start()
        try:
            ending = process.run(argv, job.place.cwd, env, observation.streams, how)
        except (OSError, ValueError) as error:
            prepared.settle(spoiled=False)
            raise Refusal(
                f"sfw ({binary}) could not be started: {error}. {discovery.INSTALL}"
            ) from None
        for stream in observation.streams:
            stream.close()
        observation.report.read_json(files.text(report_path))

        after = prepared.inventory()
        complete = job.whole or not ending.exit_code
        arrived = _arrived(_identified(after.keys() - before.keys(), after), observation, complete)
        replaced = versions.keys() - _identified(after, after).keys() if versions else ()
        findings = prepared.findings + self._reused(prepared, observation, arrived)
        if self.config.min_release_age:
            findings += judge.downgrades([*replaced, *observation.removed], arrived)
        if not overtaken and any(lease.retired for lease in prepared.leases.values()):
            reason = (
                "another run spoiled the shared cache meanwhile, and packages may have come from it"
            )
            findings += (
                [Finding("unchecked", reason=reason)]
                if len(arrived) > observation.report.fetched
                else []
            )
        facts += [fact for part in prepared.parts for fact in prepared.facts(part, list(arrived))]
        cutoff = prepared.gate.cutoff if prepared.gate else ""
        outcome = judge.Outcome(
            job.command, *ending, observation, arrived, facts, findings, withheld, cutoff
        )
        result = judge.judge(outcome, self.config, job.verbose, _redactor(job.place, caller))
        spoiling = ("interrupted", "firewall_error", "flagged", "unchecked")
        with suppress(OSError):  # an unsettled lease retires its cache by itself
            prepared.settle(spoiled=any(finding.kind in spoiling for finding in result.findings))
        if relays and relays[-1].mid_line and result.verdict != "clean":
            Relay(2, strict=False).write("\n")
        return self._conclude(result, job.place.cwd, arrived, caller)

    def _clear(self, job: Job, prepared: Preparation) -> tuple[list[Fact], str]:
        """The facts and sfw's path, once nothing stands in the way."""
        if self.config.problems:
            raise Refusal(self.config.complaint)
        facts = []
        for part in prepared.parts:
            facts += (own := prepared.facts(part))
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

    def _reused(
        self,
        prepared: Preparation,
        observation: judge.Observation,
        arrived: dict[Package, Ecosystem],
    ) -> list[Finding]:
        findings = []
        for op, machine, _ in prepared.parts:
            store = op.ecosystem.reused(op, machine, observation.text)
            own = not self.config.isolated_cache and op.ecosystem.cache_variable(op, machine)
            if own and len(arrived) > observation.report.fetched:
                store = f"{op.ecosystem.name}'s own cache (`isolated_cache` is off)"
            if store:
                reason = f"packages already in {store} are not requested, so sfw did not check them"
                findings.append(Finding("reused", reason=reason))
        return findings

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
        if not (visible or observation.report.spoke):
            findings.append(
                Finding("unchecked", reason="sfw's output was not seen, so it was not judged")
            )
        arrived = _arrived({}, observation, not run.exit_code)
        facts = policy.taken_as_sources(fact for op in ops for fact in op.ecosystem.stated(op))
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


def _identified(marks: Iterable[str], owners: dict[str, Operation]) -> dict[Package, Ecosystem]:
    ecosystems = ((mark, owners[mark].ecosystem) for mark in marks)
    return {package: e for mark, e in ecosystems for package in e.identify(mark)}


def _arrived(
    on_disk: dict[Package, Ecosystem], observation: judge.Observation, complete: bool
) -> dict[Package, Ecosystem]:
    """What the disk shows, and what the manager printed besides."""
    arrived = {p: e for p, e in on_disk.items() if complete or not e.all_or_nothing}
    printed = dict(observation.added)
    for name, version in observation.report.installed:
        printed.setdefault(Package(name, version), Ecosystem())
    known = {package[:2] for package in arrived} | {(package.name, "") for package in arrived}
    return arrived | {p: e for p, e in printed.items() if complete and p[:2] not in known}
