"""Where, and for whom, a command runs."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ..ecosystems.model import Operation, Task
from ..result import SFWResult


class Place(NamedTuple):
    cwd: str
    env: Mapping[str, str]


class RemoteRun(NamedTuple):
    exit_code: int
    output: str
    evidence: str = ""  # sfw's own lines, picked from all of the output before any was cut
    report: str = ""
    interruption: str = ""


class Caller(NamedTuple):
    """`approve`, `place` and `remote` raise Refusal."""

    place: Callable[[], Place] | None = None
    approve: Callable[[str], None] | None = None
    remote: Callable[[Operation, str, float], RemoteRun] | None = None
    stop: Callable[[], bool] | None = None
    progress: tuple[int, ...] = ()  # descriptors that get stdout and stderr as they come
    redact: Callable[[str], str] = str
    on_start: Callable[[], None] | None = None
    on_result: Callable[[SFWResult], None] | None = None
    cwd: str = ""  # for the log, until `place` has answered


class Job(NamedTuple):
    """One command behind the firewall."""

    command: str  # as the caller gave it
    argv: tuple[str, ...]
    tasks: Sequence[Task]
    place: Place
    whole: bool = False  # argv is not the manager, but something that starts it
    own_program: bool = False  # the user's own code runs too, and keeps its environment
    attached: bool = False
    verbose: bool = False
