"""What the agent has installed, by the log."""

from __future__ import annotations

import shlex
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from ..managers import recognise
from .attention import was_contained
from .query import Record, listed


class Install(NamedTuple):
    """One package of one run."""

    name: str
    version: str
    registry: str  # empty if the record does not tell
    source: str  # `public`, `local`, `unknown` or a host
    directory: str
    time: str
    was_contained: bool
    is_remote: bool  # it ran on a backend whose disk cannot be seen
    is_a_copy: bool = False  # of a public package, from a mirror


def installs_in(record: Record) -> Iterator[Install]:
    """An older record names no registry or source, so its command and verdict have to tell."""
    for package in listed(record, "packages"):
        if package.get("status") in ("installed", "downloaded"):
            assumed = "public" if record.get("verdict") in ("clean", "flagged") else "unknown"
            yield Install(
                str(package.get("name")),
                str(package.get("version") or ""),
                str(package.get("ecosystem") or _registry_of(str(record.get("command")))),
                str(package.get("source") or assumed),
                str(record.get("directory") or ""),
                str(record.get("time")),
                was_contained(record),
                any(each.get("kind") == "remote" for each in listed(record, "findings")),
                package.get("mirror") is True,
            )


@lru_cache(maxsize=64)
def _registry_of(command: str) -> str:
    try:
        op = recognise(shlex.split(command) or [""])
    except ValueError:
        return ""
    return op.ecosystem.registry.name if op else ""
