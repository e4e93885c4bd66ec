"""Gathers what the relay's rules need to know about one job."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from ..audit.ledger import Ledger, Status
from ..config import SFWConfig
from ..ecosystems import files, locks
from ..ecosystems.model import FactKind, Package, Release
from ..policy.admission import Admission
from ..policy.allowances import Allowances
from ..policy.locks import Locks
from ..result import Finding
from .evidence import Sighting
from .folders import folders_below
from .preparation import Preparation
from .request import Request
from .verdict import found_earlier

_SCOPED = (".npmrc", ".yarnrc.yml", "bunfig.toml")


def admission_for(
    request: Request,
    prepared: Preparation,
    own_program: bool,
    installed: Callable[[], Iterable[Sighting]],
) -> Admission:
    """`installed` gives what was on disk before the run. An `own_program` may install anywhere."""
    parts = [*prepared.parts, *prepared.unseen_parts]
    owners = [(part.op.ecosystem, prepared.cached_by_us(part)) for part in parts]
    cached_elsewhere = {owner.registry.name for owner, is_ours in owners if not is_ours}

    def nearby() -> Iterator[Release]:
        for folder in folders_below(prepared.machine.cwd):
            yield from locks.chosen_in(folder, prepared.machine)

    def chosen() -> Iterator[Release]:
        yield from _locked(prepared)
        yield from (each.release for each in installed())
        yield from nearby() if own_program else ()

    return Admission(
        request.config,
        allowed=Allowances(request.profile).entries(),
        locked=Locks(request.profile).names(),
        added={
            op.ecosystem.registry.release(Package(fact.value))
            for op, *_ in prepared.parts
            for fact in op.ecosystem.command_facts(op)
            if fact.kind is FactKind.WANTED
        },
        own_cache={owner.registry.name for owner, _ in owners} - cached_elsewhere,
        own_store={
            p.op.ecosystem.registry.name for p in prepared.parts if p.op.ecosystem.has_own_store
        },
        known_bad=lambda: _known_bad(request.config, Ledger(request.profile)),
        chosen=chosen,
        chosen_nearby=nearby,
        private_scopes=lambda: list(_private(prepared)),
    )


def _private(prepared: Preparation) -> Iterator[str]:
    """The names that a manager is told to get from a registry of their own, also in a subfolder."""
    inner = [
        each
        for each in folders_below(prepared.machine.cwd)
        if any(os.path.exists(f"{each}/{name}") for name in _SCOPED)
    ]
    for part in (*prepared.parts, *prepared.unseen_parts):
        for folder in {part.machine.cwd, *inner}:
            yield from part.op.ecosystem.private_scopes(part.op, part.machine._replace(cwd=folder))
        for fact in part.stated_facts():
            is_pinned_to_one = fact.kind is FactKind.SOURCE or (
                fact.kind is FactKind.REGISTRY and not part.is_public(fact.value)
            )
            if is_pinned_to_one and fact.where.endswith(".toml"):
                yield from (name for name in fact.serves if name != "*")


def _locked(prepared: Preparation) -> Iterator[Release]:
    paths: set[str] = set()
    for op, machine, *_ in prepared.parts:
        for folder in (machine.path(op.directory), *op.ecosystem.projects(op, machine)):
            paths.update(files.nearest(folder, name) for name in locks.NAMES)
        yield from op.ecosystem.already_chosen(op, machine)
    for path in paths:
        yield from locks.locked_in(path)


def _known_bad(config: SFWConfig, ledger: Ledger) -> dict[Release, Finding]:
    least = Status.FLAGGED if config.flagged == "block" else Status.BLOCKED
    with suppress(OSError):  # the verdict says that the ledger cannot be read
        return {
            release: found_earlier(Package(*release[1:]), entry)
            for release, entry in ledger.doubts().items()
            if entry.status >= least
        }
    return {}
