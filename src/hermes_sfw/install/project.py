"""The project that a run changes, and what is wrong in it afterwards."""

from __future__ import annotations

import os
from collections.abc import Mapping

from ..history import projects
from ..managers.model import Kind
from .evidence import Evidence
from .install import Install


def changed_by(install: Install) -> str:
    """Its folder. An active environment outside any project serves the command's own project."""
    op, machine = install.call
    here = projects.project_of(machine.path(op.directory))
    if op.kind is not Kind.INSTALL:
        return here
    target = projects.project_of(install.places.target)
    is_active = target == os.path.realpath(machine.env.get("VIRTUAL_ENV") or "/")
    return here if is_active and not projects.is_project(target) else target


def add_repairs(evidence: Evidence, project: str, env: Mapping[str, str]) -> None:
    """Add how to remove each blocked or flagged package that the project holds."""
    bad = [each for each in evidence.bad_news() if each.package]
    if not bad:
        return
    from ..history import contents, repair

    places: dict[str, list[str]] = {project: []}
    for folder in evidence.disk.folders:  # a script may have installed into a project below
        places.setdefault(projects.owner_of(folder, project), []).append(folder)
    evidence.repairs = {}
    for place, folders in reversed(places.items()):
        now = contents.of_project(place, env if place == project else {}, folders)
        held = now.of(release for each in bad for release in evidence.releases_in(each))
        where = "this project" if place == project else place
        for release, way in repair.repairs(now, held).items():
            state = held[release][0].state
            evidence.repairs[release] = f"{release} is {state} in {where}. Remove it. {way}"
