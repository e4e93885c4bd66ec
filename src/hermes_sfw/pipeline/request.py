"""What the pipeline is asked to run, and by whom."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ..config import SFWConfig
from ..ecosystems.model import Operation, Task
from ..profile import Profile
from ..result import SFWResult


class Place(NamedTuple):
    """A directory, and the variables that a command gets there."""

    cwd: str
    env: Mapping[str, str]


class RemoteRun(NamedTuple):
    """What came back from a run behind the sfw of another backend."""

    exit_code: int
    output: str
    sfw_lines: str = ""  # picked from all of the output, before any of it was cut
    report: str = ""  # sfw's JSON report
    interruption: str = ""


def _here() -> Place:
    return Place(os.getcwd(), os.environ)


class Caller(NamedTuple):
    """How the pipeline talks to whoever asked. `place`, `approve` and `remote` raise Refusal."""

    place: Callable[[], Place] = _here
    approve: Callable[[str], None] | None = None
    remote: Callable[[Operation, str, float], RemoteRun] | None = None  # runs it elsewhere
    stop: Callable[[], bool] | None = None
    progress: tuple[int, ...] = ()  # descriptors that get stdout and stderr as they come
    redact: Callable[[str], str] = str
    on_start: Callable[[], None] | None = None
    on_result: Callable[[SFWResult], None] | None = None
    cwd: str = ""  # for the log, in case `place` is never reached


class RoutedCommand(NamedTuple):
    """A command that `exec` was given, after the shell has expanded it."""

    argv: tuple[str, ...]
    has_ticket: bool = False  # the guard routed it; otherwise someone typed `exec`
    script_tasks: Sequence[Task] = ()  # what the guard saw its script start
    typed_sfw: bool = False  # it was written `sfw COMMAND`, so all of it is to run behind sfw
    prefix: Sequence[str] = ()  # the words that start `exec` again, for the same ticket


class Request(NamedTuple):
    """One command for the pipeline. Unless it is `routed`, it must be one that the tool takes."""

    command: str  # as the caller wrote it
    config: SFWConfig
    profile: Profile
    caller: Caller = Caller()
    workdir: object = None
    verbose: bool = False
    routed: RoutedCommand | None = None
    operation: Operation | None = None  # for a command of our own, which needs no allowlist
