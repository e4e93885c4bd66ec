"""Processor time, which other work on the machine disturbs less than it does the clock."""

import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path


def of_descendants():
    """The seconds used so far by all that this process started. It is 0 without Linux's /proc."""
    children, ticks = defaultdict(list), {}
    for file in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):  # it has just ended
            fields = file.read_text(errors="replace").rpartition(")")[2].split()
            pid, parent = int(file.parent.name), int(fields[1])
            ticks[pid] = sum(map(int, fields[11:15]))  # its own, and its ended children's
            children[parent].append(pid)

    def below(pid):
        return sum(ticks[child] + below(child) for child in children[pid])

    return below(os.getpid()) / os.sysconf("SC_CLK_TCK")
