"""A stand-in for the internet, on loopback. Only requests for npm and PyPI packages leave it."""

import gzip
import subprocess
import tempfile
from dataclasses import replace
from http.client import HTTPSConnection
from multiprocessing.pool import ThreadPool
from pathlib import Path
from urllib.parse import urlsplit

from tests.standin.passing import fetch
from tests.standin.registry import PRIVATE_HOST, PRIVATE_TOKEN
from tests.standin.saved import SavedRegistry, Shelf
from tests.standin.server import Request, Response
from tests.standin.settings import Settings
from tests.support.tools import REPO
from tests.support.world import World

from ..trees import cargo
from . import imitations

GIT_HOST = "git.example"
CRATES = "libc anyhow serde serde_derive thiserror psm pulldown-cmark".split()
ASK_PIP = "from pip._internal.models.index import PyPI; print(PyPI.file_storage_domain)"
QUESTIONS = ("npm view a", "yarn config get registry", "pip download a", "cargo search a")


class Internet:
    """Make it before the network is isolated: its threads are then the only ones with a way out."""

    def __init__(self):
        self._outside, self._answers = ThreadPool(8), {}
        *self._registries, self._cargo = _hosts()
        self.npm, self._crates = self._registries[0], _crates()
        self.repositories = None  # the folder that GIT_HOST serves
        self.imitated, self.unknown = set(), set()  # hosts, and addresses, that were asked for

    def answer(self, request):
        if request.host in self._registries:
            return self._from_registry(request)
        if request.host == self._cargo:
            return self._crates.answer(replace(request, origin=f"https://{request.host}"))
        if request.host == PRIVATE_HOST:
            response = self._from_private_registry(request)
        elif request.host == GIT_HOST:
            response = self._from_git(request)
        else:
            response = imitations.answer(request.host + request.path)
        if response is None:
            self.unknown.add(request.host + request.path)
            return Response(404)
        self.imitated.add(request.host)
        return response

    def _from_registry(self, request):
        if request.method not in ("GET", "HEAD"):
            return Response(403)
        kept = ("accept", "accept-encoding", "range", "user-agent")
        headers = {name: value for name, value in request.headers.items() if name in kept}
        key = (request.method, request.host, request.path, *map(headers.get, kept[:3]))
        if key not in self._answers or self._answers[key].status >= 500:
            question = HTTPSConnection(request.host, timeout=60), replace(request, headers=headers)
            self._answers[key] = self._outside.apply(fetch, question)
        return self._answers[key]

    def _from_private_registry(self, request):
        """npm's packages, for those who have the token."""
        if request.headers.get("authorization") != f"Bearer {PRIVATE_TOKEN}":
            return Response(401)
        public = Request(request.method, f"https://{self.npm}", request.path, {}, b"")
        response = self._from_registry(public)
        if request.path.endswith(".tgz"):
            return response
        body = response.body.replace(self.npm.encode(), PRIVATE_HOST.encode())
        return replace(response, body=body)

    def _from_git(self, request):
        repository = self.repositories / request.path.split("/")[1].removesuffix(".git")
        serve, body = ["git", "upload-pack", "--stateless-rpc", repository], request.body
        kind, start = "result", b""
        if request.method == "GET":
            kind, start = "advertisement", b"001e# service=git-upload-pack\n0000"
            serve.insert(2, "--advertise-refs")
        elif request.headers.get("content-encoding") == "gzip":
            body = gzip.decompress(body)
        said = subprocess.run(serve, input=body, capture_output=True).stdout
        return Response(
            200, start + said, {"Content-Type": f"application/x-git-upload-pack-{kind}"}
        )


def _hosts():
    """Those of the public registries, as the managers know them. npm's is first, cargo's last."""
    with tempfile.TemporaryDirectory() as root, World(root) as world:
        said = [world.run(each).stdout.strip() for each in QUESTIONS]
        npm, *others = world.raw_hosts
        files = world.run(["python", "-c", ASK_PIP]).stdout.strip()
        return npm, urlsplit(said[1]).hostname, files, *others


def _crates():
    """Debian's copies, which the first run saves."""
    shelf = Shelf(REPO / "benchmarks/saved/popular")
    if not {name for _, name, _ in (a["release"] for a in shelf.archives.values())} >= {*CRATES}:
        with tempfile.TemporaryDirectory() as folder:
            wanted = "".join(f'{name} = "*"\n' for name in CRATES)
            Path(folder, "Cargo.toml").write_text(f"[dependencies]\n{wanted}")
            cargo.save(Path(folder), (), shelf, Path(folder))
        shelf.save()
    return SavedRegistry(Settings("", [], saved=shelf.directory))
