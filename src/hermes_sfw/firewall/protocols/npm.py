"""npm's registry. Its names are case-sensitive, and only its full index has times."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Collection, Mapping
from typing import Any

from ...managers import files
from ...managers.model import Package
from ...managers.names import version_order
from ...managers.node.registry import REGISTRY
from .base import Archive, Harmless, Index, Listing, Page, Protocol, Read, Resource, moment

# Old packages have capitals, and signs that a new name may not have.
_SCOPE, _BARE = r"(?:@[\w.~!*'()-]+/)?", r"(?!\.)[\w.~!*'()-]+"
_NAME = re.compile(_SCOPE + _BARE, re.ASCII)
_VERSION = re.compile(r"[v=\s]*(\d[\w.-]*)(?:\+[\w.-]*)?\s*", re.ASCII)
_ARCHIVE = rf"/({_SCOPE}({_BARE}))/(?:-|download)/{_SCOPE}(?i:\2)-(\d[\w.+-]*)\.tgz"


class Packument(Page):
    """npm's word for a package's index."""

    def __init__(self, document: dict[str, Any]) -> None:
        self._document, times = document, document.get("time") or {}
        self.entries = {
            version: Listing(version, moment(times.get(version)), bool(manifest.get("deprecated")))
            for version, manifest in document["versions"].items()
        }
        self.created = moment(times.get("created")) or math.inf

    def pins(self, key: str) -> list[Package]:
        manifest = self._document["versions"][key]
        tables = (files.table(manifest, each) for each in ("dependencies", "optionalDependencies"))
        pairs = (pair for table in tables for pair in table.items())
        return [Package(*pair) for pair in pairs if re.fullmatch(r"\d+\.\d+\.\d\S*", str(pair[1]))]

    def without(self, keys: Collection[str]) -> bytes:
        document = dict(self._document)
        for table in ("versions", "time"):
            if document.get(table):
                document[table] = {k: v for k, v in document[table].items() if k not in keys}
        tags = (document.get("dist-tags") or {}).items()
        moved = {tag: self._instead_of(tag, v, keys) if v in keys else v for tag, v in tags}
        document["dist-tags"] = {tag: version for tag, version in moved.items() if version}
        return json.dumps(document, separators=(",", ":"), check_circular=False).encode()

    def _instead_of(self, tag: str, tagged: str, keys: Collection[str]) -> str:
        """The version that a tag most likely had before: an earlier one of the same line."""

        def line(version: str) -> str:
            return "".join(re.findall(r"^[\d.]+(-[a-z]*)", version))

        # A page lists versions as they were published, which alone orders those named by a hash.
        order = sorted(self.entries, key=lambda version: self.entries[version].time or 0)
        left = [each for each in order if each not in keys]
        left.sort(key=lambda version: not self.entries[version].is_withdrawn)
        if line(tagged) and (own := [each for each in left if line(each) == line(tagged)]):
            return own[-1]
        earlier = [v for v in left if not line(v) and version_order(v) < version_order(tagged)]
        earlier.sort(
            key=lambda version: (not self.entries[version].is_withdrawn, version_order(version))
        )
        return next(reversed(earlier or (left if tag == "latest" else [])), "")


class Npm(Protocol):
    """yarn, pnpm and bun speak it too."""

    registry = REGISTRY

    def resource(self, path: str, headers: Mapping[str, str], is_mirror: bool) -> Resource | None:
        start = ".*?" if is_mirror else ""
        if found := re.fullmatch(start + _ARCHIVE, path, re.ASCII):
            return Archive(Package(found[1], found[3]), found[3])
        if re.match(rf"{start}/-/(?:npm|v1|ping|whoami|package|user|org)\b", path):
            return Harmless()
        is_a_manager = re.match(r"(?:p?npm|yarn|Bun)/|got", headers.get("user-agent", ""))
        if is_mirror and not (is_a_manager or "json" in headers.get("accept", "")):
            return None
        if found := re.fullmatch(
            rf"{start}/({_NAME.pattern})(?<!\.tgz)(?<!\.tar\.gz)/?", path, re.ASCII
        ):
            return Index(found[1])
        is_one_manifest = re.fullmatch(rf"/{_NAME.pattern}/[\w.+-]+(?<!\.tgz)", path)
        return Harmless() if is_one_manifest else None

    def page(self, body: bytes) -> Page | None:
        document = json.loads(body)
        if "versions" in document:
            return Packument(document)
        if not {"version", "time", "name"} & document.keys():
            raise ValueError("it lists no versions")
        return None  # the manifest of one version, or a package that has been unpublished

    def page_url(self, index: str, name: str) -> str:
        return f"{index}/{name.replace('/', '%2f')}" if _NAME.fullmatch(name) else ""

    def archive_url(self, index: str, package: Package, read: Read) -> str:
        """It files a release without the `v` or the `+build` that its manifest may have."""
        version = _VERSION.fullmatch(package.version)
        if not (version and _NAME.fullmatch(package.name)):
            return ""
        unscoped = package.name.rpartition("/")[2]
        return f"{index}/{package.name}/-/{unscoped}-{version[1]}.tgz"


NPM = Npm()
