"""Asks sfw again about what the agent has installed, and about what scanned projects hold now."""

from __future__ import annotations

import os

from ..config import SFWConfig
from ..managers import REGISTRIES
from ..managers.model import Release
from ..policy.admission import matches
from ..profile import Profile
from . import contents
from .digest import Digest
from .inquiry import OnProgress, Outcome, Subject, harmless_machine, inquire, record_it
from .known import Known
from .notes import Scans
from .scan import ALL_SKIPPED, Survey

DAMAGED = "lines of the log cannot be read or are gone, and may have held installs"


def recheck(config: SFWConfig, profile: Profile, since: str, progress: OnProgress) -> Outcome:
    """Ask, and act on each new block. Raises OSError if the log or the ledger cannot be used."""
    digest, scans = Digest.of(profile), Scans(profile).all()
    outcome, others, unread = Outcome(), set[Release](), list[str]()
    for install in sorted(digest.installs(), key=lambda each: each.last):
        registry = REGISTRIES.get(install.registry)
        name = registry.normalise(install.name) if registry else install.name
        release = Release(install.registry, name, install.version)
        is_public = install.was_public and not matches(config.private_packages, install.name)
        if install.last >= since and registry and install.version and is_public:
            outcome.subjects[release] = Subject(install.name, install.directory)
        elif install.last >= since and install.source != "local":
            others.add(release)

    with harmless_machine(config, profile, {s.directory for s in scans}, os.environ) as machine:
        for scan in scans:
            now = contents.of_project(scan.directory, {}, scan.folders)
            survey = Survey.of(now, config, profile, machine)
            for release, held in survey.public.items():
                if release not in others:
                    outcome.subjects[release] = Subject(held.entry.name, scan.directory)
            others.update(survey.private)
            unread += now.unread
        outcome.skipped = len(others - outcome.subjects.keys())
        inquire(outcome, outcome.subjects, config, profile, machine, progress)
    outcome.has_failed |= bool(outcome.doubt)

    is_damaged = digest.unreadable and digest.damaged_before >= since
    doubts = [DAMAGED] * bool(is_damaged) + [f"{path} cannot be read" for path in unread]
    doubts += [ALL_SKIPPED] * bool(outcome.skipped and not outcome.subjects)
    outcome.doubt = next(filter(None, (outcome.doubt, *doubts)), "")
    record_it("recheck", outcome, Known(digest, scans).read(), config, profile)
    return outcome
