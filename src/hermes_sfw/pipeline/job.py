"""Reads a request: which operations does its command start, and where?"""

from __future__ import annotations

import os
import shlex
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from ..ecosystems import BY_PROGRAM
from ..ecosystems.launch import launched
from ..ecosystems.model import Kind, Task
from ..ecosystems.tasks import RUNNERS, as_task
from ..guard import wrappers
from ..guard.scan import Scan
from ..policy import allowlist
from ..result import Refusal
from ..runtime import borrowed
from ..runtime.process import startable
from ..runtime.shims import INSIDE_SCRIPT
from ..shell.syntax import TooComplex, shown
from .request import Place, Request, RoutedCommand


class Job(NamedTuple):
    """A command, with the operations in it. With none, and not `whole`, it downloads nothing.

    `npm ci` is neither `whole` nor an `own_program`, `timeout 60 npm ci` is `whole`, `npx x` is an
    `own_program`, and `make deps` is both.
    """

    argv: tuple[str, ...]
    place: Place
    tasks: Sequence[Task] = ()
    whole: bool = False  # argv is not the manager, but something that starts it
    own_program: bool = False  # the user's own code runs too, and keeps its environment
    unchecked: Sequence[str] = ()  # downloads that sfw cannot cover
    is_look_up: bool = False  # it downloads nothing, but needs the registry
    is_local_runner: bool = False  # a runner whose program is in the project already

    @property
    def is_task(self) -> bool:
        """Whether it is the user's own work, which may have no download to make this time."""
        kinds = {task.op.kind for task in self.tasks}
        return Kind.TASK in kinds and Kind.INSTALL not in kinds

    @property
    def downloads(self) -> bool:
        """Whether the firewall has anything to do with it."""
        return bool(self.tasks) or self.whole


def read_job(request: Request, scratch: Callable[[], str]) -> Job:
    """The job in a request. `scratch` gives a private folder. Raises Refusal."""
    if request.routed:
        return _routed_job(request.routed, place_of(request), scratch)
    op = request.operation or allowlist.operation(request.command)
    workdir = allowlist.workdir(request.workdir)
    if request.caller.remote:
        return Job(op.argv, Place(workdir, {}), [Task(op)])
    cwd, env = place_of(request)
    directory = _directory(workdir, cwd, env.get("HOME") or request.profile.user_home)
    return Job(op.argv, Place(directory, {**env, "PWD": directory}), [Task(op)])


def place_of(request: Request) -> Place:
    """The caller's place, without a door that we have closed there."""
    cwd, env = request.caller.place()
    return Place(cwd, borrowed.given_back(env))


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


def _routed_job(routed: RoutedCommand, place: Place, scratch: Callable[[], str]) -> Job:
    """Read the command again, now that the shell has expanded it."""
    argv = routed.argv
    if "/" in argv[0] and not os.access(argv[0], os.X_OK):
        return Job(argv, place)  # it fails as it would have; sfw would fail without a word
    scan = _scan(argv, place)
    sites = list(scan.sites.values())
    tasks = [task for site in sites for task in site.tasks]
    is_script = any(site.script for site in sites)
    if routed.script_tasks and not is_script:  # the script cannot be read again, as with stdin
        tasks, is_script = [*tasks, *routed.script_tasks], True
    installs = any(task.op.kind is Kind.INSTALL for task in tasks)
    if routed.typed_sfw and not (installs or scan.notes):
        tasks.append(Task(as_task(argv)))
    if not tasks:
        return _job_without_tasks(routed, place, scan)
    if is_script or any(task.op.kind is Kind.TASK for task in tasks):
        return _whole_job(argv, place, tasks, own_program=True)
    if any(site.whole or site.spot.offset for site in sites):  # as in `timeout 60 npm ci`
        return _whole_job(argv, place, tasks, own_program=not installs)
    return _managers_job(Job(argv, place, tasks, own_program=not installs), routed, scratch)


def _managers_job(job: Job, routed: RoutedCommand, scratch: Callable[[], str]) -> Job:
    """The job of a command that is the manager itself."""
    op = job.tasks[0].op
    if op.ecosystem.is_local(op, job.place.cwd):
        return Job(job.argv, job.place, is_local_runner=True)
    if job.own_program:
        return job
    with_files = tuple(_saved_as_file(word, scratch) for word in job.argv)
    if with_files == job.argv:
        return job
    return _routed_job(routed._replace(argv=with_files), job.place, scratch)


def _scan(argv: Sequence[str], place: Place) -> Scan:
    try:
        scan = Scan(shlex.join(argv), place.cwd, _length_of_our_prefix)
    except TooComplex as limit:
        raise Refusal(f"the command cannot be read: {limit}. Split it up.") from None
    if scan.denials:
        raise Refusal(scan.denials[0])
    return scan


def _length_of_our_prefix(argv: Sequence[str]) -> int:
    verb = wrappers.own_arguments(argv)
    return wrappers.behind_own(argv, verb) if verb else 0


def _job_without_tasks(routed: RoutedCommand, place: Place, scan: Scan) -> Job:
    if routed.has_ticket:  # as when `$TOOL install` turns out to be `go install`
        unchecked = [shown(note.reason) for note in scan.notes]
        return Job(routed.argv, place, unchecked=unchecked, is_look_up=bool(scan.look_ups))
    program = launched(routed.argv)[0]
    if program in BY_PROGRAM and program not in RUNNERS:
        return Job(routed.argv, place, is_look_up=bool(scan.look_ups))
    # Someone typed `exec` before a program that we cannot read, so all of it goes behind sfw.
    return _whole_job(routed.argv, place, (), own_program=True)


def _whole_job(argv: Sequence[str], place: Place, tasks: Sequence[Task], own_program: bool) -> Job:
    marked = Place(place.cwd, {**place.env, INSIDE_SCRIPT: "1"})
    return Job(startable(argv), marked, tasks, whole=True, own_program=own_program)


def _saved_as_file(word: str, scratch: Callable[[], str]) -> str:
    """sfw hands on no descriptor past the third, so the pipe in `-r <(…)` becomes a file."""
    option, found, number = word.rpartition("/dev/fd/")
    if not (found and number.isdigit() and int(number) > 2):
        return word
    with suppress(OSError), open(int(number), "rb", closefd=False) as source:
        path = os.path.join(scratch(), f"input-{number}")
        with open(path, "wb") as copy:
            copy.write(source.read())
        return option + path
    return word
