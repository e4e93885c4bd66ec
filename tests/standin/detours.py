"""What a registry may answer before it gives the real answer: a rate limit or a redirect."""

import time
from email.utils import formatdate

from .server import Response


def _busy(wait):
    return Response(429, b"Too Many Requests", {"Retry-After": wait} if wait else {})


def _moved(address):
    return Response(302, headers={"Location": address})


# Each gets the request, and whether its path is asked for the first time.
DETOURS = {
    "busy": lambda request, first: first and _busy("1"),
    "busy_until": lambda request, first: first and _busy(formatdate(time.time() + 2, usegmt=True)),
    "busy_unsaid": lambda request, first: first and _busy(""),
    "busy_for_hours": lambda request, first: _busy("7200"),
    "moved": lambda request, first: first and _moved(f"{request.path}?signed=1"),
    "moved_away": lambda request, first: _moved(f"https://elsewhere.example{request.path}"),
    "moved_in_a_circle": lambda request, first: _moved(request.path),
}


class Detour:
    def __init__(self, name):
        self._answer, self._seen = name and DETOURS[name], set()

    def __call__(self, request):
        first = request.path not in self._seen
        self._seen.add(request.path)
        return self._answer and self._answer(request, first)
