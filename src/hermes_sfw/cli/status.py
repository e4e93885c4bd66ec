"""`status`: whether sfw is usable."""

from __future__ import annotations

import argparse

from ..manager import SFWManager
from ..text.untrusted import escaped
from .console import Console


def show(options: argparse.Namespace, console: Console) -> int:
    """Run `status`."""
    report = SFWManager(console.config, console.profile).status()
    if options.json:
        console.json(report)
    elif report["usable"]:
        where = escaped("{version} at {binary}".format(**report))
        console.say(f"sfw is {console.paint('usable')}: {where}")
    else:
        console.say(escaped("sfw is not usable ({state}). {cause}".format(**report)))
        console.say(escaped("Repair: {repair}".format(**report)))
    return 0 if report["usable"] else 1
