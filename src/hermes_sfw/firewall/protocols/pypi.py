"""Python's index. Each file has its own time, and only the JSON form of a page tells it."""

from __future__ import annotations

import html
import json
import os
import re
import sys
from collections.abc import Collection, Mapping
from typing import IO, Any
from urllib.parse import unquote, urljoin, urlsplit

from ...managers import files
from ...managers.model import Package
from ...managers.names import normalise, plain_version
from ...managers.python import builds
from ...managers.python.registry import REGISTRY
from .base import (
    Archive,
    Harmless,
    Index,
    Listing,
    Page,
    Protocol,
    Quarantined,
    Read,
    Resource,
    moment,
)

_VERSION = (
    r"v?(?:\d+!)?\d+(?:\.\d+)*(?:[-_.]?(?:a|alpha|b|beta|c|rc|pre|preview)[-_.]?\d*)?"
    r"(?:-\d+|[-_.]?(?:post|rev|r)[-_.]?\d*)?(?:[-_.]?dev[-_.]?\d*)?(?:\+[\w.]+)?"
)
_PACKED = r"\.(?:tar\.(?:gz|bz2|xz)|tgz|zip)"
_FILE_NAMES = (
    re.compile(r"([\w.]+)-(\d[^-]*)(?:(?:-[^-]+){3,4}\.whl|-py\d.*\.egg)", re.ASCII),
    # In an old sdist's file name, both the name and the version may have dashes.
    re.compile(rf"(?i)([\w.-]+?)-({_VERSION}){_PACKED}", re.ASCII),
    re.compile(rf"([\w.-]+)-(\d[\w.+]*){_PACKED}", re.ASCII),
)
_LINK = re.compile(r"""(?is)<a\s(?:"[^"]*"|'[^']*'|[^'">])*>[^<]*(?:</a>)?""")
_ADDRESS = re.compile(r"""(?i)\shref\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))""")


def _package_in(filename: str) -> Package | None:
    found = next(filter(None, (pattern.fullmatch(filename) for pattern in _FILE_NAMES)), None)
    return found and Package(normalise(found[1]), found[2])


def _version_in(filename: str) -> str:
    package = _package_in(filename)
    return package.version if package else ""


class JsonPage(Page):
    """The form that pip asks for from version 22.2."""

    def __init__(self, document: dict[str, Any]) -> None:
        self._document = document
        self.entries = {
            file["filename"]: Listing(
                _version_in(file["filename"]),
                moment(file.get("upload-time")),
                bool(file.get("yanked")),
            )
            for file in document["files"]
        }

    def without(self, keys: Collection[str]) -> bytes:
        document = dict(self._document)
        document["files"] = [file for file in document["files"] if file["filename"] not in keys]
        if "versions" in document:
            gone = {plain_version(self.entries[key].version) for key in keys}
            gone -= {plain_version(e.version) for k, e in self.entries.items() if k not in keys}
            document["versions"] = [v for v in document["versions"] if plain_version(v) not in gone]
        return json.dumps(document).encode()


class HtmlPage(Page):
    """The form for older clients, and of many mirrors."""

    def __init__(self, text: str) -> None:
        self._text = text
        names = map(_file_in, _LINK.findall(text))
        self.entries = {name: Listing(_version_in(name), None) for name in names}

    def without(self, keys: Collection[str]) -> bytes:
        text = _LINK.sub(lambda link: "" if _file_in(link[0]) in keys else link[0], self._text)
        return text.encode("latin-1")


def _file_in(link: str) -> str:
    address = html.unescape("".join(next(iter(_ADDRESS.findall(link)), ())))
    return unquote(urlsplit(address).path).rpartition("/")[2]


class Pypi(Protocol):
    """Every Python manager speaks it."""

    registry = REGISTRY
    accept = "application/vnd.pypi.simple.v1+json"

    def resource(self, path: str, headers: Mapping[str, str], is_mirror: bool) -> Resource | None:
        last = path.rpartition("/")[2]
        if "/@" in path or ("/-/" in path and last.endswith(".tgz")):  # it is one of npm's
            return None
        if package := _package_in(last):
            return Archive(package, last, is_built=not last.endswith(".whl"))
        is_about_a_file = _package_in(re.sub(r"(?:\.metadata|\.provenance)$", "", last))
        if is_about_a_file or re.search(r"/pypi/[^/]+(?:/[^/]+)?/json/?$|/simple/$", path):
            return Harmless()
        wants_a_page = is_mirror and re.search("pypi.simple|text/html", headers.get("accept", ""))
        found = re.search(r"/([\w.-]+)/?$" if wants_a_page else r"/simple/([\w.-]+)/?$", path)
        return found and Index(normalise(found[1]))

    def page(self, body: bytes) -> Page:
        if body.lstrip().startswith(b"<"):
            return HtmlPage(body.decode("latin-1"))
        return JsonPage(json.loads(body))

    def page_url(self, index: str, name: str) -> str:
        name = normalise(name)  # its pages are filed under this spelling
        return f"{index}/{name}/" if re.fullmatch(r"[a-z0-9-]+", name) else ""

    def archive_url(self, index: str, package: Package, read: Read) -> str:
        """The file of the release that this machine most likely uses."""
        address = self.page_url(index, package.name)
        is_local_build = "+" in package.version  # which it does not accept
        if is_local_build or not address or (body := read(address)) is None:
            return ""
        page = json.loads(body)
        if files.table(page.get("project-status")).get("status") == "quarantined":
            raise Quarantined
        urls = [
            urljoin(address, file["url"])
            for file in page["files"]
            if plain_version(_version_in(file["filename"])) == plain_version(package.version)
        ]
        return min(urls, key=_unlikeliness, default="")

    def build_tools(self, archive: Archive, content: IO[bytes]) -> list[str]:
        return builds.tools_of_source(content) if archive.is_built else builds.needs_of(content)


def _unlikeliness(url: str) -> list[bool]:
    system, processor = os.uname().sysname.lower().replace("darwin", "macosx"), os.uname().machine
    python = f"-cp{sys.version_info.major}{sys.version_info.minor}-"
    return [part not in url for part in ("-none-any.whl", system, processor, python, "many")]


PYPI = Pypi()
