"""Reads a command's output for installs that an image build has really run."""

from __future__ import annotations

import re
from collections.abc import Iterator

from ..text.untrusted import visible
from .names import may_install
from .scan import MAX_BUILD_STEPS, build_step_notes

# BuildKit in a pipe. Steps run side by side, and each line has its step's number.
_NUMBERED = re.compile(r"^#(\d+) (?:\[[^\]\n]*\d\] RUN (.*)|(.*))", re.M)
# BuildKit on a terminal, with the step's seconds so far.
_DRAWN = re.compile(r"^ ?=> (?:ERROR )?\[[^\]\n]*\d\] RUN (.*) (\d+\.\d)s *$", re.M)
# Docker's older builder, podman and buildah.
_PLAIN = re.compile(
    r"^(?:\[\d+/\d+\] )?(?:Step|STEP) \d+/\d+ ?: RUN (.*+)(?!\n ?-+> Using cache)", re.M
)
_OPTIONS = re.compile(r"^(?:--\S+ +)*")


def installs_in(output: str) -> list[str]:
    """A sentence for each install in the build steps that did not come from the cache."""
    steps = dict.fromkeys(_OPTIONS.sub("", step).strip() for step in _fresh_steps(output))
    likely = list(filter(may_install, steps))[:MAX_BUILD_STEPS]
    notes = (note for step in likely for note in build_step_notes(step, None))
    return list(dict.fromkeys(note.reason for note in notes))


def _fresh_steps(output: str) -> Iterator[str]:
    text = visible(output).replace("\r\n", "\n").replace("\r", "\n")
    announced = {}
    for number, step, news in _NUMBERED.findall(text):
        if step:
            announced[number] = step
        elif news.startswith(("sha256:", "...")):  # these say nothing about the step's fate
            continue
        elif (step := announced.pop(number, "")) and news != "CACHED":
            yield step
    # A cached step may be drawn before it is marked as cached, but it takes no time.
    yield from (step for step, seconds in _DRAWN.findall(text) if float(seconds))
    yield from _PLAIN.findall(text)
