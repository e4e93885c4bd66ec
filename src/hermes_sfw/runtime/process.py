"""Starts, watches and ends processes. The rest of the plugin starts none by itself."""

from __future__ import annotations

import os
import selectors
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager, suppress
from typing import NamedTuple, NoReturn, Protocol

from . import signals

_TICK = 0.05  # seconds between looks at a running command
_GRACE = 0.7  # seconds to exit before SIGKILL; Hermes's terminal kills us after one second
_LAST_OUTPUT = 0.3  # seconds to wait for more output after the command has exited
_MIN_READS = 4  # so that a slow machine loses no output that is already waiting
_MAX_ANSWER = 1_000_000  # bytes

# For our own scripts. dash would drop a variable such as `npm_config_@scope:registry`. With -p,
# bash reads no files.
SHELL = "/bin/bash -p" if os.path.exists("/bin/bash") else "/bin/sh"


class Sink(Protocol):
    """Receives one output stream of a running command."""

    @property
    def destination(self) -> int | None:
        """The descriptor that the output goes on to, if any."""

    @property
    def is_broken(self) -> bool:
        """Whether writing to the destination has failed, which the command should find out."""

    def feed(self, data: bytes) -> None:
        """Take the next bytes."""

    def pause(self) -> None:
        """No output is waiting."""


class Supervision(NamedTuple):
    """How a command is run: when to stop it, and what it shares with this process."""

    timeout: float | None = None
    stop: Callable[[], bool] | None = None  # says whether the user has asked to stop
    attached: bool = False  # it shares our process group, terminal and signals, as in a shell
    stdin: int | None = subprocess.DEVNULL  # a descriptor for it to read, or None for our stdin
    handles_signals: bool = False  # a signal is passed on to it, and does not make us end it
    since: float = 0  # when the timeout began, by time.monotonic; 0 is the command's start

    def reason_to_stop(self) -> str:
        """Why the command has to be cut short now, if it has."""
        if self.timeout and time.monotonic() > self.since + self.timeout:
            return f"it timed out after {self.timeout:g} seconds"
        return "the user stopped it" if self.stop and self.stop() else ""


class Ending(NamedTuple):
    """How a command ended."""

    exit_code: int
    interruption: str = ""  # why it was cut short, if it was


class Answer(NamedTuple):
    """The exit code and the output of a short command."""

    exit_code: int
    stdout: str
    stderr: str


class _Collector(bytearray):
    """A sink that keeps the start of the output."""

    destination = None
    is_broken = False

    def feed(self, data: bytes) -> None:
        """Keep the bytes, as far as there is room."""
        room = max(_MAX_ANSWER - len(self), 0)
        self.extend(data[:room])

    def pause(self) -> None:
        """Do nothing, since nobody is waiting for the output."""


def ask(argv: Sequence[str], cwd: str, env: Mapping[str, str], how: Supervision) -> Answer:
    """Run a short command and collect its output. One that cannot start has exit code 127."""
    stdout, stderr = _Collector(), _Collector()
    try:
        ending = run(argv, cwd, env, (stdout, stderr), how)
    except OSError as error:
        return Answer(127, "", str(error))
    exit_code = ending.exit_code
    if ending.interruption:
        stderr.feed(ending.interruption.encode())
        exit_code = exit_code or 1
    return Answer(exit_code, stdout.decode(errors="replace"), stderr.decode(errors="replace"))


