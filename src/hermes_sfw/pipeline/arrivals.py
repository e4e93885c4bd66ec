"""Which packages a run brought, from the disk before and after it and from what was printed."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from ..config import SFWConfig
from ..ecosystems.model import Ecosystem, Operation, Package, version_in
from ..result import Finding
from .evidence import Arrivals, Evidence, Output
from .preparation import Preparation

Inventory = Mapping[str, Operation]  # a mark for each package on disk, and whose it is


class Inspection:
    """Looks at the disk when it is made, just before a download, and again in `add_to`."""

    def __init__(self, config: SFWConfig, prepared: Preparation) -> None:
        self._config, self._prepared = config, prepared
        self._cache_was_sound = not prepared.caches.retired
        self._before = prepared.inventory()
        # The versions have to be read now, since the run replaces their files.
        self._old = _identified(self._before, self._before) if config.min_release_age else {}

    def add_to(self, evidence: Evidence, complete: bool) -> None:
        """Add what arrived, and the sources that its own dependencies brought."""
        after = self._prepared.inventory()
        evidence.arrived = arrived(self._before, after, evidence.output, complete)
        for part in self._prepared.parts:
            evidence.facts += self._prepared.facts(part, list(evidence.arrived))
        evidence.findings += self._from_stores(evidence)
        if self._config.min_release_age:
            replaced = self._old.keys() - _identified(after, after).keys()
            evidence.findings += _downgrades(
                [*replaced, *evidence.output.removed], evidence.arrived
            )

    def _from_stores(self, evidence: Evidence) -> Iterator[Finding]:
        """Findings about packages that arrived without a request to sfw."""
        unrequested = len(evidence.arrived) > evidence.output.report.fetched
        for op, machine, _ in self._prepared.parts:
            store = op.ecosystem.reused(op, machine, evidence.output.text)
            own_cache = not self._config.isolated_cache and op.ecosystem.cache_variable(op, machine)
            if unrequested and own_cache:
                store = f"{op.ecosystem.name}'s own cache (`isolated_cache` is off)"
            if store:
                reason = f"packages already in {store} are not requested, so sfw did not check them"
                yield Finding("reused", reason=reason)
        if unrequested and self._cache_was_sound and self._prepared.caches.retired:
            reason = "packages came from a cache that another run spoiled at the same time"
            yield Finding("unchecked", reason=reason)


def arrived(before: Inventory, after: Inventory, output: Output, complete: bool) -> Arrivals:
    """The new packages. `complete`: the run did not fail, so what it planned also happened."""
    on_disk = _identified(after.keys() - before.keys(), after)
    if not complete:
        return {package: owner for package, owner in on_disk.items() if not owner.all_or_nothing}
    named_by_sfw = {Package(*pair): Ecosystem() for pair in output.report.installed}
    known = {(package.name, version) for package in on_disk for version in (package.version, "")}
    only_printed = {
        package: owner
        for package, owner in (named_by_sfw | output.added).items()
        if (package.name, package.version) not in known
    }
    return on_disk | only_printed


def _identified(marks: Iterable[str], inventory: Inventory) -> Arrivals:
    found = {}
    for mark in marks:
        ecosystem = inventory[mark].ecosystem
        found.update(dict.fromkeys(ecosystem.identify(mark), ecosystem))
    return found


def _downgrades(replaced: Iterable[Package], new: Iterable[Package]) -> Iterator[Finding]:
    earlier = {package.name: package.version for package in replaced}
    for package in new:
        old = earlier.get(package.name, "")
        if package.version and version_in(package.version) < version_in(old):
            yield Finding("downgrade", package.name, package.version, f"it was {old}")
