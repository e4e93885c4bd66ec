"""npm's public registry, which yarn, pnpm and bun use too."""

from __future__ import annotations

from collections.abc import Iterator

from ..model import Machine, Registry, label, version_in
from . import project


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


REGISTRY = NpmRegistry()
