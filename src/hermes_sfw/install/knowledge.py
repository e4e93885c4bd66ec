"""Gathers what the relay's rules need to know about one run."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress

from ..config import SFWConfig
from ..history.ledger import Ledger, Status
from ..managers import files, locks
from ..managers.facts import Index, Mirror, Source
from ..managers.folders import folders_below
from ..managers.model import Machine, Package, Release
from ..policy.admission import Admission
from ..policy.allowances import Allowances
from ..policy.locks import Locks
from ..policy.sources import classified
from ..result import Finding
from . import arrivals
from .call import ManagerCall, possible_calls
from .install import Install
from .output import Sighting
from .request import Request
from .settlement import found_earlier

_SCOPED = (".npmrc", ".yarnrc.yml", "bunfig.toml")


def admission_for(install: Install, installed: Callable[[], Iterable[Sighting]]) -> Admission:
    """The rules for a manager call. `installed` gives what was on disk before it."""
    call, registry = install.call, install.manager.registry
    admission = _admission(install.request, call.machine)
    admission.note_added_by(call.op)
    admission.own_cache = [registry.name] if install.cache.env else []
    admission.own_store = [registry.name] if call.op.grammar.has_own_store else []
    if install.manager.builds_by_itself or call.compiler:
        admission.builds_unseen = registry.name
    admission.chosen = lambda: [*_locked(install), *(each.release for each in installed())]
    admission.private_scopes = lambda: list(_private([call], call.machine.cwd))
    tools = call.manager.own_tools(*call, install.places)
    admission.build_tools = {(registry.name, name) for name in tools}
    return admission


def admission_in(request: Request, machine: Machine) -> Admission:
    """The rules for whatever a program may install in or below a directory."""
    admission = _admission(request, machine)
    admission.chosen, admission.runs_at_once = admission.held_nearby, True
    admission.private_scopes = lambda: list(_private(possible_calls(machine), machine.cwd))
    return admission


def _admission(request: Request, machine: Machine) -> Admission:
    return Admission(
        request.config,
        allowed=Allowances(request.profile).entries(),
        locked=Locks(request.profile).names(),
        known_bad=lambda: _known_bad(request.config, Ledger(request.profile)),
        has_passed=lambda release: _has_passed(Ledger(request.profile), release),
        chosen_nearby=lambda: _locked_below(machine),
        held_nearby=lambda: _held_below(machine),
    )


def _private(calls: Sequence[ManagerCall], directory: str) -> Iterator[str]:
    """The names that a manager is told to get from a registry of their own, also in a subfolder."""
    inner = [
        each
        for each in folders_below(directory)
        if any(os.path.exists(f"{each}/{name}") for name in _SCOPED)
    ]
    for call in calls:
        for folder in {directory, *inner}:
            yield from call.manager.private_scopes(call.op, call.machine._replace(cwd=folder))
        in_toml = (f for f in call.stated_facts() if isinstance(f, Source | Index))
        in_toml = (fact for fact in in_toml if fact.where.endswith(".toml"))
        for fact in classified(in_toml, call.manager.registry, call.machine):
            if isinstance(fact, Source | Mirror):
                yield from (name for name in fact.serves if name != "*")


def _locked(install: Install) -> Iterator[Release]:
    folders = (install.machine.path(install.op.directory), *install.places.projects)
    nearby = {files.nearest(folder, name) for folder in folders for name in locks.NAMES}
    for path in {*nearby, *install.places.lock_files, *install.places.pin_files}:
        yield from locks.locked_in(path)
    for path in install.places.pin_files:
        yield from locks.pinned_in(path, install.machine)


def _locked_below(machine: Machine) -> Iterator[Release]:
    for folder in folders_below(machine.cwd):
        yield from locks.chosen_in(folder, machine)


def _held_below(machine: Machine) -> Iterator[Release]:
    """What is installed or locked in and below a directory, or in the active environment."""
    folders = [*folders_below(machine.cwd), *filter(None, [machine.env.get("VIRTUAL_ENV")])]
    yield from (each.release for each in arrivals.identified(arrivals.installed_in(folders, 0)))
    yield from _locked_below(machine)


def _has_passed(ledger: Ledger, release: Release) -> bool:
    with suppress(OSError):
        return any(each.status is Status.PASSED for each in ledger.entries([release]).values())
    return False


def _known_bad(config: SFWConfig, ledger: Ledger) -> dict[Release, Finding]:
    least = Status.FLAGGED if config.flagged == "block" else Status.BLOCKED
    with suppress(OSError):  # the verdict says that the ledger cannot be read
        return {
            release: found_earlier(Package(*release[1:]), entry)
            for release, entry in ledger.doubts().items()
            if entry.status >= least
        }
    return {}
