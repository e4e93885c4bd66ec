"""Reads the labelled commands, and judges text with the default settings."""

from pathlib import Path

from hermes_sfw.config import SFWConfig
from hermes_sfw.guard.decision import Rules, Situation, decide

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
    return "unchecked" if decision.decision == "allow" and decision.notes else decision.decision
