"""What was observed of one download: its ending, its output, and the packages that arrived."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from ..ecosystems.model import Ecosystem, Fact, Operation, Package
from ..firewall.echo import Echo
from ..firewall.report import Report
from ..result import Finding
from ..runtime.output import Stream

Arrivals = dict[Package, Ecosystem]

_MAX_PRINTED = 20_000


class Output:
    """Reads a run's output as it comes: what sfw reports, and what the managers say they did.

    There is one stream for each of `echoes`. An Echo also passes its stream on to the user.
    """

    def __init__(self, ops: Iterable[Operation], echoes: Sequence[Echo | None]) -> None:
        self.report = Report()
        self.streams = [Stream(self._read, echo) for echo in echoes]
        self.added: Arrivals = {}
        self.removed: Arrivals = {}
        self.sources: set[str] = set()
        self._echoes = [echo for echo in echoes if echo]
        self._ecosystems = list(dict.fromkeys(op.ecosystem for op in ops))

    def _read(self, lines: str) -> None:
        text = self.report.read(lines)
        if not text:
            return
        for ecosystem in self._ecosystems:
            if len(self.sources) < _MAX_PRINTED:
                self.sources.update(ecosystem.printed_sources(text))
            if len(self.added) < _MAX_PRINTED:
                self.added.update(dict.fromkeys(ecosystem.printed(text), ecosystem))
            if len(self.removed) < _MAX_PRINTED:
                self.removed.update(dict.fromkeys(ecosystem.printed(text, removed=True), ecosystem))

    @property
    def text(self) -> str:
        """What was kept of all streams."""
        return "\n".join(stream.kept for stream in self.streams)

    @property
    def is_empty(self) -> bool:
        """Whether nothing at all was printed."""
        return not any(stream.size for stream in self.streams)

    @property
    def lines_withheld_from_echo(self) -> int:
        """How many lines were not passed on, because they read like orders to the agent."""
        return sum(echo.withheld for echo in self._echoes)

    def end_line(self) -> None:
        """End a line that the command left open, so that our verdict starts on its own."""
        if self._echoes and self._echoes[-1].mid_line:
            Echo(2, strict=False).write("\n")


@dataclass
class Evidence:
    """Everything that a verdict rests on."""

    exit_code: int
    interruption: str  # why it was cut short, if it was
    output: Output
    facts: list[Fact]
    arrived: Arrivals = field(default_factory=dict)
    findings: list[Finding] = field(default_factory=list)
    completed: bool = True  # it succeeded, and was no dry run
    withheld: Sequence[str] = ()  # the secret variables that it did not get
    cutoff: str = ""  # of `min_release_age`, where that was enforced
