"""Tells the user of a block or a flag through `hermes send`."""

from __future__ import annotations

import fcntl
import os
import re
import shutil
import time

from ..profile import Profile
from ..result import SFWResult
from ..runtime import process
from ..text.untrusted import escaped

INTERVAL = 30


def hermes_program(profile: Profile) -> str | None:
    folders = [*profile.folders(), os.path.dirname(profile.python)]
    return shutil.which("hermes", path=os.pathsep.join(folders))


def defang(text: str) -> str:
    """Nothing that a chat would turn into a link, a mention or an attachment."""
    text = re.sub(r"(?i)\bhttp(s?)://", r"hxxp\1://", text).replace("://", "[://]")
    text = re.sub(r"(?<=\w)\.(?=[^\W\d])|(?<=\d)\.(?=\d+\.\d+\.\d)", "[.]", text)
    return re.sub(r"(?i)(?<=media):|(?<!\w)@|(?<=<)!", r"[\g<0>]", text)


def send(target: str, result: SFWResult, profile: Profile) -> None:
    """Returns at once. Raises OSError when the sender cannot be started."""
    program = hermes_program(profile)
    if program is None:
        raise FileNotFoundError("the `hermes` program was not found")
    if not _is_due(profile.state("last-alert")):
        return
    # A routed command has the agent's variables, whose Python is not Hermes's.
    env = {n: value for n, value in os.environ.items() if not n.startswith(("PYTHON", "VIRTUAL_"))}
    env.update(HERMES_HOME=profile.hermes_home, HOME=profile.user_home, PATH=profile.search_path)
    process.detach([program, "send", "--to", target, _message(result)], profile.hermes_home, env)


def _message(result: SFWResult) -> str:
    named = [finding for finding in result.findings if finding.kind in ("blocked", "flagged")]
    lines = ["Socket Firewall alert", *(" ".join(filter(None, finding)) for finding in named[:10])]
    if len(named) > 10:
        lines.append(f"and {len(named) - 10} more")
    lines += [f"Command: {result.command[:300]}", "All of them: /sfw log --verdict blocked,flagged"]
    return defang("\n".join(map(escaped, lines)))


def _is_due(stamp: str) -> bool:
    os.makedirs(os.path.dirname(stamp), mode=0o700, exist_ok=True)
    with open(stamp, "a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        status = os.fstat(file.fileno())
        if status.st_size and abs(time.time() - status.st_mtime) < INTERVAL:
            return False
        file.truncate(0)
        file.write("sent\n")
    return True
