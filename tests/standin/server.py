"""A loopback HTTP server that also ends CONNECT tunnels itself. It never opens a connection."""

import contextlib
import socket
import socketserver
import threading
import time
from dataclasses import dataclass, field
from http import HTTPStatus
from urllib.parse import unquote, urlsplit


@dataclass(frozen=True)
class Request:
    method: str
    origin: str
    path: str
    headers: dict[str, str]
    body: bytes

    @property
    def host(self):
        return urlsplit(self.origin).hostname


@dataclass(frozen=True)
class Response:
    status: int
    body: bytes = b""
    headers: dict[str, str] = field(default_factory=dict)


class Server(socketserver.ThreadingTCPServer):
    """`answer(request)` gives a Response, or None to hang up.

    `tls(host)` gives the SSLContext for a tunnel. Without it, CONNECT goes to `answer` too.
    """

    daemon_threads = True
    request_queue_size = 128

    def __init__(self, answer, tls=None):
        super().__init__(("127.0.0.1", 0), None)
        self.answer, self.tls = answer, tls
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        with contextlib.suppress(OSError):
            self.socket.shutdown(socket.SHUT_RDWR)  # on Linux, wakes the loop before its next poll
        self.shutdown()
        self.server_close()

    def finish_request(self, request, client_address):
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError):
            self._converse(request, "http")

    def _converse(self, connection, scheme):
        with connection.makefile("rb") as stream:
            while request := _read(stream, scheme):
                if request.method == "CONNECT" and self.tls:
                    context = self.tls(request.host)
                    connection.sendall(b"HTTP/1.1 200 Connection Established\r\n\r\n")
                    with context.wrap_socket(connection, server_side=True) as tunnel:
                        self._converse(tunnel, "https")
                    return
                response = self.answer(request)
                if response is None:
                    return
                connection.sendall(_encode(request, response))
                said = request.headers.get("connection", "") + response.headers.get(
                    "Connection", ""
                )
                if "close" in said.lower():
                    return


def _read(stream, scheme):
    words = stream.readline().decode("latin-1").split()
    if len(words) != 3:
        return None
    method, target, _ = words
    headers = {}
    while line := stream.readline().decode("latin-1").strip():
        name, _, value = line.partition(":")
        headers[name.lower()] = value.strip()
    body = stream.read(int(headers.get("content-length", 0)))
    if method == "CONNECT":
        return Request(method, f"https://{target}", "", headers, body)
    origin = f"{scheme}://{headers.get('host', '').removesuffix(':443')}"
    return Request(method, origin, unquote(urlsplit(target).path), headers, body)


def _encode(request, response):
    unchanged = request.headers.get("if-none-match", "") == response.headers.get("ETag")
    status = HTTPStatus(304 if unchanged else response.status)
    headers = {"Date": time.strftime("%a, %d %b %Y %H:%M:%S GMT", time.gmtime())}
    if not unchanged:
        headers["Content-Length"] = len(response.body)
    lines = [f"{name}: {value}" for name, value in (headers | response.headers).items()]
    head = "\r\n".join([f"HTTP/1.1 {status.value} {status.phrase}", *lines, "", ""]).encode()
    return head if unchanged or request.method == "HEAD" else head + response.body
