"""One prepared command behind the firewall, from its environment to its verdict."""

from __future__ import annotations

import os
from collections.abc import Callable, Sequence
from contextlib import suppress

from ..config import SFWConfig
from ..ecosystems import files
from ..ecosystems.model import Fact, FactKind
from ..firewall import discovery
from ..result import Finding, Refusal, SFWResult
from ..runtime import environment, process
from ..runtime.output import Echo
from . import arrivals
from .arrivals import Arrivals, Inventory
from .judge import Observation, Outcome, judge
from .preparation import Preparation
from .request import Caller, Job

_SPOILING = ("interrupted", "firewall_error", "flagged", "unchecked")


class Run:
    """`fetching`: a program follows, so stdin and stdout are left to it."""

    def __init__(
        self,
        job: Job,
        prepared: Preparation,
        facts: Sequence[Fact],
        config: SFWConfig,
        caller: Caller,
        fetching: bool,
    ) -> None:
        self._job, self._prepared, self._facts = job, prepared, list(facts)
        self._config, self._caller, self._fetching = config, caller, fetching
        self._report = os.path.join(prepared.scratch, "report.json")
        progress = caller.progress[-1:] if fetching else caller.progress
        self._relays = [Echo(target, strict=not job.own_program) for target in progress]
        self._seen = Observation((part.op for part in prepared.parts), self._relays or [None, None])
        self.arrived: Arrivals = {}

    def go(self, binary: str, redact: Callable[[str], str]) -> SFWResult:
        job, prepared = self._job, self._prepared
        env, withheld = self._environment(binary)
        if any(fact.kind is FactKind.SOURCE for fact in self._facts):
            for lease in prepared.leases.values():
                lease.retire()  # now, so that no other run joins it
        sound = not self._cache_retired()
        before = prepared.inventory()
        old = arrivals.identified(before, before) if self._config.min_release_age else {}

        ending = self._start([binary, *prepared.with_args(job.argv)], env)

        findings = list(prepared.findings)
        rehearsal = all(part.op.arguments.has("--dry-run") for part in prepared.parts)
        done = not (ending.exit_code or rehearsal)
        try:
            findings += self._inspect(before, old, job.whole or done, sound)
        except Exception as error:  # it has run, so sfw's own verdict must still get out
            findings.append(Finding("unchecked", reason=f"what arrived is unknown: {error!r}"))
        cutoff = prepared.gate.cutoff if prepared.gate else ""
        outcome = Outcome(
            job.command, *ending, self._seen, self.arrived, self._facts, findings, withheld, cutoff
        )
        result = judge(outcome, self._config, job.verbose, redact)
        # Downloads that were not installed leave nothing that tells where their dependencies lie.
        untraced = not done and result.verdict == "clean" and self._seen.report.fetched > 0
        with suppress(OSError):  # an unsettled lease retires its cache by itself
            prepared.settle(untraced or any(f.kind in _SPOILING for f in result.findings))
        if self._relays and self._relays[-1].mid_line and result.verdict != "clean":
            Echo(2, strict=False).write("\n")
        return result

    def _environment(self, binary: str) -> tuple[dict[str, str], list[str]]:
        """The variables for sfw and all behind it, and the names that are withheld."""
        job, prepared = self._job, self._prepared
        env = environment.for_firewall(job.place.env, binary)
        needed = {fact.value for fact in self._facts if fact.kind is FactKind.NEEDED}
        secrets = [] if job.own_program else environment.secrets(env, needed, self._config.pass_env)
        env = {name: value for name, value in env.items() if name not in secrets}
        env = environment.override(env, {**prepared.changes, "SFW_JSON_REPORT_PATH": self._report})
        return environment.one_proxy(prepared.scratch, env) if job.whole else env, secrets

    def _start(self, argv: list[str], env: dict[str, str]) -> process.Ending:
        job, caller = self._job, self._caller
        keyboard = job.attached and (not self._fetching or os.isatty(0))
        timeout = None if job.attached else self._config.timeout
        how = process.Supervision(timeout, caller.stop, job.attached, keyboard)
        if caller.on_start:
            caller.on_start()
        try:
            ending = process.run(argv, job.place.cwd, env, self._seen.streams, how)
        except (OSError, ValueError) as error:
            raise Refusal(
                f"sfw ({argv[0]}) could not be started: {error}. {discovery.INSTALL}"
            ) from None
        for stream in self._seen.streams:
            stream.close()
        self._seen.report.read_json(files.text(self._report))
        return ending

    def _cache_retired(self) -> bool:
        return any(lease.retired for lease in self._prepared.leases.values())

    def _inspect(
        self, before: Inventory, old: Arrivals, complete: bool, sound: bool
    ) -> list[Finding]:
        """Look again at the disk: a dependency may have brought sources of its own."""
        prepared, seen = self._prepared, self._seen
        after = prepared.inventory()
        self.arrived = arrivals.arrived(before, after, seen, complete)
        unrequested = len(self.arrived) > seen.report.fetched
        findings = []
        for part in prepared.parts:
            op, machine, ecosystem = part.op, part.machine, part.op.ecosystem
            self._facts += prepared.facts(part, list(self.arrived))
            store = ecosystem.reused(op, machine, seen.text)
            if unrequested and not self._config.isolated_cache:
                if ecosystem.cache_variable(op, machine):
                    store = f"{ecosystem.name}'s own cache (`isolated_cache` is off)"
            if store:
                reason = f"packages already in {store} are not requested, so sfw did not check them"
                findings.append(Finding("reused", reason=reason))
        if unrequested and sound and self._cache_retired():
            reason = "packages came from a cache that another run spoiled at the same time"
            findings.append(Finding("unchecked", reason=reason))
        if self._config.min_release_age:
            replaced = old.keys() - arrivals.identified(after, after).keys()
            findings += arrivals.downgrades([*replaced, *seen.removed], self.arrived)
        return findings
