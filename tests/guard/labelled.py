"""Reads the labelled commands, and judges text with the default settings."""

from pathlib import Path

from hermes_sfw.config import SFWConfig
from hermes_sfw.guard.decision import Rules, Situation, decide
from hermes_sfw.guard.keyboard import Keyboard
from hermes_sfw.guard.listener import Listener, listener_of
from hermes_sfw.policy import allowlist as request
from hermes_sfw.shell.edit import insert

KINDS = ("allow", "unchecked", "redirect", "route", "deny")


def commands(kind):
    found = []
    path = Path(__file__).with_name("commands") / f"{kind}.txt"
    for line in path.read_text(encoding="utf-8").splitlines():
        if line.startswith(">"):
            found[-1] += "\n" + line[1:]
        elif not line.startswith("##"):
            found.append(line)
    return found


def judge(text, cwd, **settings):
    return decide(text, Situation(cwd and str(cwd)), lambda: Rules(SFWConfig(**settings)))


def label(decision):
    return "unchecked" if decision.action == "allow" and decision.notes else decision.action


def check_invariants(text, cwd):
    """What must hold for any text at all."""
    decision = judge(text, cwd)
    if decision.action == "redirect":
        request.operation(decision.tool_command)  # raises if the tool would refuse it
    if decision.sites:
        routed = insert(text, [(site.spot, "prefix -- ") for site in decision.sites])
        situation = Situation(str(cwd), routed=lambda argv: 2 * (argv[:2] == ["prefix", "--"]))
        again = decide(routed, situation, lambda: Rules(SFWConfig()))
        assert again.action == "allow", f"the hook would block {routed!r}: {again.reason}"
    for kind in (Listener.SHELL, Listener.PYTHON):
        Keyboard(kind).receive(text)
    listener_of(text)
