"""A run's output, and the packages that it names."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from errno import EBADF, EPIPE
from typing import NamedTuple

from ..firewall import symptoms
from ..firewall.echo import Echo
from ..firewall.report import Report, plain
from ..managers.installer import Installer
from ..managers.model import Package, Release
from ..runtime.output import Stream
from ..runtime.process import Ending

_MAX_PRINTED = 20_000


class Sighting(NamedTuple):
    """A package that was seen on disk or in the output, and the manager whose it is."""

    owner: Installer
    package: Package

    @property
    def release(self) -> Release:
        """Its key in the ledger."""
        return self.owner.registry.release(self.spelled)

    @property
    def spelled(self) -> Package:
        """Its name and version as the manager has them, to ask about it and to show it."""
        return Package(_valid(self.package.name), _valid(self.package.version))


def _valid(text: str) -> str:
    return text.encode(errors="replace").decode()


class Output:
    """Reads a run's output as it comes: what sfw reports, and what the managers say they did.

    The command has one stream for each of `echoes`. An Echo passes its stream on to the user.
    `without_sfw`: sfw's own output goes to `of_sfw`, so nothing that the command prints counts.
    A program `ends_with_its_reader`, such as `head`. A manager goes on, and never finds out.
    """

    def __init__(
        self,
        managers: Iterable[Installer],
        echoes: Sequence[Echo | None],
        without_sfw: bool = False,
        ends_with_its_reader: bool = False,
    ) -> None:
        self.report = Report()
        self._new_stream = lambda echo: Stream(self._read, echo, not ends_with_its_reader)
        self._given, self.streams = echoes, list(map(self._new_stream, echoes))
        self._echoes = [echo for echo in echoes if echo]
        echo = Echo(self._echoes[-1].destination, strict=True) if self._echoes else None
        self.of_sfw = Stream(self.report.read, echo, vital=True)
        self.added: dict[Sighting, None] = {}
        self.managers = list(dict.fromkeys(managers))
        self._without_sfw = without_sfw

    def _read(self, lines: str) -> None:
        text = plain(lines) if self._without_sfw else self.report.read(lines)
        for manager in self.managers if text else ():
            if len(self.added) < _MAX_PRINTED:
                self.added.update({Sighting(manager, each): None for each in manager.printed(text)})

    def mute(self) -> None:
        """Pass nothing more of the command's on."""
        for stream in self.streams:
            stream.mute()

    def start_over(self) -> None:
        """The command is run again, and only that run is shown and explained."""
        self.streams = list(map(self._new_stream, self._given))

    def close(self) -> None:
        """The command's own output has ended."""
        for stream in self.streams:
            stream.close()

    def add_ending_of_sfw(self, ending: Ending) -> None:
        """Add what its exit code says of an sfw that ran the command itself."""
        if ending.interruption:
            return
        if ending.exit_code and self.is_empty and not self.report.findings():
            self.report.faults.add("sfw ended without any output")
        elif ending.exit_code < 0:
            self.report.faults.add("sfw was killed before it could report")

    @property
    def text(self) -> str:
        """What was kept of the command's streams, without colours."""
        return plain("\n".join(stream.kept for stream in self.streams))

    @property
    def symptoms(self) -> set[str]:
        """The names of the known breakages that the output shows."""
        seen = symptoms.seen(f"{self.text}\n{plain(self.of_sfw.kept)}")
        return seen if self.report.has_not_started else seen - {symptoms.NO_START}

    @property
    def is_empty(self) -> bool:
        """Whether nothing at all was printed."""
        return not any(stream.size for stream in (*self.streams, self.of_sfw))

    @property
    def write_error(self) -> OSError | None:
        """Why the output could not be passed on, unless its reader left or never was."""
        errors = (echo.failure for echo in self._echoes if echo.failure)
        return next((error for error in errors if error.errno not in (EPIPE, EBADF)), None)

    @property
    def lines_withheld_from_echo(self) -> int:
        """How many lines were not passed on, because they read like orders to the agent."""
        return sum(echo.withheld for echo in self._echoes)

    def end_line(self) -> None:
        """End a line that the command left open, so that our verdict starts on its own."""
        if self._echoes and self._echoes[-1].mid_line:
            Echo(2, strict=False).write("\n")
