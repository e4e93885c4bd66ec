"""Notices a download that got around both the shims and the net, by the manager's usual folders.

No call of ours changes a manager's usual cache. A store, such as cargo's home, is changed by our
calls too, so there only what has come at another time counts. We cannot tell who has changed such a
folder, and pip's cache leaves no trace.
"""

from __future__ import annotations

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from glob import glob

from ..managers import GRAMMARS, files
from ..managers.model import Grammar
from ..profile import Profile

_CALLS = "calls"  # in a task's folder: a line with the start and the end of each call


@contextmanager
def accounted_for(profile: Profile) -> Iterator[None]:
    """Tell every running task that what has come into a store during the block is judged."""
    start = time.time_ns()
    try:
        yield
    finally:
        for task in files.children(profile.state("tasks")):
            with suppress(OSError), open(f"{task}/{_CALLS}", "a") as file:
                file.write(f"{start} {time.time_ns()}\n")


def changed_traces(manager: Grammar, home: str, moment: int) -> list[str]:
    """The manager's usual folders below `home` that have changed since `moment`."""
    paths = (f"{home}/{name}" for trace in manager.traces for name in glob(trace, root_dir=home))
    changed = (path for path in paths if files.has_changed(path, moment))
    return [path for path in changed if files.names(path) != [".tmp"]]  # Yarn makes it at any start


def leaks(homes: set[str], moment: int, task: str) -> Iterator[Grammar]:
    """The managers that have downloaded since `moment`. `task` is the asking task's folder."""
    lines = re.findall(r"(\d+) (\d+)", files.text(f"{task}/{_CALLS}"))
    calls = [range(int(start), int(end)) for start, end in lines]
    for manager in GRAMMARS:
        changed = [path for home in homes for path in changed_traces(manager, home, moment)]
        if manager.has_own_store:
            times = (each for folder in changed for each in _arrivals(folder) if each >= moment)
            if any(all(each not in call for call in calls) for each in times):
                yield manager
        elif changed:
            yield manager


def _arrivals(folder: str) -> Iterator[int]:
    for path in files.children(folder):
        with suppress(OSError):
            yield os.lstat(path).st_mtime_ns
