"""Rust's public registry."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from . import files
from .cargo_files import PUBLIC_REGISTRY
from .model import Machine, Registry

# The relay writes this for the `false` after "yanked". It is as long, and can be found again.
HELD_BACK = b"true\t"


def home(machine: Machine) -> str:
    """The folder in which cargo keeps the index and the crates of all projects."""
    return machine.path(machine.env.get("CARGO_HOME") or "~/.cargo")


def index_path(name: str) -> str:
    """Where a crate's file is in the index, and in cargo's copy of it."""
    name = name.lower()
    folders = {1: "1", 2: "2", 3: f"3/{name[:1]}"}.get(len(name), f"{name[:2]}/{name[2:4]}")
    return f"/{folders}/{name}"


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

    def restore_index(self, machine: Machine, names: Iterable[str]) -> None:
        indexes = files.children(f"{home(machine)}/registry/index")
        for path in (f"{index}/.cache{index_path(name)}" for name in names for index in indexes):
            with suppress(OSError), open(path, "r+b") as file:
                for mark in re.finditer(rb'(?<="yanked":) ?(' + HELD_BACK + b")", file.read()):
                    os.pwrite(file.fileno(), b"false", mark.start(1))


REGISTRY = CargoRegistry()
