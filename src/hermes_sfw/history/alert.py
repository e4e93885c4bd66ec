"""Tells the user of a block or a flag through `hermes send`."""

from __future__ import annotations

import fcntl
import os
import re
import shutil
import time
from collections.abc import Sequence

from ..profile import Profile
from ..result import SFWResult
from ..runtime import process
from ..text.untrusted import escaped

INTERVAL = 30  # seconds between two alerts, at least
_MAX_FINDINGS = 10


def hermes_program(profile: Profile) -> str | None:
    """The path of the `hermes` program, if there is one."""
    folders = [*profile.folders(), os.path.dirname(profile.python)]
    return shutil.which("hermes", path=os.pathsep.join(folders))


def defang(text: str) -> str:
    """The text, changed so that a chat makes no link, mention or attachment out of it."""
    text = re.sub(r"(?i)\bhttp(s?)://", r"hxxp\1://", text).replace("://", "[://]")
    text = re.sub(r"(?<=\w)\.(?=[^\W\d])|(?<=\d)\.(?=\d+\.\d+\.\d)", "[.]", text)
    return re.sub(r"(?i)(?<=media):|(?<!\w)@|(?<=<)!", r"[\g<0>]", text)


def send(
    target: str, result: SFWResult, profile: Profile, last_hash: str = "", always: bool = False
) -> None:
    """Start sending an alert without waiting for it, or raise OSError if it cannot start."""
    program = hermes_program(profile)
    if program is None:
        raise FileNotFoundError("the `hermes` program was not found")
    if not (_claim_turn(profile.state("last-alert")) or always):
        return
    # In a routed command the variables are the agent's. Those for Python would mislead Hermes's.
    env = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith(("PYTHON", "VIRTUAL_"))
    }
    env.update(HERMES_HOME=profile.hermes_home, HOME=profile.user_home, PATH=profile.search_path)
    message = _message(result, profile.steps, last_hash)
    process.detach([program, "send", "--to", target, message], profile.hermes_home, env)


def _message(result: SFWResult, steps: Sequence[str], last_hash: str) -> str:
    named = [finding for finding in result.findings if finding.verdict in ("blocked", "flagged")]
    lines = ["Socket Firewall alert"]
    for finding in named[:_MAX_FINDINGS]:
        lines.append(" ".join(field for field in finding if field))
    if len(named) > _MAX_FINDINGS:
        lines.append(f"and {len(named) - _MAX_FINDINGS} more")
    lines.append(f"Command: {result.command[:300]}")
    if steps:
        lines.append(f"What led to it: {' > '.join(steps)}")
    lines.append("All of them: /sfw report")
    if last_hash:
        lines.append(f"The log's last hash: {last_hash}")
    return defang("\n".join(map(escaped, lines)))


def _claim_turn(stamp: str) -> bool:
    """Whether an alert may go out now. If so, the stamp file's time records that it did."""
    os.makedirs(os.path.dirname(stamp), mode=0o700, exist_ok=True)
    with open(stamp, "a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        status = os.fstat(file.fileno())
        if status.st_size and abs(time.time() - status.st_mtime) < INTERVAL:
            return False
        file.truncate(0)
        file.write("sent\n")
    return True
