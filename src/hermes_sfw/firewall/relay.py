"""A proxy on loopback that sees which host each connection is for.

It tunnels most connections. Those for a registry it gives to a reader, which ends their TLS.
"""

from __future__ import annotations

import re
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from enum import Enum
from typing import NamedTuple, Self
from urllib.parse import urlsplit

_MAX_HEAD = 65_536  # bytes of a request before its body
_CHUNK = 262_144
_CONNECT_TIMEOUT = 30
_ESTABLISHED = b"HTTP/1.1 200 Connection Established\r\n\r\n"
_HOST = re.compile(r"[\w.:%-]{1,253}", re.ASCII)


class Way(Enum):
    """Where the relay sends a connection."""

    READ = "to the reader, which passes each request on to sfw"
    PROXY = "on to the next proxy, which for an install is sfw's"
    DIRECT = "straight to the host"
    REFUSED = "nowhere"


class Target(NamedTuple):
    """Where a connection wants to go."""

    host: str
    port: int
    is_plain_http: bool = False  # otherwise it asks for a tunnel, as HTTPS does


class _Request(NamedTuple):
    """What a client sends first."""

    target: Target
    line: str  # as in `CONNECT example.org:443 HTTP/1.1`
    headers: list[str]
    rest: bytes  # what came after the headers


Client = socket.socket  # a command's connection to a relay, from which `peers.py` tells its maker
Choose = Callable[[Target, Client], Way]


def nowhere(*_: object) -> Way:
    """The way of a relay for a command that is to stay offline."""
    return Way.REFUSED


class Relay:
    """Listens for as long as its `with` block lasts. `choose` is called on a connection's thread.

    `onward` is the address of the next proxy, or gives it for the time of one connection.
    `faults` says what went wrong in the relay itself. `own` has the hosts that we answer as.
    """

    def __init__(
        self,
        onward: tuple[str, int] | Callable[[], AbstractContextManager[tuple[str, int]]],
        choose: Choose,
        listener: socket.socket | None = None,
        reader: Callable[[socket.socket, Target, bytes], None] | None = None,
    ) -> None:
        self._onward = onward if callable(onward) else lambda: nullcontext(onward)
        self._choose, self._reader = choose, reader
        self.own: dict[str, Callable[[socket.socket], None]] = {}
        self._listener = listener or socket.create_server(("127.0.0.1", 0), backlog=512)
        self.port: int = self._listener.getsockname()[1]
        self.address = f"127.0.0.1:{self.port}"
        self._others: list[socket.socket] = []
        self.faults: set[str] = set()
        self._open: set[socket.socket] = set()
        self._has_ended = False
        self._acceptor = threading.Thread(target=self._accept, args=[self._listener], daemon=True)

    def __enter__(self) -> Self:
        self._acceptor.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._has_ended = True
        with suppress(OSError):  # closing a listener does not wake the thread that waits on it
            socket.create_connection(self._listener.getsockname(), 1).close()
        self._acceptor.join(1)
        self._listener.close()
        for connection in (*self._others, *self._open):
            _shut(connection, socket.SHUT_RDWR)

    def also_listen_on(self, listener: socket.socket) -> None:
        """Serve a listener in a sandbox's private network too."""
        self._others.append(listener)
        threading.Thread(target=self._accept, args=[listener], daemon=True).start()

    def _accept(self, listener: socket.socket) -> None:
        try:
            while not self._has_ended:
                with suppress(ConnectionAbortedError):
                    client, _ = listener.accept()
                    threading.Thread(target=self._serve, args=(client,), daemon=True).start()
        except Exception as error:
            self._fail(f"the relay stopped taking connections: {error}")
            listener.close()  # so that clients fail instead of waiting

    def _fail(self, reason: str) -> None:
        if not self._has_ended:
            self.faults.add(reason)

    @contextmanager
    def _tracked(self, connection: socket.socket) -> Iterator[None]:
        self._open.add(connection)
        try:
            connection.settimeout(None)
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            yield
        finally:
            self._open.discard(connection)
            connection.close()

    def _serve(self, client: socket.socket) -> None:
        # If either side hangs up, the client finds that out by itself.
        with suppress(OSError), self._tracked(client):
            try:
                if not self._has_ended:
                    self._answer(client)
            except Exception as error:
                if not isinstance(error, OSError):
                    self._fail(f"the relay failed: {error!r}")

    def _answer(self, client: socket.socket) -> None:
        request = _read_request(client)
        if request is None:
            return _turn_down(client, "400 Bad Request")
        if answer := self.own.get(request.target.host):
            client.sendall(_ESTABLISHED)
            return answer(client)
        try:
            way = self._choose(request.target, client)
        except OSError as error:  # so that it is not taken for a client that hung up
            raise RuntimeError(error) from None
        if way is Way.REFUSED:
            return _turn_down(client, "403 Refused by hermes-sfw")
        if way is Way.READ and self._reader:
            if request.target.is_plain_http:
                head = "\r\n".join([request.line, *request.headers, "", ""]).encode("latin-1")
                return self._reader(client, request.target, head + request.rest)
            client.sendall(_ESTABLISHED)
            return self._reader(client, request.target, b"")
        with ExitStack() as cleanup:
            try:
                address = request.target[:2]
                if way is not Way.DIRECT:
                    address = cleanup.enter_context(self._onward())
                server = socket.create_connection(address, _CONNECT_TIMEOUT)
            except OSError as error:
                if way is Way.PROXY:
                    self._fail(f"the relay could not reach sfw's proxy: {error}")
                return _turn_down(client, "502 Bad Gateway")
            cleanup.enter_context(self._tracked(server))
            if way is Way.DIRECT and not request.target.is_plain_http:
                client.sendall(_ESTABLISHED)
            else:
                server.sendall(_head_to_send(request, way))
            server.sendall(request.rest)
            _join(client, server)


