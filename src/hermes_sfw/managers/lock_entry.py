"""What a lock file says of one package."""

from __future__ import annotations

from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

PUBLIC, LOCAL = "public", "local"


class LockEntry(NamedTuple):
    """One package, where it is from, and what it needs."""

    name: str
    version: str
    source: str = ""  # PUBLIC, LOCAL or an address; empty if the manager's settings decide
    needs: Mapping[str, str] = MappingProxyType({})  # each name with its range, which may be empty
