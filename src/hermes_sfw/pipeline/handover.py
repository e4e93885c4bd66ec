"""The program that is left to run, outside the firewall, when a job's downloads are done."""

from __future__ import annotations

from collections.abc import Collection
from enum import Enum, auto
from typing import NamedTuple

from ..ecosystems.model import Ecosystem, Invocation, Kind
from .job import Job


class Access(Enum):
    """What a manager can download if the program starts one."""

    AS_FOUND = auto()  # the same as in a command that the guard leaves alone
    OPEN = auto()  # anything: it is a look-up or a publish, which a closed door would stop
    ROUTED = auto()  # it goes through the firewall if it is started by name, and else is stopped
    CLOSED = auto()  # nothing


class Handover(NamedTuple):
    """The caller starts it."""

    program: Invocation
    access: Access
    runners: Collection[Ecosystem] = ()  # they need their registry's name to find their cache

    @classmethod
    def after(cls, job: Job, program: Invocation) -> Handover:
        """The handover for a job that went as planned."""
        ops = [task.op for task in job.tasks]
        if not (ops or job.is_local_runner):
            return cls(program, Access.OPEN if job.is_look_up else Access.AS_FOUND)
        builds = any(op.ecosystem.rebuilds_for_new_path for op in ops)  # routing changes PATH
        runners = [op.ecosystem for op in ops if op.kind is Kind.RUNNER]
        return cls(program, Access.CLOSED if builds else Access.ROUTED, runners)
