"""npm's public registry, which yarn, pnpm and bun use too."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..model import Machine, Package, Read, Registry, label, version_in
from . import project

# Old packages have capitals, and signs that a new name may not have.
_NAME = re.compile(r"(?:@[\w.~!*'()-]+/)?(?!\.)[\w.~!*'()-]+", re.ASCII)
_VERSION = re.compile(r"[v=\s]*(\d[\w.-]*)(?:\+[\w.-]*)?\s*", re.ASCII)


class NpmRegistry(Registry):
    """Its names are case-sensitive. Yarn reaches it under a host name of its own."""

    name = "npm"

    def addresses(self, machine: Machine) -> Iterator[str]:
        def setting(key: str, *launcher: str) -> str:
            return machine.ask.default([*launcher, "config", "get", key]).strip()

        yield (
            setting("registry", "npm")
            or setting("registry", "pnpm")
            or machine.ask.first_address(["bun", "info", "example"])
        )
        # Outside the project, corepack may have no Yarn but the one that the project pins.
        pinned = version_in(project.pinned_version(machine.cwd, "yarn"))
        through_corepack = [("corepack", label("yarn", pinned).replace(" ", "@"))] if pinned else []
        for yarn in (*through_corepack, ("yarn",)):
            yield setting("npmRegistryServer", *yarn) or setting("registry", *yarn)

    def archive(self, package: Package, index: str, read: Read) -> str:
        """It files a release without the `v` or the `+build` that its manifest may have."""
        version = _VERSION.fullmatch(package.version)
        if not (version and _NAME.fullmatch(package.name)):
            return ""
        unscoped = package.name.rpartition("/")[2]
        return f"{index}/{package.name}/-/{unscoped}-{version[1]}.tgz"


REGISTRY = NpmRegistry()
