"""Decides about Python code that a tool runs with no shell around it."""

from __future__ import annotations

import shlex
from collections.abc import Callable

from .decision import Action, Decision, Rules, Situation, decide


def decide_code(code: str, situation: Situation, rules: Callable[[], Rules]) -> Decision:
    """Code that no shell starts cannot take a prefix, so its downloads are denied."""
    code += "\nimport subprocess"  # code that we did not see may have imported it, by any name
    situation = situation._replace(has_a_door=False, can_route=False)  # a look-up just fails
    decision = decide(f"python -c {shlex.quote(code)}", situation, rules)
    if not decision.sites:
        return decision
    reason = (
        f"{decision.reason}, and Python would start it outside the firewall. Use the sfw tool or"
        " the terminal; inside execute_code, call terminal() from hermes_tools."
    )
    return decision._replace(action=Action.DENY, sites=(), reason=reason)