def piped(argv: Sequence[str], env: Mapping[str, str], given: str) -> Answer:
    """Run a quick program of the system's, with `given` as its input."""
    try:
        done = subprocess.run(argv, env=env, input=given.encode(), capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        return Answer(127, "", str(error))
    return Answer(
        done.returncode, *(each.decode(errors="replace") for each in (done.stdout, done.stderr))
    )


class Child(NamedTuple):
    """A command that has been started, and whose output nobody reads yet."""

    process: subprocess.Popen[bytes]
    selector: selectors.BaseSelector


def run(
    argv: Sequence[str], cwd: str, env: Mapping[str, str], sinks: Sequence[Sink], how: Supervision
) -> Ending:
    """Run a command to its end. Two sinks take stdout and stderr; one takes both, in order."""
    return finish(started(argv, cwd, env, sinks, how), how)


def finish(start: AbstractContextManager[Child], how: Supervision) -> Ending:
    """Run the command that `start` gives to its end. Signals are caught before it is entered."""
    how = how._replace(since=how.since or time.monotonic())
    with ExitStack() as cleanup:
        numbers = signals.PASSED_ON if how.handles_signals else signals.STOPS
        received = cleanup.enter_context(signals.caught(numbers if how.attached else ()))
        forwarder = None
        if how.handles_signals:
            forwarder = cleanup.enter_context(closing(signals.Forwarder(received)))
        child = cleanup.enter_context(start)
        return _supervise(child.process, child.selector, how, received, forwarder)


@contextmanager
def started(
    argv: Sequence[str], cwd: str, env: Mapping[str, str], sinks: Sequence[Sink], how: Supervision
) -> Iterator[Child]:
    """Start a command. Its output can be read for as long as the block lasts."""
    with ExitStack() as cleanup:
        selector = cleanup.enter_context(_new_selector())
        with ExitStack() as close_after_start:
            write_ends = []
            for sink in sinks:
                read_end, write_end = _channel(sink.destination if how.attached else None)
                close_after_start.callback(os.close, write_end)
                reader = cleanup.enter_context(open(read_end, "rb", buffering=0))
                selector.register(reader, selectors.EVENT_READ, (sink, reader))
                write_ends.append(write_end)
            process = subprocess.Popen(
                argv,
                cwd=cwd,
                env=env,
                stdin=how.stdin,
                stdout=write_ends[0],
                stderr=write_ends[-1],
                start_new_session=not how.attached,
                close_fds=not how.attached,
            )
        yield Child(process, selector)


def _supervise(
    child: subprocess.Popen[bytes],
    selector: selectors.BaseSelector,
    how: Supervision,
    received: list[int],
    forwarder: signals.Forwarder | None,
) -> Ending:
    """Wait for a started command, then deal with the processes that it leaves behind."""
    stops = [] if forwarder else received  # the signals at which we end it
    interruption = ""
    try:
        while child.poll() is None and not stops and not (interruption := how.reason_to_stop()):
            _pass_output_on(child, selector)
            if forwarder and child.poll() is None:
                forwarder.pass_on(child.pid)
    except BaseException:
        _end(child, selector, how, signal.SIGTERM)
        raise

    if interruption or stops:
        _end(child, selector, how, stops[0] if stops else signal.SIGTERM)
    elif _drain(selector, _LAST_OUTPUT):
        _leave_or_end(child, selector, how)

    # A signal to the whole group may have ended the command before it reached us.
    exit_code = -stops[0] if stops else child.wait()
    for number in received:
        if exit_code in (-number, 128 + number):
            interruption = signals.in_words(number)
    return Ending(exit_code, interruption)


def _leave_or_end(
    child: subprocess.Popen[bytes], selector: selectors.BaseSelector, how: Supervision
) -> None:
    """Deal with what a finished command left running. As in a shell, an attached one's goes on."""
    if not how.attached:
        return _end(child, selector, how, signal.SIGTERM)
    for key in selector.get_map().values():
        sink, _ = key.data
        _hand_over(key.fd, sink.destination)


def _new_selector() -> selectors.BaseSelector:
    if _is_macos():  # its poll() does not work on terminals
        return selectors.SelectSelector()
    return selectors.PollSelector()


def _is_macos() -> bool:
    return os.uname().sysname == "Darwin"


def _channel(destination: int | None) -> tuple[int, int]:
    """The read and write ends of a pipe, or of a terminal if the output is bound for one."""
    if destination is None or not os.isatty(destination):
        return os.pipe()
    import termios

    ours, theirs = os.openpty()
    modes = termios.tcgetattr(theirs)
    modes[1] &= ~termios.OPOST  # the real terminal translates line ends
    termios.tcsetattr(theirs, termios.TCSANOW, modes)
    termios.tcsetwinsize(theirs, termios.tcgetwinsize(destination))
    return ours, theirs


def _pass_output_on(child: subprocess.Popen[bytes], selector: selectors.BaseSelector) -> None:
    """Spend at most one tick on a running command."""
    if selector.get_map():
        _read(selector)
    else:
        with suppress(subprocess.TimeoutExpired):
            child.wait(_TICK)


def _read(selector: selectors.BaseSelector) -> None:
    """Give each sink the output that arrives within one tick."""
    ready = selector.select(_TICK)
    for key, _ in ready:
        sink, reader = key.data
        try:
            data = os.read(key.fd, 65536)
        except OSError:  # a terminal's end of file
            data = b""
        if data:
            sink.feed(data)
        if not data or sink.is_broken:
            selector.unregister(reader)
        if sink.is_broken:
            reader.close()  # the command's next write fails, as it would have without us
    if not ready:
        for key in selector.get_map().values():
            sink, _ = key.data
            sink.pause()


def _drain(selector: selectors.BaseSelector, seconds: float) -> bool:
    """Read what is left. True when some process still holds the output open."""
    deadline, reads = time.monotonic() + seconds, 0
    while selector.get_map() and (time.monotonic() < deadline or reads < _MIN_READS):
        _read(selector)
        reads += 1
    return bool(selector.get_map())


def _end(
    child: subprocess.Popen[bytes], selector: selectors.BaseSelector, how: Supervision, first: int
) -> None:
    """End a command and all its descendants: with the signal `first`, then with SIGKILL.

    Each process is signalled by itself, because sfw's launcher forwards no signals.
    """
    family = {child.pid}
    for number, wait in ((first, _GRACE), (signal.SIGKILL, 0.1)):
        family = _with_descendants(family)
        targets = set(family)
        if not how.attached:
            targets.add(-child.pid)  # its process group
        for pid in targets:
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
        pid = pending.pop()
        family.add(pid)
        pending += children.pop(pid, ())
    return family


def _processes() -> Iterator[tuple[int, int]]:
    """The id of every process, with its parent's."""
    if _is_macos():
        table = subprocess.run(["/bin/ps", "-Ao", "pid=,ppid="], capture_output=True).stdout.split()
        yield from zip(map(int, table[::2]), map(int, table[1::2]), strict=False)
        return
    for name in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
            fields_after_name = file.read().rpartition(b")")[2].split()
            yield int(name), int(fields_after_name[1])


def _hand_over(source: int, destination: int | None) -> None:
    """Let `cat` carry the output on, so that a server left running keeps it after we exit."""
    with suppress(OSError):
        subprocess.Popen(["/bin/cat"], stdin=source, stdout=destination, stderr=subprocess.DEVNULL)


def is_alive(pid: int) -> bool:
    """Whether a process exists, and is no zombie."""
    try:
        os.kill(pid, 0)
        with suppress(FileNotFoundError), open(f"/proc/{pid}/stat") as file:
            fields_after_name = file.read().rpartition(")")[2].split()
            return fields_after_name[0] != "Z"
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


def run_in_a_fork(work: Callable[[], int]) -> int:
    """Run a function that may become a program, with all our descriptors and signals.

    Gives its exit code. No thread may be running.
    """
    if not (child := os.fork()):
        try:
            os._exit(work())
        finally:
            os._exit(1)
    ended: list[int] = []
    waiter = threading.Thread(target=lambda: ended.extend(os.waitpid(child, 0)), daemon=True)
    with (
        signals.caught(signals.PASSED_ON) as received,
        closing(signals.Forwarder(received)) as ours,
    ):
        waiter.start()
        while waiter.is_alive():
            ours.pass_on(child)
            waiter.join(_TICK)
    return os.waitstatus_to_exitcode(ended[1])


def detach(argv: Sequence[str], cwd: str, env: Mapping[str, str]) -> None:
    """Start a command in the background, with no output, and do not wait for it."""
    quiet = subprocess.DEVNULL
    child = subprocess.Popen(
        argv, cwd=cwd, env=env, stdin=quiet, stdout=quiet, stderr=quiet, start_new_session=True
    )
    threading.Thread(target=child.wait, daemon=True).start()


def become(argv: Sequence[str], env: Mapping[str, str], path: str = "") -> NoReturn:
    """Replace this process with a program, which is at `path` if that is given."""
    # Python ignores these two signals, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execvpe(path or argv[0], list(argv), dict(env))
