"""Answer npm, PyPI and cargo registry requests from a catalogue, whatever the host."""

import base64
import hashlib
import json
import re
import time
from email.utils import formatdate

from . import archives
from .server import Response

PRIVATE_HOST = "private.example"
PLAIN_MIRROR = "plain.example"  # its Python index is HTML only, and so has no times
PRIVATE_USER = "standin"
PRIVATE_TOKEN = "standin-private-token"

INDEX_CACHING = "public, max-age=300"
ARCHIVE_CACHING = "public, max-age=31536000, immutable"


class Registry:
    def __init__(self, packages, markers, index_caching=INDEX_CACHING):
        self.packages = packages
        self.markers = markers
        self.index_caching = index_caching

    def download(self, request):
        """The package whose archive the request asks for, if any."""
        served = (each for each in self.packages if each.verdict != "quarantined")
        return next((each for each in served if request.path.endswith(each.path)), None)

    def answer(self, request):
        here = [each for each in self.packages if request.host in (each.hosts or [request.host])]
        return Registry(here, self.markers, self.index_caching)._answer(request)

    def _answer(self, request):
        if request.host == PRIVATE_HOST and not _authorised(request):
            return Response(401, b"Unauthorized", {"WWW-Authenticate": 'Basic realm="stand-in"'})
        if request.method == "POST" and "/security/" in request.path:
            return _json({})
        if request.method not in ("GET", "HEAD"):
            return Response(403, b"Forbidden")
        if package := self.download(request):
            archive = _ok(self._archive(package), "application/octet-stream", ARCHIVE_CACHING)
            archive.headers["Last-Modified"] = formatdate(package.published, usegmt=True)
            return archive
        if request.path.startswith("/crates/"):  # the file store does not say what it lacks
            return Response(403, b"AccessDenied")
        page = self._index(request) or Response(404, b'{"error": "Not found"}')
        if page.headers.get("Cache-Control") == INDEX_CACHING:
            page.headers["Cache-Control"] = self.index_caching
        return page

    def _index(self, request):
        path, origin = request.path, request.origin
        if path.endswith("/config.json"):
            private = request.host == PRIVATE_HOST
            return _json({"dl": f"{origin}/crates", "auth-required": private})
        crates = [each for each in self.packages if each.ecosystem == "cargo"]
        if filed := [each for each in crates if path.endswith(_index_path(each.name))]:
            return self._crate(filed)
        if request.headers.get("user-agent", "").startswith("cargo"):
            return None
        if path.endswith(".whl.metadata"):
            wheels = (each for each in self.packages if path.endswith(f"{each.path}.metadata"))
            texts = (archives.python_metadata(wheel).encode() for wheel in wheels)
            return next((_ok(text, "text/plain", ARCHIVE_CACHING) for text in texts), None)
        if match := re.search(r"/pypi/([^/]+)/([^/]+)/json$", path):
            releases = (
                each for each in self._releases("pypi", match[1]) if each.version == match[2]
            )
            return next((self._release_page(each, origin) for each in releases), None)
        if match := re.search(r"/simple/([^/]+)/?$", path):
            if not path.endswith(proper := f"/simple/{_normalised(match[1])}/"):
                return Response(301, headers={"Location": path[: match.start()] + proper})
            files_at = origin.replace(
                "//linking.", "//files."
            )  # it keeps its files on another host
            page = self._simple(self._releases("pypi", match[1]), files_at)
            wants_json = (
                "json" in request.headers.get("accept", "") and request.host != PLAIN_MIRROR
            )
            return page if wants_json or not page else _as_html(page)
        match = re.search(r"(@[^/]+/)?[^/]+$", path)
        is_short = "install-v1" in request.headers.get("accept", "")
        return match and self._packument(self._releases("npm", match[0]), origin, is_short)

    def _releases(self, ecosystem, name):
        def key(text):
            return _normalised(text) if ecosystem == "pypi" else text

        named = (each for each in self.packages if key(each.name) == key(name))
        return [each for each in named if each.ecosystem == ecosystem]

    def _archive(self, package):
        return archives.build(package, self.markers)

    def _packument(self, releases, origin, is_short):
        if not releases:
            return None
        versions = {}
        for each in releases:
            data = self._archive(each)
            dist = {
                "tarball": origin + each.path,
                "shasum": hashlib.sha1(data).hexdigest(),
                "integrity": "sha512-" + base64.b64encode(hashlib.sha512(data).digest()).decode(),
            }
            extra = {"dist": dist, "hasInstallScript": each.script}
            versions[each.version] = archives.npm_manifest(each) | extra
        times = {each.version: _timestamp(each) for each in releases}
        latest = releases[-1]
        page = {"name": latest.name, "dist-tags": {"latest": latest.version}, "versions": versions}
        first, last = min(times.values()), max(times.values())
        if is_short:
            return _json(page | {"modified": last}, "application/vnd.npm.install-v1+json")
        return _json(page | {"time": {"created": first, "modified": last, **times}})

    def _simple(self, releases, origin):
        if not releases:
            return None
        files = []
        for each in releases:
            data = self._archive(each)
            files.append(
                {
                    "filename": each.path.rpartition("/")[2],
                    "url": origin + each.path,
                    "hashes": {"sha256": hashlib.sha256(data).hexdigest()},
                    "size": len(data),
                    "upload-time": _timestamp(each),
                    "core-metadata": not each.script,
                }
            )
        page = {
            "meta": {"api-version": "1.1"},
            "name": releases[0].name,
            "versions": [each.version for each in releases],
            "files": files,
        }
        if any(each.verdict == "quarantined" for each in releases):
            page |= {"files": [], "versions": [], "project-status": {"status": "quarantined"}}
        return _json(page, "application/vnd.pypi.simple.v1+json")

    def _release_page(self, package, origin):
        """What Poetry reads in place of a wheel's metadata."""
        info = {"name": package.name, "version": package.version, "summary": ""}
        info |= {"requires_dist": package.needs, "requires_python": None}
        archive = self._archive(package)
        file = {
            "filename": package.path.rpartition("/")[2],
            "url": origin + package.path,
            "packagetype": "sdist" if package.script else "bdist_wheel",
            "digests": {"sha256": hashlib.sha256(archive).hexdigest()},
            "size": len(archive),
            "upload_time_iso_8601": _timestamp(package),
        }
        return _json({"info": info, "urls": [file]})

    def _crate(self, releases):
        edge = {"req": "*", "features": [], "optional": False, "default_features": True}
        entries = (
            {
                "name": each.name,
                "vers": each.version,
                "deps": [{"name": name, "kind": "normal", **edge} for name in each.needs],
                "cksum": hashlib.sha256(self._archive(each)).hexdigest(),
                "features": {},
                "yanked": False,
                "pubtime": _timestamp(each),
            }
            for each in releases
        )
        return _ok("\n".join(map(json.dumps, entries)).encode(), "text/plain", INDEX_CACHING)


