"""Answer registry requests from a folder of real packages, whatever the host.

Everything is worked out when the folder is written, so an answer costs one read of a file.
"""

import gzip
import hashlib
import json
import re
from dataclasses import dataclass
from email.utils import formatdate
from pathlib import Path

from .catalogue import LONG_AGO
from .server import Response

SHORT_INDEX = "application/vnd.npm.install-v1+json"
ARCHIVE_CACHING = "public, max-age=31536000, immutable"


@dataclass(frozen=True)
class Release:
    ecosystem: str
    name: str
    version: str
    path: str
    verdict: str


class Shelf:
    """The folder. It holds each answer under its hash, and a list that finds them by path."""

    def __init__(self, directory):
        self.directory = Path(directory)
        self._list = self.directory / "contents.json"
        empty = {"pages": {}, "archives": {}}
        contents = json.loads(self._list.read_text()) if self._list.exists() else empty
        self.pages, self.archives = contents["pages"], contents["archives"]

    def add_page(self, path, content_type, body):
        """A path can have several types. The first is for a client that asks for none of them."""
        self.pages.setdefault(path, {})[content_type] = self._store(gzip.compress(body, 6, mtime=0))

    def add_archive(self, paths, ecosystem, name, version, body):
        entry = {"release": [ecosystem, name, version], "file": self._store(body)}
        self.archives |= dict.fromkeys(paths, entry)

    def save(self):
        self._list.write_text(json.dumps({"pages": self.pages, "archives": self.archives}))

    def read(self, file):
        return (self.directory / file).read_bytes()

    def _store(self, body):
        file = hashlib.sha256(body).hexdigest()
        self.directory.mkdir(parents=True, exist_ok=True)
        (self.directory / file).write_bytes(body)
        return file


class SavedRegistry:
    """Takes the place of Registry. Every release of a name in `malware` is called malicious."""

    def __init__(self, settings):
        self.shelf = Shelf(settings.saved)
        self.malware, self.index_caching = settings.saved_malware, settings.index_caching

    def download(self, request):
        """The release whose archive the request asks for, if any."""
        if request.path not in self.shelf.archives:
            return None
        ecosystem, name, version = self.shelf.archives[request.path]["release"]
        verdict = "malicious" if name in self.malware else "fine"
        return Release(ecosystem, name, version, request.path, verdict)

    def answer(self, request):
        if request.method not in ("GET", "HEAD"):
            return Response(403, b"Forbidden")
        if request.path in self.shelf.archives:
            return self._archive(request)
        if request.path in self.shelf.pages:
            return self._page(request)
        if request.path == "/config.json":
            return Response(200, json.dumps({"dl": f"{request.origin}/crates"}).encode())
        return Response(404, b'{"error": "Not found"}')

    def _archive(self, request):
        file = self.shelf.archives[request.path]["file"]
        body = self.shelf.read(file)
        headers = _headers(file, "application/octet-stream", ARCHIVE_CACHING)
        headers["Last-Modified"] = formatdate(LONG_AGO, usegmt=True)
        wanted = re.fullmatch(r"bytes=(\d+)-(\d+)", request.headers.get("range", ""))
        if not wanted:
            return Response(200, body, headers)
        first, last = int(wanted[1]), min(int(wanted[2]), len(body) - 1)
        headers["Content-Range"] = f"bytes {first}-{last}/{len(body)}"
        return Response(206, body[first : last + 1], headers)

    def _page(self, request):
        files = self.shelf.pages[request.path]
        accepted = re.findall(r"[\w.+-]+/[\w.+-]+", request.headers.get("accept", ""))
        content_type = next(each for each in [*accepted, *files] if each in files)
        body = self.shelf.read(files[content_type])
        headers = _headers(files[content_type], content_type, self.index_caching)
        headers["Vary"] = "accept-encoding, accept"
        if "gzip" in request.headers.get("accept-encoding", ""):
            return Response(200, body, headers | {"Content-Encoding": "gzip"})
        return Response(200, gzip.decompress(body), headers)


def _headers(file, content_type, caching):
    return {"Content-Type": content_type, "Cache-Control": caching, "ETag": f'"{file}"'}
