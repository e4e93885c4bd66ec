"""Rust's public registry."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator

from . import files
from .cargo_files import PUBLIC_REGISTRY
from .model import Machine, Package, Read, Registry


class CargoRegistry(Registry):
    """cargo prints no default address, so we watch where it tries to connect."""

    name = "cargo"
    absent = (403, 404, 410, 451)  # its file store answers 403, and so does sfw for a block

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

    def archive(self, package: Package, index: str, read: Read) -> str:
        from urllib.parse import quote

        if not re.fullmatch(r"[\w-]+ \d[\w.+-]*", f"{package.name} {package.version}", re.ASCII):
            return ""
        root = json.loads(read(f"{index}/config.json") or "")["dl"]
        return f"{root}/{package.name}/{quote(package.version)}/download"

    def lists(self, package: Package, index: str, read: Read) -> bool:
        name = package.name.lower()
        folders = {1: "1", 2: "2", 3: f"3/{name[0]}"}.get(len(name), f"{name[:2]}/{name[2:4]}")
        lines = (read(f"{index}/{folders}/{name}") or "").strip().splitlines()
        return any(json.loads(line)["vers"] == package.version for line in lines)


REGISTRY = CargoRegistry()
