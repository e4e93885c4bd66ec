"""Starts every process."""

from __future__ import annotations

import os
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import NamedTuple, NoReturn, Protocol

_TICK = 0.05
_GRACE = 0.7  # Hermes's terminal allows one second before it kills
_STOPS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)


class Sink(Protocol):
    @property
    def destination(self) -> int | None:
        """The descriptor that the output goes on to, if any."""

    def feed(self, data: bytes) -> None: ...

    def pause(self) -> None:
        """No output is waiting."""


class Supervision(NamedTuple):
    timeout: float | None = None
    stop: Callable[[], bool] | None = None
    attached: bool = False  # it stands in the place of the command: same group, terminal, signals
    stdin: bool = False


class Ending(NamedTuple):
    exit_code: int
    interruption: str = ""


class Answer(NamedTuple):
    exit_code: int
    stdout: str
    stderr: str


class _Collector(bytearray):
    destination = None

    def feed(self, data: bytes) -> None:
        self += data[: max(1_000_000 - len(self), 0)]

    def pause(self) -> None:
        pass


def ask(argv: Sequence[str], cwd: str, env: Mapping[str, str], how: Supervision) -> Answer:
    stdout, stderr = _Collector(), _Collector()
    try:
        ending = run(argv, cwd, env, (stdout, stderr), how)
    except OSError as error:
        return Answer(127, "", str(error))
    if ending.interruption:
        stderr.feed(ending.interruption.encode())
    code = ending.exit_code or bool(ending.interruption)
    return Answer(code, stdout.decode(errors="replace"), stderr.decode(errors="replace"))


def run(
    argv: Sequence[str], cwd: str, env: Mapping[str, str], sinks: Sequence[Sink], how: Supervision
) -> Ending:
    """`sinks` takes stdout and stderr; a single one takes both, in their order."""
    with ExitStack() as stack:
        selector = stack.enter_context(
            selectors.SelectSelector() if _is_macos() else selectors.PollSelector()
        )
        signals = stack.enter_context(_caught(_STOPS if how.attached else ()))
        with ExitStack() as theirs:
            ends = []
            for sink in sinks:
                ours, end = _channel(sink.destination if how.attached else None)
                stack.callback(os.close, ours)
                theirs.callback(os.close, end)
                selector.register(ours, selectors.EVENT_READ, sink)
                ends.append(end)
            child = subprocess.Popen(
                argv,
                cwd=cwd,
                env=env,
                stdin=None if how.stdin else subprocess.DEVNULL,
                stdout=ends[0],
                stderr=ends[-1],
                start_new_session=not how.attached,
                close_fds=not how.attached,
            )
        try:
            interruption = _watch(child, selector, how, signals)
        except BaseException:
            _end(child, selector, how, signal.SIGTERM)
            raise
        if interruption or (selector.get_map() and _drain(selector, 0.3) and not how.attached):
            _end(child, selector, how, signals[0] if signals else signal.SIGTERM)
        for key in selector.get_map().values() if how.attached and not interruption else ():
            _hand_over(key.fd, key.data.destination)
        return Ending(-signals[0] if signals else child.wait(), interruption)


def _is_macos() -> bool:
    return os.uname().sysname == "Darwin"  # its poll() does not work on terminals


def _channel(destination: int | None) -> tuple[int, int]:
    """A pipe, or a terminal when the output is bound for one."""
    if destination is None or not os.isatty(destination):
        return os.pipe()
    import termios

    ours, theirs = os.openpty()
    modes = termios.tcgetattr(theirs)
    modes[1] &= ~termios.OPOST  # the real terminal translates line ends
    termios.tcsetattr(theirs, termios.TCSANOW, modes)
    termios.tcsetwinsize(theirs, termios.tcgetwinsize(destination))
    return ours, theirs


@contextmanager
def _caught(numbers: Sequence[int]) -> Iterator[list[int]]:
    received: list[int] = []
    with ExitStack() as stack:
        for number in numbers if threading.current_thread() is threading.main_thread() else ():
            if signal.getsignal(number) is not signal.SIG_IGN:  # as under nohup
                before = signal.signal(number, lambda caught, _: received.append(caught))
                stack.callback(signal.signal, number, before)
        yield received


