"""`unlock`: lifts the lock on a blocked package. Only the user can, in chat."""

from __future__ import annotations

import argparse

from ..history import record
from ..history.ledger import Ledger
from ..managers.names import name_and_version
from ..policy.locks import Locks
from ..text.untrusted import escaped
from .console import Console


def show(options: argparse.Namespace, console: Console) -> int:
    """Run `unlock`."""
    if not console.chat:
        console.complain("Type `/sfw unlock PACKAGE` in chat. The agent can run this command.")
        return 1
    locks = Locks(console.profile)
    missed = False
    for typed in options.package:
        name = name_and_version(typed)[0]
        was_in_ledger = Ledger(console.profile).forget(name)
        if not (locks.remove(name) or was_in_ledger):
            console.say(escaped(f"{typed} is not locked."))
            missed = True
            continue
        record.decision(console.profile, "unlock", f"/sfw unlock {typed}", name, "unlocked")
        console.say(escaped(f"Unlocked {name}. sfw still blocks it wherever it checks."))
    if missed or not options.package:
        locked = ", ".join(locks.names()) or "nothing"
        console.say(escaped(f"Locked now: {locked}. To lift a lock: /sfw unlock PACKAGE"))
        return 1
    return 0
