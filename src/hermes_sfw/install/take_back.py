"""Decides whether an install has brought a package that must not stay, and how much has to go."""

from __future__ import annotations

from ..managers.model import Kind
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
    reported = any(each.package[:2] in gone for each in evidence.disk.arrived)
    is_lost = reported and not any(mark.folder or mark.name for mark in suspects)
    try:
        if is_alone:
            asked_for = (each.name for each in install.op.wanted)
            undo.undo(inspection.new, {*asked_for, *install.op.targets, *_names(evidence)})
        undo.remove({m: owner for m, owner in suspects.items() if m in nested or not is_alone})
    except OSError as error:
        evidence.findings.append(Finding("not_undone", reason=str(error)))
        return
    is_in_a_cache = install.op.kind is not Kind.INSTALL or install.op.arguments.has("--script")
    if is_lost and not is_in_a_cache:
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