def _watch(
    child: subprocess.Popen[bytes],
    selector: selectors.BaseSelector,
    how: Supervision,
    signals: list[int],
) -> str:
    deadline = how.timeout and time.monotonic() + how.timeout
    while child.poll() is None and not signals:
        if deadline and time.monotonic() > deadline:
            return f"it timed out after {how.timeout:g} seconds"
        if how.stop and how.stop():
            return "the user stopped it"
        if selector.get_map():
            _read(selector)
        else:
            with suppress(subprocess.TimeoutExpired):
                child.wait(_TICK)
    return f"it received {signal.Signals(signals[0]).name}" if signals else ""


def _read(selector: selectors.BaseSelector) -> bool:
    ready = selector.select(_TICK)
    for key, _ in ready:
        try:
            data = os.read(key.fd, 65536)
        except OSError:  # a terminal's end of file
            data = b""
        if data:
            key.data.feed(data)
        else:
            selector.unregister(key.fd)
    for key in () if ready else selector.get_map().values():
        key.data.pause()
    return bool(ready)


def _drain(selector: selectors.BaseSelector, seconds: float) -> bool:
    """Read what is left. True when some process still holds the output open."""
    deadline, reads = time.monotonic() + seconds, 0
    while selector.get_map() and (time.monotonic() < deadline or reads < 4):
        _read(selector)
        reads += 1
    return bool(selector.get_map())


def _end(
    child: subprocess.Popen[bytes], selector: selectors.BaseSelector, how: Supervision, first: int
) -> None:
    """sfw's launcher forwards no signals, so each process is told, in the group or not."""
    family = {child.pid}
    for number, wait in ((first, _GRACE), (signal.SIGKILL, 0.1)):
        family = _with_descendants(family)
        for pid in family | (set() if how.attached else {-child.pid}):
            if pid != child.pid or child.poll() is None:
                with suppress(OSError):
                    os.kill(pid, number)
        _drain(selector, wait)


def _with_descendants(roots: set[int]) -> set[int]:
    children: dict[int, list[int]] = {}
    for pid, parent in _processes():
        children.setdefault(parent, []).append(pid)
    family, pending = set(), list(roots)
    while pending:
        family.add(pid := pending.pop())
        pending += children.pop(pid, ())
    return family


def _processes() -> Iterator[tuple[int, int]]:
    if _is_macos():
        table = subprocess.run(["/bin/ps", "-Ao", "pid=,ppid="], capture_output=True).stdout.split()
        yield from zip(map(int, table[::2]), map(int, table[1::2]), strict=False)
        return
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            yield int(name), int(file.read().rpartition(b")")[2].split()[1])


def _hand_over(source: int, destination: int | None) -> None:
    """A server that a script left running must not lose its output when we exit."""
    with suppress(OSError):
        subprocess.Popen(["/bin/cat"], stdin=source, stdout=destination, stderr=subprocess.DEVNULL)


def is_alive(pid: int) -> bool:
    """Whether a process exists, and is no zombie."""
    try:
        os.kill(pid, 0)
        with suppress(FileNotFoundError), open(f"/proc/{pid}/stat") as file:
            return file.read().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
    return True


def startable(argv: Sequence[str]) -> tuple[str, ...]:
    """The command with bash in front if it is a script without `#!`, which only a shell starts."""
    if "/" in argv[0] and os.path.isfile(argv[0]) and os.access(argv[0], os.X_OK):
        with suppress(OSError), open(argv[0], "rb") as file:
            start = file.read(80)
            if not start.startswith(b"#!") and b"\0" not in start:
                return ("bash", *argv)
    return tuple(argv)


def detach(argv: Sequence[str], cwd: str, env: Mapping[str, str]) -> None:
    quiet = subprocess.DEVNULL
    child = subprocess.Popen(
        argv, cwd=cwd, env=env, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
    )
    threading.Thread(target=child.wait, daemon=True).start()


def become(argv: Sequence[str], env: Mapping[str, str]) -> NoReturn:
    """Replace this process with a program."""
    # Python ignores these two signals, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execvpe(argv[0], list(argv), dict(env))
