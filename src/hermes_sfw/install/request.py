"""What the pipeline is asked to run, and by whom."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import NamedTuple

from ..config import SFWConfig
from ..managers.model import Operation
from ..profile import Profile
from ..result import Refusal, SFWResult
from ..runtime import borrowed

Variables = Mapping[str, str]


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


def _as_they_are(_: Sequence[str], env: Variables) -> AbstractContextManager[Variables]:
    return nullcontext(env)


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
    # Gives a runner's program the variables by which its own calls of a manager come back to us.
    enclose: Callable[[Sequence[str], Variables], AbstractContextManager[Variables]] = _as_they_are


class Request(NamedTuple):
    """One command for the pipeline. Without an `operation`, it must be one that the tool takes."""

    command: str  # as the caller wrote it
    config: SFWConfig
    profile: Profile
    caller: Caller = Caller()
    workdir: object = None
    verbose: bool = False
    is_routed: bool = False  # it runs in a terminal, in the manager's own place
    operation: Operation | None = None


def place_of(request: Request, workdir: str = "") -> Place:
    """Where a request runs, with the user's own variables. Raises Refusal."""
    if request.caller.remote:
        return Place(workdir, {})
    cwd, changed = request.caller.place()
    env = borrowed.given_back(changed)
    if request.is_routed:
        return Place(cwd, env)
    directory = _directory(workdir, cwd, env.get("HOME") or request.profile.user_home)
    return Place(directory, {**env, "PWD": directory})


def _directory(workdir: str, cwd: str, home: str) -> str:
    if workdir == "~" or workdir.startswith("~/"):
        workdir = home + workdir[1:]
    path = os.path.realpath(os.path.join(cwd, workdir))
    if not os.path.isdir(path):
        problem = "is not a directory" if os.path.exists(path) else "does not exist"
        raise Refusal(f"the `workdir` {path} {problem}. Create it, or give another.")
    if not os.access(path, os.X_OK):
        raise Refusal(f"the `workdir` {path} cannot be entered: permission denied.")
    return path
