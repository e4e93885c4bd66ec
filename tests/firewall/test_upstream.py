"""Our requests through sfw."""

import socket
import threading

import pytest

from hermes_sfw.firewall.session import Proxy
from hermes_sfw.firewall.upstream import Upstream, chunks


@pytest.fixture
def url():
    """A server that answers once, and hangs up."""

    def answer():
        with listener.accept()[0] as client:
            client.recv(65_536)
            client.sendall(b"HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 2\r\n\r\nok")

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=answer, daemon=True).start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/"


def test_it_can_be_closed_while_a_connection_has_no_socket(url):
    upstream = Upstream(lambda: Proxy(("127.0.0.1", 9), {}))
    with upstream.request("GET", url, {}, 5) as response:
        upstream.close()
        assert b"".join(chunks(response)) == b"ok"