def _as_html(page):
    files = json.loads(page.body)["files"]
    link = '<a href="{url}#sha256={hashes[sha256]}" data-requires-python=">=3">{filename}</a><br/>'
    links = "\n".join(link.format(**each) for each in files)
    return _ok(
        f"<!DOCTYPE html><html><body>{links}</body></html>".encode(), "text/html", INDEX_CACHING
    )


def _normalised(name):
    return re.sub(r"[-_.]+", "-", name).lower()


def _index_path(crate):
    name = crate.lower()
    if len(name) < 3:
        return f"/{len(name)}/{name}"
    return f"/3/{name[0]}/{name}" if len(name) == 3 else f"/{name[:2]}/{name[2:4]}/{name}"


def _authorised(request):
    basic = base64.b64encode(f"{PRIVATE_USER}:{PRIVATE_TOKEN}".encode()).decode()
    accepted = (f"Bearer {PRIVATE_TOKEN}", f"Basic {basic}", PRIVATE_TOKEN)
    return request.headers.get("authorization") in accepted


def _timestamp(package):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(package.published))


def _json(value, content_type="application/json"):
    return _ok(json.dumps(value).encode(), content_type, INDEX_CACHING)


def _ok(body, content_type, caching):
    etag = f'"{hashlib.sha1(body).hexdigest()}"'
    headers = {"Content-Type": content_type, "Cache-Control": caching, "ETag": etag}
    return Response(200, body, headers)
