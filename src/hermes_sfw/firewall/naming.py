"""Which releases a finding in sfw's report is about."""

from __future__ import annotations

from collections.abc import Collection, Sequence

from ..managers.model import Registry, Release
from ..managers.names import plain_version
from ..result import Finding
from .report import Report


def releases_named(
    finding: Finding, report: Report, registries: Collection[Registry]
) -> list[Release]:
    """A finding's package in the registry that sfw gave, or else in each of `registries`."""
    name = finding.package or ""
    given = [each for each in registries if each.name in report.registries.get(name, ())]
    return [
        Release(each.name, each.normalise(name), finding.version or "")
        for each in given or registries
    ]


def meant_by(named: Sequence[Release], known: Collection[Release]) -> list[Release]:
    """Those of `known` that sfw means. It may spell them another way, or give no version."""

    def is_like(one: Release, other: Release) -> bool:
        is_same_name = (one.registry, one.name.lower()) == (other.registry, other.name.lower())
        return is_same_name and plain_version(one.version) in ("", plain_version(other.version))

    exact = [each for each in named if each in known]
    return exact or [each for each in known if any(is_like(one, each) for one in named)]
