"""The command that enters the sandbox on Linux, and the file from which it takes its order."""

from __future__ import annotations

import fcntl
import json
import os
import sys
import tempfile
from contextlib import suppress

from .enter import Order

_PACKAGE = os.path.dirname(os.path.dirname(os.path.realpath(__file__)))


class FirstProcess:
    """After `hold`, it can be started before its order is known."""

    def __init__(self, scratch: str) -> None:
        descriptor, path = tempfile.mkstemp(dir=scratch, prefix="order-")
        self._file = os.fdopen(descriptor, "w")
        self.argv = [sys.executable, "-I", "-S", f"{_PACKAGE}/__main__.py", "confine", path]
        self.env = {name: os.environ[name] for name in ["LD_LIBRARY_PATH"] if name in os.environ}

    def hold(self) -> None:
        """Make it wait for `give` or `close`. Raises OSError where files cannot be locked."""
        fcntl.flock(self._file, fcntl.LOCK_EX)

    def give(self, order: Order) -> None:
        """Let it go on, with this order."""
        with self._file:
            json.dump(order._asdict(), self._file)
            self._file.flush()
            with suppress(OSError):  # closing is not enough if a fork of ours has a copy
                fcntl.flock(self._file, fcntl.LOCK_UN)

    def close(self) -> None:
        """If it has no order by now, it ends without one."""
        self._file.close()
