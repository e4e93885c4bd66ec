"""`explain`: the guard's decision about some text, which is not run."""

from __future__ import annotations

import argparse
import os
from typing import Any

from ..guard import message
from ..guard.decision import Action
from ..guard.service import Guard, Text
from ..tasks.prefix import without_ticket
from ..text.untrusted import escaped
from .arguments import one_text
from .console import Console


def show(options: argparse.Namespace, console: Console) -> int:
    """Run `explain`."""
    text = one_text(options.text)
    guard = Guard(lambda: console.profile, lambda _: console.config, local=True)
    decision = guard.decide(Text(text, os.getcwd()), redirects=True, trust_own=True)
    report: dict[str, Any] = {"decision": decision.action, "reason": decision.reason}
    lines = [f"{console.paint(decision.action)}: {escaped(decision.reason)}"]
    if decision.action is Action.ROUTE:
        report["command"] = without_ticket(text, decision.sites)
        lines += map(escaped, report["command"].split("\n"))
    elif decision.action is Action.REDIRECT:
        report["message"] = message.redirect(decision)
        tool_call = report["message"].split("\n")[1]
        lines.append(escaped(tool_call))
    if decision.notes:
        report["unchecked"] = list(decision.notes)
        if decision.sites:  # otherwise the reason has said it
            lines += [f"unchecked: {escaped(note)}" for note in decision.notes]
    if options.json:
        console.json(report)
    else:
        console.say("\n".join(lines))
    return 0
