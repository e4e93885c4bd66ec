"""Which packages a run brought, from the disk before and after it and from what was printed."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ..ecosystems.model import Ecosystem, Operation, Package, version_in
from ..result import Finding
from .judge import Observation

Inventory = Mapping[str, Operation]
Arrivals = dict[Package, Ecosystem]


def identified(marks: Iterable[str], inventory: Inventory) -> Arrivals:
    owners = ((mark, inventory[mark].ecosystem) for mark in marks)
    return {package: owner for mark, owner in owners for package in owner.identify(mark)}


def arrived(before: Inventory, after: Inventory, seen: Observation, complete: bool) -> Arrivals:
    """`complete`: the run did not fail, so what it planned or printed also happened."""
    on_disk = identified(after.keys() - before.keys(), after)
    found = {p: owner for p, owner in on_disk.items() if complete or not owner.all_or_nothing}
    printed = {Package(*pair): Ecosystem() for pair in seen.report.installed} | seen.added
    known = {package[:2] for package in found} | {(package.name, "") for package in found}
    return found | {p: owner for p, owner in printed.items() if complete and p[:2] not in known}


def downgrades(replaced: Iterable[Package], new: Iterable[Package]) -> list[Finding]:
    earlier = {package.name: package.version for package in replaced}
    return [
        Finding("downgrade", name, version, f"it was {earlier[name]}")
        for name, version, _ in new
        if version and version_in(version) < version_in(earlier.get(name, ""))
    ]
