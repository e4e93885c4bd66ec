"""Turns `min_release_age` and `install_scripts` into each manager's own variables and options."""

from __future__ import annotations

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from ..config import SFWConfig
from ..ecosystems.model import FactKind, Kind, ReleaseAge, Switch
from ..policy.locks import key
from ..result import Finding, Refusal
from .part import Part


class Switches:
    """The switches for all parts of a job. Raises Refusal if its command would undo one."""

    def __init__(
        self, config: SFWConfig, parts: Sequence[Part], unseen: Sequence[Part], in_script: bool
    ) -> None:
        self._parts = [part for part in parts if part.op.kind is not Kind.TASK]
        self._excluded = [
            f"{g}/*" if re.fullmatch("@[^/]+", g) else g for g in config.min_release_age_exclude
        ]
        self._has_task, self._in_script = len(self._parts) < len(parts), in_script
        self.age_variables: dict[str, str] = {}
        self.scripts_variables: dict[str, str] = {}
        self.args: list[str] = []
        self.findings: list[Finding] = []  # what is enforced, and what is not
        self.cutoff = ""  # the newest release allowed, if any manager enforces that
        if config.min_release_age:
            age = ReleaseAge.of(config.min_release_age)
            switches = [self._with_exceptions(part, _age_switch(part, age)) for part in unseen]
            self.age_variables |= self._for_unseen("release_age", unseen, switches)
            self.cutoff = age.cutoff if self.age_variables else ""
            self._add_release_age(age)
        if not config.install_scripts:
            switches = [op.ecosystem.no_scripts(op, machine) for op, machine, _ in unseen]
            self.scripts_variables |= self._for_unseen("install_scripts", unseen, switches)
            self._add_no_scripts()

    def _for_unseen(
        self, kind: str, unseen: Sequence[Part], switches: Sequence[Switch]
    ) -> dict[str, str]:
        """The variables for managers that a task may start. No option can be added to those."""
        pairs = list(zip(unseen, switches, strict=True))
        without = [p.op.ecosystem.name for p, s in pairs if not (s.enforced and s.env)]
        if without and self._has_task:
            reason = f"if the task starts {', '.join(without)}, that is not enforced there"
            self.findings.append(Finding(kind, reason=reason))
        return {name: value for switch in switches for name, value in switch.env.items()}

    def _add_release_age(self, age: ReleaseAge) -> None:
        switches = [self._usable(_age_switch(p, age), "min_release_age") for p in self._parts]
        switches = list(map(self._with_exceptions, self._parts, switches))
        pairs = list(zip(self._parts, switches, strict=True))
        # One environment serves a whole script, so a lock-file install in it must not get an age.
        exempt = {
            part.op.ecosystem for part, switch in pairs if not (switch.env or part.op.removes)
        }
        for part, switch in pairs:
            if switch.env and part.op.ecosystem in exempt:
                switch = Switch(False, "the script also has a command that it would break")
            self.age_variables |= switch.env
            self.args += switch.args
            how = f"not enforced: {switch.note}"
            if switch.enforced:
                self.cutoff, how = age.cutoff, f"enforced by {switch.note}"
            if not part.op.removes:
                self.findings.append(Finding("release_age", reason=f"cutoff {age.cutoff}, {how}"))

    def _with_exceptions(self, part: Part, switch: Switch) -> Switch:
        """`switch`, changed so that `min_release_age_exclude` need not wait."""
        if not (self._excluded and (switch.env or switch.args)):
            return switch
        op, ecosystem = part.op, part.op.ecosystem
        own = ecosystem.age_exceptions(op, part.machine, self._excluded)
        if own.enforced and not (own.args and self._in_script):
            return switch._replace(env={**switch.env, **own.env}, args=switch.args + own.args)
        named = [key(f.value) for f in ecosystem.command_facts(op) if f.kind is FactKind.WANTED]
        spared = [any(fnmatchcase(name, key(glob)) for glob in self._excluded) for name in named]
        if spared and all(spared) and not op.arguments.has("-r", "--requirement"):
            return Switch(False, "the command names only packages in `min_release_age_exclude`")
        note = ", which has no exceptions: an excluded package needs a command of its own"
        return switch._replace(note=switch.note + note)

    def _add_no_scripts(self) -> None:
        for op, machine, _ in self._parts:
            switch = self._usable(op.ecosystem.no_scripts(op, machine), "install_scripts: false")
            self.scripts_variables |= switch.env
            self.args += switch.args
            if not switch.enforced and not op.removes:
                reason = f"`install_scripts: false` is not enforced: {switch.note}"
                self.findings.append(Finding("install_scripts", reason=reason))

    def _usable(self, switch: Switch, setting: str) -> Switch:
        if switch.conflict:
            raise Refusal(
                f"`{switch.conflict}` would weaken the user's `{setting}` setting."
                " Leave it out, or ask the user."
            )
        if switch.args and self._in_script:
            note = "its switch cannot be added to a command inside a script"
            return Switch(False, note, switch.env)
        return switch


def _age_switch(part: Part, age: ReleaseAge) -> Switch:
    for fact in part.stated_facts():
        replaces_the_default = fact.kind is FactKind.REGISTRY and not fact.partial
        if replaces_the_default and not part.is_public(fact.value):
            return Switch(False, "it applies to the public registry only")
    return part.op.ecosystem.age(part.op, part.machine, age)