def _read_request(client: socket.socket) -> _Request | None:
    """The first request on a connection, or None if it is not one that a proxy can serve."""
    data = b""
    while not (end := re.search(rb"\r?\n\r?\n", data)):
        more = client.recv(_MAX_HEAD)
        if not more or len(data) > _MAX_HEAD:
            return None
        data += more
    line, *headers = re.split(r"\r?\n", data[: end.start()].decode("latin-1"))
    target = _target_of(line)
    return target and _Request(target, line, headers, data[end.end() :])


def _target_of(line: str) -> Target | None:
    try:
        method, address, _ = line.split()
        is_tunnel = method == "CONNECT"
        url = urlsplit(f"https://{address}" if is_tunnel else address)
        port = url.port or (443 if url.scheme == "https" else 80)
        host = (url.hostname or "").rstrip(".")
        host.encode("idna")  # as the resolver will
    except ValueError:
        return None
    return Target(host, port, not is_tunnel) if _HOST.fullmatch(host) else None


def _head_to_send(request: _Request, way: Way) -> bytes:
    line, headers = request.line, request.headers
    if way is Way.DIRECT:  # a server wants the path alone, and nothing that is meant for a proxy
        line = re.sub(r" \w+://[^/?\s]*/?", " /", line, count=1)
        headers = _without(headers, "proxy-")
    is_upgrade = headers != _without(headers, "upgrade:")
    if request.target.is_plain_http and not is_upgrade:
        # The next request on this connection could be for another host, and would not be seen.
        headers = [*_without(headers, "connection:"), "Connection: close"]
    return "\r\n".join([line, *headers, "", ""]).encode("latin-1")


def _without(headers: list[str], start: str) -> list[str]:
    return [header for header in headers if not header.lower().startswith(start)]


def _turn_down(client: socket.socket, status: str) -> None:
    client.sendall(f"HTTP/1.1 {status}\r\nContent-Length: 0\r\nConnection: close\r\n\r\n".encode())


def _join(client: socket.socket, server: socket.socket) -> None:
    """Carry bytes both ways until both sides have finished."""
    upload = threading.Thread(target=_carry, args=(client, server), daemon=True)
    upload.start()
    _carry(server, client)
    upload.join()


def _carry(source: socket.socket, destination: socket.socket) -> None:
    buffer = memoryview(bytearray(_CHUNK))
    try:
        while size := source.recv_into(buffer):
            destination.sendall(buffer[:size])
    except OSError:
        _shut(source, socket.SHUT_RD)
    _shut(destination, socket.SHUT_WR)


def _shut(connection: socket.socket, how: int) -> None:
    with suppress(OSError):
        connection.shutdown(how)
