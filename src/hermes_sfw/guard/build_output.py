"""Reads a command's output for installs that an image build has really run."""

from __future__ import annotations

import re

from ..ecosystems import recognise
from ..text.untrusted import visible
from .guesses import DOWNLOADS
from .names import manager_phrases

_MAX_PHRASES = 200
# BuildKit in a pipe. Steps run side by side, so a cached one is known by its number.
_NUMBERED = re.compile(r"^#(\d+) \[[^\]\n]*\d\] RUN (.*)", re.M)
_CACHED = re.compile(r"^#(\d+) CACHED", re.M)
# BuildKit on a terminal, which puts `CACHED` before the bracket.
_DRAWN = re.compile(r"^ ?=> (CACHED )?(?:ERROR )?\[[^\]\n]*\d\] RUN (.*)", re.M)
# Docker's older builder, podman and buildah.
_PLAIN = re.compile(
    r"^(?:\[\d+/\d+\] )?(?:Step|STEP) \d+/\d+ ?: RUN (.*+)(?!\n ?-+> Using cache)", re.M
)


def installs_in(output: str) -> list[str]:
    """The installs, such as `npm ci`, in the build steps that did not come from the cache."""
    phrases = (words for step in _fresh_steps(output) for words in manager_phrases(step))
    distinct = list(dict.fromkeys(map(tuple, phrases)))[:_MAX_PHRASES]
    ops = (op for op in map(recognise, distinct) if op and not op.is_unlisted)
    return list(dict.fromkeys(op.title for op in ops if op.kind in DOWNLOADS))


def _fresh_steps(output: str) -> list[str]:
    text = visible(output).replace("\r\n", "\n").replace("\r", "\n")
    cached = set(_CACHED.findall(text))
    steps = [step for number, step in _NUMBERED.findall(text) if number not in cached]
    # A terminal draws each step many times, at first without its `CACHED`.
    drawn = {step.split("  ")[0]: is_cached for is_cached, step in _DRAWN.findall(text)}
    steps += [step for step, is_cached in drawn.items() if not is_cached]
    return steps + _PLAIN.findall(text)
