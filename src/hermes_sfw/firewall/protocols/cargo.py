"""Rust's registry. Its index has a line for each version, and a crate has one exact spelling."""

from __future__ import annotations

import json
import re
from collections.abc import Collection, Mapping
from urllib.parse import quote

from ...managers.cargo_registry import HELD_BACK, REGISTRY, index_path
from ...managers.model import Package
from .base import Archive, Harmless, Index, Listing, Page, Protocol, Read, Resource, moment

_ARCHIVE = re.compile(
    r"/([\w-]+)/(?:(\d+\.\d[\w.+-]*)/download|\1-(\d+\.\d[\w.+-]*)\.crate)$", re.ASCII
)


class Lines(Page):
    """cargo needs the line of a locked version, so one that is left out is marked as yanked."""

    def __init__(self, body: bytes) -> None:
        lines = [(line, json.loads(line)) for line in body.splitlines() if line.strip()]
        self._lines = [(line, fields["vers"]) for line, fields in lines]
        self.entries = {
            each["vers"]: Listing(
                each["vers"], moment(each.get("pubtime")), bool(each.get("yanked"))
            )
            for _, each in lines
        }

    def without(self, keys: Collection[str]) -> bytes:
        return b"".join(
            (
                _marked(line)
                if version in keys and not self.entries[version].is_withdrawn
                else line + b"\n"
            )
            for line, version in self._lines
        )


def _marked(line: bytes) -> bytes:
    marked, count = re.subn(rb'("yanked"\s*:\s*)false', rb"\1" + HELD_BACK, line)
    return marked + b"\n" if count else b""


class Cargo(Protocol):
    """The sparse index."""

    registry = REGISTRY
    absent = (403, 404, 410, 451)  # its file store answers 403, and so does sfw for a block
    accept = "text/plain"

    def resource(self, path: str, headers: Mapping[str, str], is_mirror: bool) -> Resource | None:
        if found := _ARCHIVE.search(path):
            version = found[2] or found[3]
            return Archive(Package(found[1], version), version)
        if is_mirror and not headers.get("user-agent", "").startswith("cargo"):
            return None
        name = path.rpartition("/")[2]
        if name and path.endswith(index_path(name)):
            return Index(name)
        is_a_question = re.search(r"/config\.json$|/api/v1/crates(?:/[\w-]+(?:/owners)?)?$", path)
        return Harmless() if is_a_question else None

    def page(self, body: bytes) -> Page:
        return Lines(body)

    def page_url(self, index: str, name: str) -> str:
        return index + index_path(name) if re.fullmatch(r"[\w-]+", name, re.ASCII) else ""

    def archive_url(self, index: str, package: Package, read: Read) -> str:
        if not re.fullmatch(r"[\w-]+ \d[\w.+-]*", f"{package.name} {package.version}", re.ASCII):
            return ""
        root = json.loads(read(f"{index}/config.json") or "")["dl"]
        return f"{root}/{package.name}/{quote(package.version)}/download"

    def lists(self, index: str, package: Package, read: Read) -> bool:
        return package.version in Lines(read(self.page_url(index, package.name)) or b"").entries


CARGO = Cargo()
