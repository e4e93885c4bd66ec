"""One line of `doctor`'s report."""

from __future__ import annotations

from typing import NamedTuple


class Diagnosis(NamedTuple):
    """The outcome of one check, and the repair if it found a fault."""

    name: str
    status: str  # PASS, WARN, FAIL or SKIP
    detail: str
    repair: str = ""
