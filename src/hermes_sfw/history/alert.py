"""Tells the user of a block or a flag through `hermes send`."""

from __future__ import annotations

import fcntl
import os
import re
import shutil
import time
from collections.abc import Mapping, Sequence

from ..policy.locks import key
from ..profile import Profile
from ..result import Finding, SFWResult
from ..runtime import process
from ..text.untrusted import escaped
from .problems import STOPPED, Problem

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


def send(target: str, text: str, profile: Profile, always: bool = False) -> None:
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
    process.detach([program, "send", "--to", target, text], profile.hermes_home, env)


def news_in(
    result: SFWResult, problems: Sequence[Problem], directory: str
) -> dict[Finding, list[Problem]]:
    """Each block or flag with its problems, unless it is one that this project has had before."""
    news = {}
    for finding in (each for each in result.findings if each.verdict in ("blocked", "flagged")):
        label = key("@".join(filter(None, (finding.package, finding.version))))
        same = [each for each in problems if key(each.subject) == label]
        here = (each for each in same if each.directory == directory and each.state != STOPPED)
        if not any(each.times > 1 for each in here):
            news[finding] = same
    return news


def message(
    news: Mapping[Finding, Sequence[Problem]],
    command: str,
    steps: Sequence[str],
    last: Mapping[str, str],
) -> str:
    """The alert's text. `last` has the hash of the log's last record."""
    lines = ["Socket Firewall alert"]
    for finding, problems in list(news.items())[:_MAX_FINDINGS]:
        lines.append(" ".join(field for field in finding if field))
        lines += (f"- {each.state} in {each.directory or 'the terminal'}" for each in problems[:5])
    if len(news) > _MAX_FINDINGS:
        lines.append(f"and {len(news) - _MAX_FINDINGS} more")
    lines.append(f"Command: {command[:300]}")
    if steps:
        lines.append(f"What led to it: {' > '.join(steps)}")
    lines.append("What to do about each: /sfw report")
    lines += (f"The log's last hash: {each}" for each in last.values())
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
