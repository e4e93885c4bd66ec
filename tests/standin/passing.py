"""Pass each request on to a server on loopback, which has real packages."""

import re
from contextlib import closing
from http.client import HTTPConnection
from urllib.parse import quote

from .saved import Release
from .server import Response

ARCHIVES = {
    "npm": r"/((?:@[^/]+/)?[^/]+)/-/.+?-(\d+\.\d+\.\d+.*)\.tgz",
    "pypi": r"/packages/.*/([^/]+?)-(\d[^-/]*)(?:-[^/]+\.whl|\.tar\.gz|\.zip)",
    "cargo": r"/crates/([^/]+)/([^/]+)/download",
}
OF_ONE_HOP = ("connection", "content-length", "date", "transfer-encoding")
_LENGTH_ALONE = ("content-length", "HEAD")


class PassingRegistry:
    """Takes the place of Registry. It calls every release fine."""

    def __init__(self, address):
        self.address = address

    def download(self, request):
        """The release whose archive the request asks for, if any."""
        for ecosystem, pattern in ARCHIVES.items():
            if found := re.fullmatch(pattern, request.path):
                return Release(ecosystem, *found.groups(), request.path, "fine")
        return None

    def answer(self, request):
        return fetch(HTTPConnection(self.address), request)


def fetch(connection, request):
    """The answer to a request, over a connection that serves for nothing else."""
    with closing(connection):
        path = quote(request.path, safe="/@+")
        connection.request(request.method, path, request.body or None, request.headers)
        response = connection.getresponse()
        dropped = [each for each in OF_ONE_HOP if (each, request.method) != _LENGTH_ALONE]
        headers = {n.title(): v for n, v in response.getheaders() if n.lower() not in dropped}
        return Response(response.status, response.read(), headers)
