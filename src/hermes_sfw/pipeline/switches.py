"""Turns `install_scripts: false` into each manager's own variables and options."""

from __future__ import annotations

from collections.abc import Sequence

from ..config import SFWConfig
from ..ecosystems.model import Kind, Switch
from ..result import Finding, Refusal
from .part import Part


class Switches:
    """The switches for all parts of a job. Raises Refusal if its command would undo one."""

    def __init__(
        self, config: SFWConfig, parts: Sequence[Part], unseen: Sequence[Part], in_script: bool
    ) -> None:
        self.variables: dict[str, str] = {}
        self.args: list[str] = []
        self.findings: list[Finding] = []  # where it is not enforced
        if config.install_scripts:
            return
        calls = [part for part in parts if part.op.kind is not Kind.TASK]
        self._add_unseen(unseen, has_task=len(calls) < len(parts))
        for op, machine, _ in calls:
            switch = _usable(op.ecosystem.no_scripts(op, machine), in_script)
            self.variables |= switch.env
            self.args += switch.args
            if not switch.enforced and not op.removes:
                reason = f"`install_scripts: false` is not enforced: {switch.note}"
                self.findings.append(Finding("install_scripts", reason=reason))

    def _add_unseen(self, unseen: Sequence[Part], has_task: bool) -> None:
        """For managers that a task may start. No option can be added to those."""
        without = []
        for op, machine, _ in unseen:
            switch = op.ecosystem.no_scripts(op, machine)
            self.variables |= switch.env
            if not (switch.enforced and switch.env):
                without.append(op.ecosystem.name)
        if without and has_task:
            reason = f"if the task starts {', '.join(without)}, that is not enforced there"
            self.findings.append(Finding("install_scripts", reason=reason))


def _usable(switch: Switch, in_script: bool) -> Switch:
    if switch.conflict:
        raise Refusal(
            f"`{switch.conflict}` would weaken the user's `install_scripts: false` setting."
            " Leave it out, or ask the user."
        )
    if switch.args and in_script:
        return Switch(False, "its switch cannot be added to a command inside a script", switch.env)
    return switch
