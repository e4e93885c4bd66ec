"""What a registry may give in place of the real answer: a rate limit, a redirect or rubbish."""

import time
from email.utils import formatdate

from .server import Response


def _busy(wait):
    return Response(429, b"Too Many Requests", {"Retry-After": wait} if wait else {})


def _moved(address):
    return Response(302, headers={"Location": address})


def _is_archive(request):
    return request.path.endswith((".tgz", ".whl", ".tar.gz", "/download"))


def _index(body, **headers):
    """For every package's index. A header's `_` stands for `-`."""
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    response = Response(200, body, {"Content-Type": "application/json", **named})
    return (
        lambda request, first: "standin" in request.path and not _is_archive(request) and response
    )


def _to_a_file_store(request, first):
    is_on_a_mirror = request.host == "mirror.example" and _is_archive(request)
    return is_on_a_mirror and _moved(f"https://store.example/blobs{request.path}")


_CUT_OFF = {"Content-Length": "9999", "Connection": "close"}

# Each gets the request, and whether its path is asked for the first time.
DETOURS = {
    "busy": lambda request, first: first and _busy("1"),
    "busy_until": lambda request, first: first and _busy(formatdate(time.time() + 2, usegmt=True)),
    "busy_unsaid": lambda request, first: first and _busy(""),
    "busy_for_hours": lambda request, first: _busy("7200"),
    "moved": lambda request, first: first and _moved(f"{request.path}?signed=1"),
    "moved_away": lambda request, first: _moved(f"https://elsewhere.example{request.path}"),
    "moved_in_a_circle": lambda request, first: _moved(request.path),
    "file_store": _to_a_file_store,
    "broken_index": _index(b'{"versions": {"1.1.0": '),
    "badly_packed_index": _index(b"{}", Content_Encoding="gzip"),
    "cut_off_index": _index(b"{}", **_CUT_OFF),
    "oversized_index": _index(b"{}", Content_Length="999000000", Connection="close"),
    "cut_off_archive": lambda request, first: _is_archive(request)
    and Response(200, b"x", _CUT_OFF),
}


class Detour:
    def __init__(self, name):
        self._answer, self._seen = name and DETOURS[name], set()

    def __call__(self, request):
        first = request.path not in self._seen
        self._seen.add(request.path)
        return self._answer and self._answer(request, first)
