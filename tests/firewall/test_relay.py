"""The relay, between plain sockets."""

import socket
import threading
import tracemalloc
import urllib.request

import pytest

from hermes_sfw.firewall.relay import Relay, Target, Way
from tests.standin.server import Response, Server

CONNECT = b"CONNECT Files.Example.:443 HTTP/1.1\r\nHost: files.example\r\n\r\n"


@pytest.fixture
def firewall():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(30)
        yield listener


def connect(relay):
    host, port = relay.address.split(":")
    return socket.create_connection((host, int(port)), 30)


def read_all(connection):
    return b"".join(iter(lambda: connection.recv(65536), b""))


def test_bytes_pass_unchanged_in_both_directions(firewall):
    seen = []
    relay = Relay(firewall.getsockname(), lambda target, _: seen.append(target) or Way.PROXY)
    with relay, connect(relay) as client:
        client.sendall(CONNECT + b"\x16\x00early")
        client.shutdown(socket.SHUT_WR)
        with firewall.accept()[0] as server:
            assert read_all(server) == CONNECT + b"\x16\x00early"
            server.sendall(b"\xff answer")
        assert read_all(client) == b"\xff answer"
    assert (seen, relay.faults) == ([Target("files.example", 443)], set())


def test_memory_does_not_grow_with_a_download(firewall):
    def serve():
        with firewall.accept()[0] as server:
            server.recv(1000)
            for _ in range(1000):
                server.sendall(bytes(65536))

    threading.Thread(target=serve).start()
    tracemalloc.start()
    with Relay(firewall.getsockname(), lambda *_: Way.PROXY) as relay, connect(relay) as client:
        client.sendall(CONNECT)
        size = sum(iter(lambda: len(client.recv(65536)), 0))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert size == 65_536_000 and peak < 3_000_000


@pytest.mark.parametrize(
    "head, way, status",
    [
        (CONNECT, Way.REFUSED, b"403"),
        (b"GET /no-host HTTP/1.1\r\n\r\n", Way.PROXY, b"400"),
        (b"CONNECT a.example:port HTTP/1.1\r\n\r\n", Way.PROXY, b"400"),
        (b"\x16\x03\x01 not http\r\n\r\n", Way.PROXY, b"400"),
        (b"CONNECT 127.0.0.1:9 HTTP/1.1\r\n\r\n", Way.DIRECT, b"502"),
    ],
)
def test_what_is_turned_down_never_reaches_sfw_and_is_no_fault(firewall, head, way, status):
    with Relay(firewall.getsockname(), lambda *_: way) as relay, connect(relay) as client:
        client.sendall(head)
        assert read_all(client).split()[1] == status
    firewall.setblocking(False)
    with pytest.raises(BlockingIOError):
        firewall.accept()
    assert relay.faults == set()


def test_plain_http_goes_direct_without_the_proxys_headers(firewall, monkeypatch):
    monkeypatch.setattr(urllib.request, "proxy_bypass", lambda host: False)
    server = Server(lambda request: Response(200, repr((request.path, request.headers)).encode()))
    with Relay(firewall.getsockname(), lambda *_: Way.DIRECT) as relay:
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({"http": relay.address}))
        request = urllib.request.Request(f"{server.url}/a", headers={"Proxy-Authorization": "x"})
        text = opener.open(request).read().decode()
    server.close()
    assert text.startswith("('/a'") and "proxy" not in text and "'close'" in text


@pytest.mark.parametrize("choose", [lambda *_: Way.PROXY, lambda *_: 1 / 0])
def test_a_failure_of_its_own_is_a_fault(choose):
    with Relay(("127.0.0.1", 9), choose) as relay, connect(relay) as client:
        client.sendall(CONNECT)
        assert b"200" not in read_all(client)
    assert len(relay.faults) == 1


def test_it_listens_on_loopback_and_ends_with_its_block(firewall):
    with Relay(firewall.getsockname(), lambda *_: Way.PROXY) as relay:
        client = connect(relay)
        client.sendall(CONNECT)
        server, _ = firewall.accept()
        server.recv(1000)
    with client, server:
        assert relay.address.startswith("127.0.0.1:") and read_all(client) == b""
    with pytest.raises(ConnectionRefusedError):
        connect(relay)
