"""`recheck`: has anything in the known projects been found to be malware since?"""

from __future__ import annotations

import argparse
from collections.abc import Iterator, Mapping
from typing import Any

from ..history.inquiry import Outcome
from ..history.recheck import DAMAGED, recheck
from ..history.scan import ALL_SKIPPED
from ..text.untrusted import escaped
from . import inquiry
from .console import Console


def show(options: argparse.Namespace, console: Console) -> int:
    """Run `recheck`."""
    try:
        outcome = recheck(console.config, console.profile, options.since or "", console.progress())
    except OSError as error:
        outcome = Outcome(doubt=str(error))
    report = inquiry.as_json(outcome, console)
    if options.json:
        console.json(report)
    else:
        console.say("\n".join(map(escaped, _lines(report, outcome, console.name))))
    return inquiry.exit_code(outcome)


def _lines(report: Mapping[str, Any], outcome: Outcome, program: str) -> Iterator[str]:
    yield from inquiry.findings(report, program)
    if outcome.doubt:
        yield f"This check cannot be trusted: {outcome.doubt}"
    if outcome.doubt == DAMAGED:
        yield f"`{program} log --verify` names the place."
        yield "To leave it out, give `--since` a later time than the next record's."
    elif outcome.doubt == ALL_SKIPPED:
        yield "If they came from a mirror of a public registry, list it in `mirrors`."
    elif outcome.has_failed:
        yield f"Run `{program} doctor --live`, and then try again."
    elif not (outcome.bad or outcome.doubt or outcome.subjects):
        yield f"There is no package to ask about. Run `{program} scan` in your projects."
    elif not (outcome.bad or outcome.doubt):
        answered = len(outcome.subjects) - len(outcome.removed)
        yield f"Checked {answered} package(s). None is blocked or flagged."
