"""Rust's public registry."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from . import files
from .cargo_files import PUBLIC_REGISTRY
from .model import Machine, Package, Registry


class CargoRegistry(Registry):
    """cargo prints no default address, so we watch where it tries to connect."""

    name = "cargo"

    def normalise(self, name: str) -> str:
        return name.lower().replace("_", "-")

    def addresses(self, machine: Machine) -> Iterator[str]:
        search = ["cargo", "search", "example", "--registry", PUBLIC_REGISTRY]
        yield machine.ask.first_address(search)

    def is_public(self, url: str, machine: Machine) -> bool:
        """Only the index knows the host of the archives, which is in the same domain."""
        origin = files.origin(url)
        domain = self.index(machine).partition("https://index.")[2]
        if not (domain and origin.startswith("https://")):
            return False
        return origin == f"https://{domain}" or origin.endswith(f".{domain}")

    def archive(self, package: Package, index: str, read: Callable[[str], str]) -> str:
        root = files.json_table(read(f"{index}/config.json")).get("dl")
        return f"{root}/{package.name}/{package.version}/download" if root else ""


REGISTRY = CargoRegistry()
