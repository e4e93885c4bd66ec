"""Catches the signals that would end this process while a command runs in its place."""

from __future__ import annotations

import os
import signal
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
PASSED_ON = (*STOPS, signal.SIGUSR1, signal.SIGUSR2, signal.SIGALRM)
_DELIVERY = 0.1  # seconds that a signal to the group may take to end the witness


@contextmanager
def caught(numbers: Sequence[int]) -> Iterator[list[int]]:
    """Collect these signals in the yielded list, in place of their usual effect."""
    received: list[int] = []
    if threading.current_thread() is not threading.main_thread():  # only it may set handlers
        numbers = ()
    with ExitStack() as stack:
        for number in numbers:
            if signal.getsignal(number) is not signal.SIG_IGN:  # under nohup, it stays ignored
                before = signal.signal(number, lambda caught, _: received.append(caught))
                stack.callback(signal.signal, number, before)
        yield received


def in_words(number: int) -> str:
    """Why a command that got this signal did not finish."""
    return f"it received {signal.Signals(number).name}"


class Forwarder:
    """Gives a command each signal that we get, exactly once.

    Ctrl-C reaches our whole process group, so the command has it already. `kill PID` reaches us
    alone. An idle `cat` in the group is the witness that tells the two apart: it dies of the first.
    """

    def __init__(self, received: list[int]) -> None:
        self._received, self._done = received, 0
        self._witness = _new_witness()

    def pass_on(self, pid: int) -> None:
        """Deal with the signals that have come since the last call."""
        new = self._received[self._done :]
        if not new:
            return
        self._done += len(new)
        try:
            self._witness.wait(_DELIVERY)
        except subprocess.TimeoutExpired:
            for number in new:
                with suppress(OSError):
                    os.kill(pid, number)
        else:
            self.close()
            self._witness = _new_witness()

    def close(self) -> None:
        """End the witness."""
        self._witness.kill()
        self._witness.communicate()


def _new_witness() -> subprocess.Popen[bytes]:
    quiet = subprocess.DEVNULL
    return subprocess.Popen(
        ["/bin/cat"], cwd="/", env={}, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet
    )
