"""Decides whether an install has brought a package that must not stay, and how much has to go."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from ..managers.model import Kind, Mark
from ..result import Finding
from . import arrivals
from .evidence import Evidence
from .install import Install
from .observer import Observer
from .undo import Undo


def take_back_suspects(
    install: Install, observer: Observer, undo: Undo, evidence: Evidence, is_alone: bool
) -> None:
    """The whole install goes. Where another has been at work too, only that package can."""
    bad = evidence.bad_news()
    if not (bad or evidence.exit_code):
        undo.note_success()
    bad = list(filter(observer.admission.stops_code, bad))
    if not (bad and undo.is_on and _has_brought_one(bad, observer, evidence)):
        return
    inspection, gone = observer.inspection, {(each.package, each.version) for each in bad}
    nested, suspects = inspection.nested, inspection.new_marks_of(gone)
    staying = set(arrivals.identified(nested) if is_alone else evidence.disk.arrived)
    is_lost = _is_lost(install, evidence, gone, suspects)
    try:
        if is_alone:
            asked_for = (each.name for each in install.op.wanted)
            undo.undo(inspection.new, {*asked_for, *install.op.targets, *_names(evidence)})
        undo.remove({m: owner for m, owner in suspects.items() if m in nested or not is_alone})
    except OSError as error:
        evidence.findings.append(Finding("not_undone", reason=str(error)))
        return
    if is_lost:
        reason = f"{install.manager.name} has put it where we did not find it"
        evidence.findings.append(Finding("not_undone", reason=reason))
        return
    left = [e for e in evidence.disk.arrived if e in staying and e.package[:2] not in gone]
    evidence.disk = evidence.disk._replace(arrived=left)
    if any(finding.kind == "decoy" for finding in bad):
        evidence.undone = "after its code ran"
    elif not is_alone:
        evidence.undone = "only the suspect"
    elif nested:
        evidence.undone = "but for its scripts' installs"
    else:
        evidence.undone = "whole" if undo.is_whole else "partly"
    if install.has_isolated_cache:
        evidence.account.malware_on_disk = {}


def _is_lost(
    install: Install, evidence: Evidence, bad: Collection[object], found: Iterable[Mark]
) -> bool:
    """Whether one of the `bad` names and versions was installed where we have not `found` it."""
    op, packages = install.op, [each.package for each in evidence.disk.arrived]
    if op.kind is not Kind.INSTALL or op.arguments.has("--script"):  # it goes with our cache
        return False
    has_installed = not (evidence.exit_code or op.arguments.has("--dry-run"))
    if has_installed and op.verb in ("pip install", "pip sync"):  # a quiet uv names nothing
        packages += evidence.account.downloaded.values()
    return any(each[:2] in bad for each in packages) and not any(m.folder or m.name for m in found)


def _has_brought_one(bad: list[Finding], observer: Observer, evidence: Evidence) -> bool:
    """What is only in a lock file, or is another manager's, was not brought by this install."""
    came = {*_names(evidence), *(each.package for each in evidence.stops)}
    had = {each.package[:2] for each in observer.inspection.installed_before()}
    had.update(each for each in observer.first_scan.had if each[0] not in came)
    return any((each.package, each.version) not in had for each in bad)


def _names(evidence: Evidence) -> list[str]:
    """Of the packages that the run has used or downloaded."""
    packages = (
        *(each.package for each in evidence.disk.used),
        *evidence.account.downloaded.values(),
    )
    return [package.name for package in packages]
