"""The command that enters the sandbox on Linux, and the file from which it takes its order."""

from __future__ import annotations

import fcntl
import json
import os
import sys
import tempfile

from .enter import Order

_PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(os.path.realpath(__file__))))


class FirstProcess:
    """It can be started before its order is known, since it waits for our lock on that file."""

    def __init__(self, scratch: str) -> None:
        descriptor, path = tempfile.mkstemp(dir=scratch, prefix="order-")
        self._file = os.fdopen(descriptor, "w")
        fcntl.flock(self._file, fcntl.LOCK_EX)
        self.argv = [sys.executable, "-I", "-S", f"{_PACKAGE}/__main__.py", "confine", path]
        self.env = {name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ}

    def give(self, order: Order) -> None:
        """Let it go on, with this order."""
        with self._file:
            json.dump(order._asdict(), self._file)
            self._file.flush()
            fcntl.flock(self._file, fcntl.LOCK_UN)  # a fork of ours may hold a copy of the file

    def close(self) -> None:
        """If it has no order by now, it ends without one."""
        self._file.close()
