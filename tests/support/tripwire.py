"""Copied into each of a world's venvs: refuse and record Python's traffic beyond loopback."""

import sys

LOOPBACK = (None, "", "localhost", "127.0.0.1", "::1", b"localhost", b"127.0.0.1", b"::1")


def arm(log):
    def watch(event, arguments):
        if event in ("socket.getaddrinfo", "socket.gethostbyname"):
            host = arguments[0]
        elif event in ("socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
            host = arguments[1][0]
        else:
            return
        if host not in LOOPBACK:
            with open(log, "a") as file:
                file.write(f"{host}\n")
            raise OSError(f"tests stay on loopback: {host} refused")

    sys.addaudithook(watch)
